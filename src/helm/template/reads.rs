//! Which parts of its data a template can read, whatever branches it takes.

use std::collections::BTreeSet;

use super::syntax::{Definition, Node, Operand, Pipeline, Term, Variable};

/// The keys that lead to a part of the data. None lead to all of it.
pub type DataPath = Vec<String>;

const MAX_KEYS: usize = 8;

/// Where a value is in the data. None if all that it was made from counts as read already.
type Source = Option<DataPath>;

/// Other definitions get the data only as an argument, which counts as read whole.
pub(super) fn reads(main: &Definition) -> BTreeSet<DataPath> {
    let mut walk = Walk {
        read: BTreeSet::new(),
        slots: vec![None; main.slots.max(1)],
    };
    // With those, only a run shows which variable a name means.
    if !main.skippable.is_empty() {
        return [DataPath::new()].into();
    }
    walk.slots[0] = Some(DataPath::new());
    walk.block(&main.body, &Some(DataPath::new()));
    walk.read
}

struct Walk {
    read: BTreeSet<DataPath>,
    slots: Vec<Source>,
}

impl Walk {
    fn block(&mut self, block: &[Node], dot: &Source) {
        for node in block {
            match node {
                Node::Action(pipeline) if pipeline.targets.is_empty() => {
                    self.consume(pipeline, dot)
                }
                Node::Action(pipeline) => drop(self.pipeline(pipeline, dot)),
                Node::Choice(choice) => {
                    for (condition, body) in &choice.arms {
                        self.consume(condition, dot);
                        self.block(body, if choice.moves_dot { &None } else { dot });
                    }
                    self.block(&choice.otherwise, dot);
                }
                Node::Range(range) => {
                    self.consume(&range.over, dot);
                    self.block(&range.body, &None);
                    self.block(&range.otherwise, dot);
                }
                Node::Template(call) => call.dot.iter().for_each(|it| self.consume(it, dot)),
                Node::Text(_) | Node::Break | Node::Continue => {}
            }
        }
    }

    fn consume(&mut self, pipeline: &Pipeline, dot: &Source) {
        let origin = self.pipeline(pipeline, dot);
        self.read.extend(origin);
    }

    fn pipeline(&mut self, pipeline: &Pipeline, dot: &Source) -> Source {
        let mut origin = None;
        match &*pipeline.commands {
            [only] if only.arguments.is_empty() => origin = self.operand(&only.head, dot),
            commands => {
                for operand in commands
                    .iter()
                    .flat_map(|it| [&it.head].into_iter().chain(&it.arguments))
                {
                    let origin = self.operand(operand, dot);
                    self.read.extend(origin);
                }
            }
        }
        for target in &pipeline.targets {
            match target {
                Variable::Slot(slot) if pipeline.declares => self.slots[*slot].clone_from(&origin),
                // An assignment may not run, so the variable keeps its earlier origin too.
                _ => self.read.extend(origin.clone()),
            }
        }
        origin
    }

    fn operand(&mut self, operand: &Operand, dot: &Source) -> Source {
        let mut path = match &operand.term {
            Term::Dot => dot.clone(),
            Term::Variable(Variable::Slot(slot)) => self.slots[*slot].clone(),
            Term::Pipeline(inner) => self.pipeline(inner, dot),
            _ => None,
        }?;
        // A shorter path only says more, and it keeps a long chain of variables from costing much.
        let fields = operand
            .fields
            .iter()
            .take(MAX_KEYS.saturating_sub(path.len()));
        path.extend(fields.map(|it| String::from_utf8_lossy(it).into_owned()));
        Some(path)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::helm::{Generator, Host, Standalone};
    use crate::limits::Limits;

    fn template() -> impl Strategy<Value = String> {
        let value =
            r"(\.|(\$|\$x|\$y|\(\.a\))?(\.[ab]){1,2}|\$x|\(toJson \$y\.a\)|\(or \.a\.b \$x\))";
        let head = r#"(|\$x := |\$x = |\$y := |\$y = |toJson |template "t" )"#;
        let action = (head, value).prop_map(|(head, value)| format!("{{{{ {head}{value} }}}}"));
        let body = action.prop_recursive(3, 12, 3, move |inner| {
            let head = r"(if|with|range|(if|with|range) \$x :?=|range \$x, \$y :=)";
            let block =
                (head, value, inner.clone(), inner.clone()).prop_map(|(head, value, then, or)| {
                    format!("{{{{ {head} {value} }}}}{then}{{{{ else }}}}{or}{{{{ end }}}}")
                });
            prop_oneof![
                block,
                prop::collection::vec(inner, 2..4).prop_map(|it| it.concat())
            ]
        });
        let prelude = r#"{{ define "t" }}{{ .a }}{{ end }}{{ $x := .a }}{{ $y := .b.a }}"#;
        body.prop_map(move |body| format!("{prelude}{body}"))
    }

    /// Maps of `a` and `b`, four deep.
    fn data(path: &[String], leaf: &impl Fn(&DataPath) -> bool) -> Json {
        if path.len() == 4 {
            return leaf(&path.to_vec()).into();
        }
        let [a, b] = ["a", "b"].map(|key| data(&[path, &[key.to_owned()]].concat(), leaf));
        json!({"a": a, "b": b})
    }

    proptest! {
        #![proptest_config(crate::seeded::cases(256))]

        #[test]
        fn what_does_not_count_as_read_changes_no_output(source in template()) {
            let template = Standalone::parse("t", &source).unwrap();
            let reads = template.reads();
            let is_read = |leaf: &DataPath| reads.iter().any(|read| leaf.starts_with(read));
            let [whole, changed] = [data(&[], &|_| true), data(&[], &is_read)].map(|data| {
                let mut generator = Generator::fresh(jiff::Timestamp::UNIX_EPOCH);
                let mut host = Host { generator: &mut generator, lookup: None };
                template.render(&data, &mut host, &Limits::default()).ok()
            });
            prop_assert_eq!(whole, changed);
        }
    }

    #[test]
    fn whatever_may_reach_the_output_counts_as_read() {
        for (source, expected) in [
            ("text {{ 1 }}", ""),
            ("{{ .a.b }} {{ $.c | quote }} {{ (.d).e }}", ".a.b .c .d.e"),
            ("{{ index .a \"b\" }}", ".a"),
            ("{{ toYaml . }}", "."),
            ("{{ $x := .a }}{{ $y := $x.b }}{{ $y.c }}", ".a.b.c"),
            (
                "{{ $x := .a }}{{ if .b }}{{ $x = .c }}{{ end }}{{ $x.d }}",
                ".a.d .b .c",
            ),
            (
                "{{ $x := .a }}{{ if 1 }}{{ $x := .b }}{{ $x.c }}{{ end }}{{ $x.d }}",
                ".a.d .b.c",
            ),
            (
                "{{ with .a }}{{ .b }}{{ $.c }}{{ else }}{{ .d }}{{ end }}",
                ".a .c .d",
            ),
            ("{{ range .a }}{{ .b }}{{ else }}{{ .c }}{{ end }}", ".a .c"),
            (
                "{{ define \"t\" }}{{ $.b }}{{ end }}{{ template \"t\" .a }}",
                ".a",
            ),
            ("{{ $x := .a }}{{ and .b ($x := .c) }}{{ $x.d }}", "."),
        ] {
            let read = Standalone::parse("t", source).unwrap().reads();
            let read: Vec<_> = read
                .iter()
                .map(|path| format!(".{}", path.join(".")))
                .collect();
            assert_eq!(read.join(" "), expected, "{source}");
        }
    }
}
