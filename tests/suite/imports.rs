//! The structure of `src/`, checked by reading its imports.
//!
//! An import is a `use` declaration or a path in code. It counts against the file that defines
//! the item, however many re-exports lie between. Code under `#[cfg(test)]` is left out.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::Path;

#[path = "imports/modules.rs"]
mod modules;
#[path = "imports/tokens.rs"]
mod tokens;

use modules::{Crate, Import, Module};

/// The modules that the rest may use only through [`FACADE`].
const ENGINE: [&str; 3] = ["helm::archive", "helm::template", "helm::chart"];
const FACADE: &str = "helm";

/// The modules whose children are layers, each with the file that has their order.
const LAYERED: [(&[&str], &str); 2] = [(&[], "lib.rs"), (&["helm"], "helm/mod.rs")];

/// What a module may not import from outside itself, whatever the order in `lib.rs` allows.
const FORBIDDEN: [(&str, &str); 3] = [
    ("controller::runtime", "api"),
    ("controller::runtime", "controller"),
    ("addon", "controller"),
];

/// The exception to [`FORBIDDEN`]: conditions are the same for every kind.
const SHARED: &str = "api::condition";

/// Folders that count as one file in the search for circles.
///
/// An interpreter is mutually recursive by nature: evaluation calls functions, and `include` and
/// `tpl` evaluate.
const RECURSIVE: [&str; 1] = ["helm/template/"];

/// One line for each broken rule. `read` gives the text of a file under `src/`.
fn violations(read: &dyn Fn(&str) -> Option<String>) -> Vec<String> {
    let tree = Crate::read(read);
    let mut found = BTreeSet::new();
    let mut graph = Graph::new();
    for module in tree.modules() {
        for import in tree.imports(module) {
            let rule = broken_rule(&tree, module, &import);
            found.extend(rule.map(|rule| format!("{}: {rule}", module.file)));
            let (from, to) = (node(&module.file), node(&import.target.file));
            if import.is_dependency && from != to {
                let items = graph.entry(from).or_default();
                items.entry(to).or_insert(import.text);
            }
        }
    }
    found.extend(graph.keys().filter_map(|file| circle(&graph, file)));
    found.into_iter().collect()
}

fn broken_rule(tree: &Crate, module: &Module, import: &Import) -> Option<String> {
    let Import { text, target, .. } = import;
    let is_engine = |module: &Module| ENGINE.iter().any(|name| module.is_within(name));
    if !is_engine(module)
        && !module.is_within(FACADE)
        && import.named.iter().any(|named| is_engine(named))
    {
        return Some(format!("{text} bypasses the engine's facade"));
    }
    for (importer, imported) in FORBIDDEN {
        let is_allowed = target.is_within(importer) || target.is_within(SHARED);
        if module.is_within(importer) && target.is_within(imported) && !is_allowed {
            return Some(format!("{importer} must not import {text}"));
        }
    }
    let mut reached = import.named.iter().chain([target]);
    let parent = reached.find_map(|other| {
        LAYERED
            .into_iter()
            .find(|(parent, _)| tree.is_below(module, other, parent))
    })?;
    Some(format!("{text} is against the order in {}", parent.1))
}

/// For each file, the files that it depends on, each with one item that shows why.
type Graph<'a> = BTreeMap<&'a str, BTreeMap<&'a str, String>>;

fn node(file: &str) -> &str {
    let folder = RECURSIVE.into_iter().find(|it| file.starts_with(it));
    folder.unwrap_or(file)
}

/// The shortest way from a file back to itself, worded the same from each file on it.
fn circle(graph: &Graph, start: &str) -> Option<String> {
    let mut seen = BTreeSet::new();
    let mut ways = VecDeque::from([(start, Vec::new())]);
    while let Some((file, way)) = ways.pop_front() {
        for (&next, item) in graph.get(file).into_iter().flatten() {
            let mut way = way.clone();
            way.push(format!("{file} uses {item}"));
            if next == start {
                let first = (0..way.len()).min_by_key(|&index| &way[index])?;
                way.rotate_left(first);
                return Some(format!("circle: {}", way.join(", ")));
            }
            if seen.insert(next) {
                ways.push_back((next, way));
            }
        }
    }
    None
}

#[test]
fn the_source_keeps_its_structure() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let found = violations(&|file| fs::read_to_string(root.join(file)).ok());
    assert!(found.is_empty(), "\n{}\n", found.join("\n"));
}

fn check(files: &[(&str, &str)]) -> Vec<String> {
    violations(&|wanted| {
        let (_, text) = files.iter().find(|(file, _)| *file == wanted)?;
        Some((*text).to_owned())
    })
}

/// A crate in which `low.rs` has this text, and may not import `high`.
fn check_low(text: &str) -> Vec<String> {
    check(&[
        ("lib.rs", "mod low; mod high;"),
        ("low.rs", text),
        ("high.rs", "pub struct Item;"),
    ])
}

#[test]
fn an_import_against_the_order_is_found_in_any_form() {
    for text in [
        "use crate::high::Item;",
        "pub(crate) use crate::high::Item;",
        "use crate::{high::{Item as Other}};",
        "use crate::high::{self};",
        "use crate::high::*;",
        "fn f() { super::high::Item::new(); }",
        "fn f<'a>(_: &'a str) { ('\"', '\\'', vec![crate::high::Item]); }",
        "mod inner { use super::super::high::Item; }",
        "#[cfg(test)] mod tests { fn f() {} } use crate::high::Item;",
        "struct S { #[cfg(test)] a: u8, b: crate::high::Item }",
    ] {
        let found = check_low(text);
        assert_eq!(found.len(), 1, "{text}: {found:?}");
        assert!(found[0].ends_with("against the order in lib.rs"), "{text}");
    }
}

#[test]
fn comments_strings_and_test_code_are_not_imports() {
    for text in [
        "// use crate::high::Item;",
        "/* /* */ use crate::high::Item; */",
        r#"const S: &str = "\" crate::high::Item";"#,
        r##"const S: &str = r#"" crate::high::Item"#;"##,
        "#[cfg(test)] use crate::{high::Item, high};",
        "#[cfg(test)] mod tests { use crate::high::Item; }",
        "#[cfg(test)] mod not_read;",
        "#[cfg(test)] fn f<A, B>() -> Result<A, B> { crate::high::Item }",
    ] {
        assert_eq!(check_low(text), [""; 0], "{text}");
    }
}

#[test]
fn the_engine_is_used_only_through_its_facade() {
    let check_user = |facade, user| {
        check(&[
            ("lib.rs", "mod helm; mod user;"),
            ("helm/chart.rs", "pub struct Chart;"),
            ("helm/mod.rs", facade),
            ("user.rs", user),
        ])
    };
    let facade = "pub mod chart; pub use chart::Chart;";
    assert_eq!(check_user(facade, "use crate::helm::Chart;"), [""; 0]);
    assert_eq!(
        check_user(facade, "use crate::helm::chart::Chart;"),
        ["user.rs: crate::helm::chart::Chart bypasses the engine's facade"]
    );
}

#[test]
fn the_parts_of_the_engine_are_layers_too() {
    let found = check(&[
        ("lib.rs", "mod helm;"),
        ("helm/mod.rs", "mod yaml; mod chart;"),
        ("helm/yaml.rs", "use super::chart::Chart;"),
        ("helm/chart.rs", "pub struct Chart;"),
    ]);
    assert_eq!(
        found,
        ["helm/yaml.rs: super::chart::Chart is against the order in helm/mod.rs"]
    );
}

#[test]
fn the_runtime_and_the_addon_engine_know_no_controller() {
    let found = check(&[
        ("lib.rs", "mod api; mod controller; mod addon;"),
        ("api.rs", "pub struct Stack;"),
        ("controller/mod.rs", "mod runtime; pub struct Operator;"),
        (
            "controller/runtime/mod.rs",
            "mod queue; use {crate::api::Stack, super::Operator, queue::Queue};",
        ),
        ("controller/runtime/queue.rs", "pub struct Queue;"),
        ("addon.rs", "use crate::controller::Operator;"),
    ]);
    assert_eq!(
        found,
        [
            "addon.rs: addon must not import crate::controller::Operator",
            "controller/runtime/mod.rs: controller::runtime must not import crate::api::Stack",
            "controller/runtime/mod.rs: controller::runtime must not import super::Operator",
        ]
    );
}

/// A folder whose `b.rs` uses its `a.rs`, through a re-export.
fn check_folder(name: &str, rest_of_mod: &str, a: &str) -> Vec<String> {
    check(&[
        ("lib.rs", &format!("mod {name};")),
        (
            &format!("{name}/mod.rs"),
            &format!("mod a; mod b; pub use a::A; pub use b::*; {rest_of_mod}"),
        ),
        (&format!("{name}/a.rs"), &format!("pub struct A; {a}")),
        (&format!("{name}/b.rs"), "use super::A; pub struct B;"),
    ])
}

#[test]
fn a_circle_is_found_through_re_exports() {
    assert_eq!(check_folder("x", "", ""), [""; 0]);
    assert_eq!(
        check_folder("x", "", "use super::B;"),
        ["circle: x/a.rs uses super::B, x/b.rs uses super::A"]
    );
    assert_eq!(
        check_folder("x", "", "use super::b; fn f(_: b::B) {}"),
        ["circle: x/a.rs uses b::B, x/b.rs uses super::A"]
    );
}

#[test]
fn a_mod_file_is_in_a_circle_only_if_it_uses_what_it_re_exports() {
    assert_eq!(check_folder("x", "struct M;", "use super::M;"), [""; 0]);
    assert_eq!(
        check_folder("x", "struct M(A);", "use super::M;"),
        ["circle: x/a.rs uses super::M, x/mod.rs uses A"]
    );
}

#[test]
fn the_interpreter_may_be_recursive() {
    let found = check(&[
        ("lib.rs", "mod helm;"),
        ("helm/mod.rs", "mod template;"),
        ("helm/template/mod.rs", "mod a; mod b;"),
        ("helm/template/a.rs", "use super::b::B; pub struct A;"),
        ("helm/template/b.rs", "use super::a::A; pub struct B;"),
    ]);
    assert_eq!(found, [""; 0]);
}
