//! Putting a class's name as text wherever a patch reads it from the builtin variables.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value as Json;

use crate::capi::text;

const NAME_VARIABLES: [&str; 2] = [
    "builtin.cluster.topology.class",
    "builtin.cluster.topology.classRef.name",
];

/// Makes a patch give the result that it has in the class `name`, in a class of any name.
pub fn pin_name(patch: &mut Json, name: &str) {
    pin_in_template(patch, "/enabledIf", name);
    for definition in list_mut(patch, "/definitions") {
        for operation in list_mut(definition, "/jsonPatches") {
            pin_in_operation(operation, name);
        }
    }
}

/// Where a patch's template reads the name of its class.
pub fn name_reads(template: &str) -> Vec<Range<usize>> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let name = r"(\$|\B)\.builtin\.cluster\.topology\.(classRef\.name|class)\b";
        [r"(?s)\{\{.*?\}\}", name].map(|it| Regex::new(it).expect("a valid pattern"))
    });
    let [action, name] = &*PATTERNS;
    let reads = action.find_iter(template).flat_map(|action| {
        let found = name.find_iter(action.as_str());
        found.map(move |it| action.start() + it.start()..action.start() + it.end())
    });
    reads.collect()
}

fn list_mut<'a>(value: &'a mut Json, pointer: &str) -> &'a mut [Json] {
    let list = value.pointer_mut(pointer).and_then(Json::as_array_mut);
    list.map_or(&mut [], Vec::as_mut_slice)
}

fn pin_in_operation(operation: &mut Json, name: &str) {
    pin_in_template(operation, "/valueFrom/template", name);
    let variable = text(&operation["valueFrom"]["variable"]);
    if variable.is_some_and(|it| NAME_VARIABLES.contains(&it))
        && let Some(fields) = operation.as_object_mut()
    {
        fields.remove("valueFrom");
        fields.insert("value".into(), name.into());
    }
}

fn pin_in_template(parent: &mut Json, pointer: &str, name: &str) {
    if let Some(Json::String(template)) = parent.pointer_mut(pointer) {
        for read in name_reads(template).into_iter().rev() {
            template.replace_range(read, &format!("{name:?}"));
        }
    }
}
