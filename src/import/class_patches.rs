//! Keeping the results of a class's patches when the class gets another name.
//!
//! A patch can read that name from the builtin variables. If its result changed, Cluster API would
//! replace the Machines.

use std::sync::LazyLock;

use regex::{Captures, NoExpand, Regex};
use serde_json::Value as Json;

use crate::capi::text;

const NAME_VARIABLES: [&str; 2] = [
    "builtin.cluster.topology.class",
    "builtin.cluster.topology.classRef.name",
];

/// Puts `old_name` wherever a patch reads the name of its class. Returns what the user must know.
pub fn pin_class_name(class: &mut Json, old_name: &str) -> Vec<String> {
    let mut notes = Vec::new();
    for patch in list_mut(class, "/spec/patches") {
        let before = patch.clone();
        pin_in_template(patch, "/enabledIf", old_name);
        for definition in list_mut(patch, "/definitions") {
            for operation in list_mut(definition, "/jsonPatches") {
                pin_in_operation(operation, old_name);
            }
        }
        let name = text(&before["name"]).unwrap_or_default();
        if *patch != before {
            notes.push(format!(
                "the patch {name} read the name of its class; it now has the text {old_name} there, so that no Machine changes"
            ));
        }
        if !patch["external"].is_null() || may_read_name(&patch.to_string()) {
            notes.push(format!(
                "the patch {name} can see the new name of the class; if its result depends on that, Machines are replaced"
            ));
        }
    }
    notes
}

fn list_mut<'a>(value: &'a mut Json, pointer: &str) -> &'a mut [Json] {
    let list = value.pointer_mut(pointer).and_then(Json::as_array_mut);
    list.map_or(&mut [], Vec::as_mut_slice)
}

fn pin_in_operation(operation: &mut Json, old_name: &str) {
    pin_in_template(operation, "/valueFrom/template", old_name);
    let variable = text(&operation["valueFrom"]["variable"]);
    if variable.is_some_and(|it| NAME_VARIABLES.contains(&it))
        && let Some(fields) = operation.as_object_mut()
    {
        fields.remove("valueFrom");
        fields.insert("value".into(), old_name.into());
    }
}

fn pin_in_template(parent: &mut Json, pointer: &str, old_name: &str) {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let name = r"(\$|\B)\.builtin\.cluster\.topology\.(classRef\.name|class)\b";
        [r"(?s)\{\{.*?\}\}", name].map(|it| Regex::new(it).expect("a valid pattern"))
    });
    let [action, name] = &*PATTERNS;
    if let Some(Json::String(template)) = parent.pointer_mut(pointer) {
        let quoted = format!("{old_name:?}");
        let pin = |found: &Captures| name.replace_all(&found[0], NoExpand(&quoted)).into_owned();
        *template = action.replace_all(template, pin).into_owned();
    }
}

/// Whether a patch takes a whole map that has the name in it, such as `.builtin.cluster.topology`.
fn may_read_name(patch: &str) -> bool {
    static WHOLE_MAP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[.\x22]builtin(\.cluster(\.topology(\.classRef)?)?)?[^.\w]")
            .expect("a valid pattern")
    });
    WHOLE_MAP.is_match(patch)
}
