//! What Helm cannot be asked about: limits, errors, and the interface to the caller.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::cases::render;
use super::generated::Generator;
use super::value::meter::Baseline;
use super::*;
use crate::limits::{Exceeded, Limits};

const MIB: u64 = 1 << 20;

fn tight() -> Limits {
    Limits {
        render_output_bytes: MIB,
        render_alloc_bytes: 4 * MIB,
        ..Limits::default()
    }
}

fn cause(source: &str, limits: &Limits) -> Fault {
    render(source, &json!({}), limits)
        .expect_err(source)
        .cause
        .clone()
}

fn printed(source: &str, limits: &Limits) -> String {
    String::from_utf8(render(source, &json!({}), limits).unwrap()).unwrap()
}

/// Renders the first of several files.
fn render_among(files: &[(&str, &str)], lookup: Option<&dyn Lookup>) -> Result<String, Error> {
    let parsed: Vec<_> = files
        .iter()
        .map(|(name, text)| Template::parse(name, text.as_bytes()))
        .collect::<Result<_, _>>()?;
    let templates = Templates::new(
        files
            .iter()
            .map(|(name, _)| (*name).to_owned())
            .zip(&parsed),
    );
    let mut generator = Generator::fresh(jiff::Timestamp::UNIX_EPOCH);
    let mut host = Host {
        generator: &mut generator,
        lookup,
    };
    let text = Context::new(&templates, &mut host, &Limits::default())
        .render(files[0].0, &Map::new().into())?;
    Ok(String::from_utf8(text).unwrap())
}

/// Runs on the smallest stack that a caller is expected to have.
fn on_small_stack(test: fn()) {
    std::thread::Builder::new()
        .stack_size(2 << 20)
        .spawn(test)
        .unwrap()
        .join()
        .unwrap();
}

#[test]
fn parsed_templates_can_be_shared_between_threads() {
    let template =
        Standalone::parse("values", "{{ .n }} is a text too long to be stored inline").unwrap();
    std::thread::scope(|threads| {
        for n in 0..2 {
            let template = &template;
            threads.spawn(move || {
                assert!(
                    standalone(template, &json!({"n": n}))
                        .text
                        .starts_with(&format!("{n} is"))
                );
            });
        }
    });
}

#[test]
fn a_runtime_error_names_its_place_and_its_callers() {
    let helpers = "{{ define \"outer\" }}{{ template \"inner\" . }}{{ end }}\n{{ define \"inner\" }}\n é {{ .a.b | quote }}\n{{ end }}";
    let error = render_among(
        &[
            ("c/a.yaml", "x: {{ include \"outer\" . }}"),
            ("c/_h.tpl", helpers),
        ],
        None,
    )
    .unwrap_err();
    assert_eq!(
        error.to_string(),
        "c/_h.tpl:3:7: at <.a.b>: nil pointer evaluating interface {}.b (included from c/_h.tpl:1:24, c/a.yaml:1:7)"
    );
    assert_eq!(error.source_line, " é {{ .a.b | quote }}");
}

#[test]
fn messages_say_what_is_wrong() {
    for (source, message) in [
        ("a\n{{ if 1 }}", "f:2:4: this {{if}} has no {{end}}"),
        ("{{ nosuch 1 }}", "f:1:4: function \"nosuch\" not defined"),
        (
            "{{ upper 1.5 }}",
            "f:1:10: at <1.5>: wrong type for value; expected string; got a numeric constant",
        ),
        (
            "{{ add 1 | until }}",
            "f:1:12: at <until>: wrong type for value; expected int; got int64",
        ),
        (
            "{{ trunc 1 }}",
            "f:1:4: at <trunc 1>: wrong number of args for trunc: want 2, got 1",
        ),
        ("{{ fail `a\n  b` }}", "f:1:4: at <fail `a b`>: a b"),
        (
            "{{ tpl `{{ div 1 0 }}` . }}",
            "<tpl>:1:4: at <div 1 0>: integer divide by zero (included from f:1:4)",
        ),
    ] {
        assert_eq!(
            render_among(&[("f", source)], None)
                .unwrap_err()
                .to_string(),
            message
        );
    }
}

#[test]
fn errors_quote_no_value() {
    let values = json!({"password": "hunter2", "quoted": "{{ fail_ `hunter2` }}"});
    for action in [
        "range .Values.password }}{{ end",
        "until .Values.password",
        "eq 1 .Values.password",
        "index list .Values.password",
        "first .Values.password",
        "tpl .Values.quoted .",
    ] {
        let error =
            render(&format!("{{{{ {action} }}}}"), &values, &Limits::default()).unwrap_err();
        assert!(!format!("{error:?}").contains("hunter2"), "{error}");
    }
}

#[test]
fn the_shortest_path_and_then_the_first_name_wins_a_definition() {
    let define = |text| format!("{{{{ define \"x\" }}}}{text}{{{{ end }}}}");
    let (sub, a, b, blank) = (define("sub"), define("a"), define("b"), define(" "));
    let mut files = vec![
        ("c/templates/main.yaml", "{{ template \"x\" }}"),
        ("c/templates/_0.tpl", blank.as_str()),
        ("c/charts/a/templates/_a.tpl", &sub),
        ("c/templates/_b.tpl", &b),
        ("c/templates/_a.tpl", &a),
    ];
    for winner in ["a", "b", "sub", " "] {
        assert_eq!(render_among(&files, None).unwrap(), winner);
        files.pop();
    }
}

#[test]
fn a_file_can_be_included_by_its_name() {
    assert_eq!(
        render_among(&[("a", "{{ include \"b\" 1 }}"), ("b", "<{{ . }}>")], None).unwrap(),
        "<1>"
    );
}

#[test]
fn lookup_asks_the_host() {
    struct Cluster;
    impl Lookup for Cluster {
        fn lookup(
            &self,
            version: &str,
            kind: &str,
            namespace: &str,
            name: &str,
        ) -> Result<Option<Json>, String> {
            match name {
                "absent" => Ok(None),
                "forbidden" => Err("access denied".to_owned()),
                _ => Ok(Some(
                    json!({"asked": [version, kind, namespace, name], "replicas": 1_000_000}),
                )),
            }
        }
    }
    let ask = |name| {
        render_among(
            &[("f", &format!("{{{{ lookup `v1` `Pod` `ns` `{name}` }}}}"))],
            Some(&Cluster),
        )
    };
    assert_eq!(
        ask("p").unwrap(),
        "map[asked:[v1 Pod ns p] replicas:1000000]"
    );
    assert_eq!(ask("absent").unwrap(), "map[]");
    assert_eq!(ask("forbidden").unwrap_err().cause, "access denied".into());
}

fn standalone(template: &Standalone, data: &Json) -> Printed {
    let mut generator = Generator::fresh(jiff::Timestamp::UNIX_EPOCH);
    template
        .render(
            data,
            &mut Host {
                generator: &mut generator,
                lookup: None,
            },
            &Limits::default(),
        )
        .unwrap()
}

#[test]
fn a_standalone_template_prints_and_reports_missing_keys() {
    let source = "{{ printf \"%d\" .a.n }} {{ .a.x | default 2 }}\n{{ range 2 }}{{ $.b.c.d }}{{ end }}\n\n{{ .a.x }}";
    let printed = standalone(
        &Standalone::parse("values", source).unwrap(),
        &json!({"a": {"n": 1}}),
    );
    assert_eq!(printed.text, "1 2\n<no value><no value>\n\n<no value>");
    let missing: Vec<_> = printed
        .missing
        .iter()
        .map(|missing| (&*missing.expression, missing.line))
        .collect();
    assert_eq!(missing, [("$.b.c.d", 2), (".a.x", 4)]);
}

#[test]
fn output_is_limited_even_inside_include() {
    let flood = "{{ range 1000000000 }}{{ repeat 1000 `x` }}{{ end }}";
    for source in [
        flood,
        &format!("{{{{ define `a` }}}}{flood}{{{{ end }}}}{{{{ $_ := include `a` . }}}}"),
    ] {
        assert_eq!(cause(source, &tight()), Exceeded::RenderOutput(MIB).into());
    }
}

#[test]
fn memory_is_limited() {
    let doubling = "$v := list (repeat 999 `x`) }}{{ range 60 }}{{ $v = list $v $v }}{{ end }}{{";
    for action in [
        "until 1000000000",
        "untilStep -9223372036854775808 9223372036854775807 1",
        "seq 1000000000",
        "repeat 1000000000000 `x`",
        "indent 1000000000000 `x`",
        "replace `` (repeat 100000 `x`) (repeat 100000 `y`)",
        "join (repeat 100000 `x`) (until 10000)",
        "wrapWith 1 (repeat 100000 `x`) (repeat 100000 `y`)",
        "splitList `` (repeat 1000000 `x`)",
        "printf (repeat 1000 `%1000000[1]d`) 1",
        "printf `%1000000d` (until 1000)",
        "tpl (repeat 200000 `{{1}}`) .",
        "$s := `x` }}{{ range 60 }}{{ $s = cat $s $s }}{{ end",
        "$l := list 1 }}{{ range 60 }}{{ $l = concat $l $l }}{{ end",
        "$l := list }}{{ range 1000000000 }}{{ $l = append $l . }}{{ end",
        "$d := dict }}{{ range 1000000000 }}{{ $_ := set $d (toString .) 1 }}{{ end",
        &format!("{doubling} $v"),
        &format!("{doubling} deepCopy $v"),
        &format!("{doubling} toJson $v"),
        &format!("{doubling} toYaml $v"),
    ] {
        assert_eq!(
            cause(&format!("{{{{ {action} }}}}"), &tight()),
            Exceeded::RenderAlloc(4 * MIB).into(),
            "{action}"
        );
    }
}

#[test]
fn garbage_does_not_count_as_memory() {
    assert_eq!(
        printed(
            "{{ range 100 }}{{ $_ := repeat 1000000 `x` }}{{ end }}done",
            &tight()
        ),
        "done"
    );
}

#[test]
fn trees_share_one_allowance() {
    let source = "{{ 1 }}".repeat(10_000);
    let mut parser = TemplateParser::new(&tight());
    let results: Vec<_> = (0..5)
        .map(|_| parser.parse("f", source.as_bytes()))
        .collect();
    assert!(results[0].is_ok());
    assert_eq!(
        results[4].as_ref().unwrap_err().cause,
        Exceeded::RenderAlloc(4 * MIB).into()
    );
}

#[test]
fn time_is_limited() {
    let limits = Limits {
        render_time: Duration::from_millis(20),
        ..Limits::default()
    };
    for source in [
        "{{ range 9223372036854775807 }}{{ end }}",
        "{{ define `a` }}{{ if . }}{{ template `a` sub . 1 }}{{ template `a` sub . 1 }}{{ end }}{{ end }}{{ template `a` 99 }}",
        "{{ $v := list }}{{ range 99 }}{{ $v = list $v $v }}{{ end }}{{ deepEqual $v $v }}",
    ] {
        assert_eq!(
            cause(source, &limits),
            Exceeded::RenderTime(limits.render_time).into(),
            "{source}"
        );
    }
}

#[test]
fn recursion_is_limited() {
    on_small_stack(|| {
        let nested = format!(
            "{}{{{{ template `a` }}}}{}",
            "{{ if 1 }}".repeat(20),
            "{{ end }}".repeat(20)
        );
        for body in [
            "{{ include `a` . }}",
            "{{ tpl `{{ template \"a\" }}` . }}",
            &nested,
        ] {
            let source = format!("{{{{ define `a` }}}}{body}{{{{ end }}}}{{{{ template `a` }}}}");
            let error = render(&source, &json!({}), &Limits::default()).unwrap_err();
            assert_eq!(error.cause, Exceeded::IncludeDepth(1000).into());
            assert!(error.to_string().contains(", 992 more, "), "{error}");
        }
    });
}

#[test]
fn source_may_nest_deeply_but_not_endlessly() {
    on_small_stack(|| {
        let blocks = |depth| {
            format!(
                "{}1{}",
                "{{ with 1 }}".repeat(depth),
                "{{ end }}".repeat(depth)
            )
        };
        let parentheses =
            |depth| format!("{{{{ {}1{} }}}}", "int (".repeat(depth), ")".repeat(depth));
        for source in [blocks(1000), parentheses(1000)] {
            assert_eq!(printed(&source, &Limits::default()), "1");
        }
        for source in [blocks(100_000), parentheses(100_000)] {
            assert!(
                cause(&source, &Limits::default())
                    .to_string()
                    .contains("nest deeper than 1000")
            );
        }
        let chain = format!(
            "{{{{ if 0 }}}}{}{{{{ else }}}}1{{{{ end }}}}",
            "{{ else if 0 }}".repeat(20_000)
        );
        assert_eq!(printed(&chain, &Limits::default()), "1");
    });
}

#[test]
fn cyclic_and_deep_values_are_refused_and_freed() {
    on_small_stack(|| {
        let cyclic = "{{ $v := dict }}{{ $_ := set $v `k` (list $v) }}";
        let merged = "{{ $v := dict }}{{ $_ := merge $v (dict `k` $v) }}";
        let deep = "{{ $v := dict }}{{ range 20000 }}{{ $v = dict `k` (list $v) }}{{ end }}";
        for value in [cyclic, merged, deep] {
            for walk in ["$v", "quote $v", "deepCopy $v", "toJson $v", "toYaml $v"] {
                let baseline = Baseline::now();
                assert_eq!(
                    cause(&format!("{value}{{{{ {walk} }}}}"), &Limits::default()),
                    Fault::ValueDepth(500)
                );
                assert_eq!(baseline.growth(), 0, "{value} leaks");
            }
        }
        assert_eq!(
            cause(
                &format!("{merged}{{{{ merge $v $v }}}}"),
                &Limits::default()
            ),
            Fault::ValueDepth(500)
        );
    });
}
