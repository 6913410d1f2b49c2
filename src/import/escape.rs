//! Writing data so that it is still the same after `package` and a render.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value as Json;

use crate::helm::yaml;

/// Helm deletes `<no value>` from its output, and `package` fills in or refuses `<< .Name >>`.
static AT_RISK: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<(no value>|< *\.)").expect("a valid pattern"));

/// The value as YAML that `package` leaves as it is.
pub fn to_yaml(value: &Json) -> String {
    let mark = unused_word(value);
    // A NUL puts its string in double quotes, where an escape can then stand for the `<`.
    let marked = map_strings(value, &|text| {
        (AT_RISK.replace_all(text, format!("\0{mark}${{1}}"))).into_owned()
    });
    yaml::to_string(&marked).replace(&format!(r"\0{mark}"), r"\x3C")
}

/// A template that prints the value as YAML. Each of `actions` is a JSON pointer, and the template
/// text that stands in that place.
pub fn to_template(value: &Json, actions: &[(String, String)]) -> String {
    static BRACES: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\{\{+").expect("a valid pattern"));
    let (mark, mut value) = (unused_word(value), value.clone());
    let slot = |index: usize| format!("{mark}_{index}_");
    for (index, (pointer, _)) in actions.iter().enumerate() {
        if let Some(place) = value.pointer_mut(pointer) {
            *place = slot(index).into();
        }
    }
    let mut text = (BRACES.replace_all(&to_yaml(&value), r#"{{ "$0" }}"#)).into_owned();
    for (index, (_, action)) in actions.iter().enumerate() {
        text = text.replace(&slot(index), action);
    }
    if text
        .strip_suffix('\n')
        .is_none_or(|it| it.ends_with(char::is_whitespace))
    {
        text.push_str("# Helm would trim the white space above, which is part of the text.\n");
    }
    text
}

/// A word that no key or string of the value contains.
fn unused_word(value: &Json) -> String {
    let text = value.to_string();
    loop {
        let word = format!("Mark{:016x}", fastrand::u64(..));
        if !text.contains(&word) {
            return word;
        }
    }
}

fn map_strings(value: &Json, change: &impl Fn(&str) -> String) -> Json {
    match value {
        Json::String(text) => change(text).into(),
        Json::Array(items) => items.iter().map(|it| map_strings(it, change)).collect(),
        Json::Object(fields) => (fields.iter())
            .map(|(key, value)| (change(key), map_strings(value, change)))
            .collect(),
        other => other.clone(),
    }
}
