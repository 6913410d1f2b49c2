//! Reading `status.conditions`, and putting a condition into words.

use serde_json::Value as Json;

/// The condition of this type, unless it speaks of another generation.
pub fn find<'a>(object: &'a Json, type_: &str) -> Option<&'a Json> {
    all(object).find(|it| it["type"] == type_ && !is_stale(object, it))
}

pub fn all(object: &Json) -> impl Iterator<Item = &Json> {
    object["status"]["conditions"]
        .as_array()
        .into_iter()
        .flatten()
}

/// Whether a status or a condition of the object says that it is for another generation.
pub fn is_stale(object: &Json, report: &Json) -> bool {
    let observed = &report["observedGeneration"];
    observed.is_number() && *observed != object["metadata"]["generation"]
}

pub fn is_true<'a>(object: &'a Json, type_: &str) -> Option<&'a Json> {
    find(object, type_).filter(|it| it["status"] == "True")
}

/// Returns a message if the condition is true.
pub fn when(object: &Json, type_: &str) -> Option<String> {
    Some(format!("reports {type_}{}", cause(is_true(object, type_)?)))
}

/// Returns a message if the condition is present and not true.
pub fn unless(object: &Json, type_: &str) -> Option<String> {
    let condition = find(object, type_).filter(|it| it["status"] != "True")?;
    Some(format!("is not {type_}{}", cause(condition)))
}

/// Returns a message if the condition is absent or not true.
pub fn required(object: &Json, type_: &str) -> Option<String> {
    match find(object, type_) {
        Some(_) => unless(object, type_),
        None => Some(format!("is not {type_} yet")),
    }
}

/// The reason and the message in brackets, with a space before them.
pub fn cause(condition: &Json) -> String {
    let [reason, message] = ["reason", "message"].map(|it| condition[it].as_str());
    in_brackets(reason.unwrap_or_default(), message.unwrap_or_default())
}

pub fn in_brackets(reason: &str, message: &str) -> String {
    match (reason, message) {
        ("", "") => String::new(),
        (only, "") | ("", only) => format!(" ({only})"),
        _ => format!(" ({reason}: {message})"),
    }
}
