//! Keeping the results of a class's patches when the class gets another name.
//!
//! A patch can read that name from the builtin variables. If its result changed, Cluster API would
//! replace the Machines.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value as Json;

use crate::capi::text;
use crate::class::pin_name;

/// Puts `old_name` wherever a patch reads the name of its class. Returns what the user must know.
pub fn pin_class_name(class: &mut Json, old_name: &str) -> Vec<String> {
    let mut notes = Vec::new();
    let patches = class.pointer_mut("/spec/patches");
    for patch in patches.and_then(Json::as_array_mut).into_iter().flatten() {
        let before = patch.clone();
        pin_name(patch, old_name);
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

/// Whether a patch takes a whole map that has the name in it, such as `.builtin.cluster.topology`.
fn may_read_name(patch: &str) -> bool {
    static WHOLE_MAP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[.\x22]builtin(\.cluster(\.topology(\.classRef)?)?)?[^.\w]")
            .expect("a valid pattern")
    });
    WHOLE_MAP.is_match(patch)
}
