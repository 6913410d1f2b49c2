//! The strings of rendered objects, and what in them is generated.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;

use crate::addon::render::generated::pem;

/// The text of a string, which charts often put into base64, and whether this one is.
pub fn decoded(value: &Json) -> Option<(String, bool)> {
    let text = value.as_str()?;
    let inner = BASE64_STANDARD
        .decode(text)
        .ok()
        .and_then(|bytes| String::from_utf8(bytes).ok());
    // A random password can be valid base64, but hardly of something readable.
    let inner = inner.filter(|it| {
        it.chars()
            .all(|c| c.is_ascii_graphic() || c.is_ascii_whitespace())
    });
    Some(inner.map_or_else(|| (text.into(), false), |inner| (inner, true)))
}

pub fn is_pem(text: &str) -> bool {
    text.trim_start().starts_with("-----BEGIN")
}

/// Calls `change` with each string, as it is and decoded. Whether any was changed.
pub fn rewrite(value: &mut Json, change: &mut impl FnMut(&str) -> Option<String>) -> bool {
    let mut any = |values: &mut dyn Iterator<Item = &mut Json>| {
        values.fold(false, |changed, value| rewrite(value, change) | changed)
    };
    match value {
        Json::Object(fields) => any(&mut fields.values_mut()),
        Json::Array(items) => any(&mut items.iter_mut()),
        _ => {
            let changed = value.as_str().and_then(&mut *change).or_else(|| {
                let (inner, _) = decoded(value).filter(|(_, is_encoded)| *is_encoded)?;
                Some(BASE64_STANDARD.encode(change(&inner)?))
            });
            changed.map(|text| *value = text.into()).is_some()
        }
    }
}

/// The strings of an object that are keys or certificates, and not files with one among much else.
pub fn pems(value: &Json) -> Vec<String> {
    let whole = (pem::texts(value).into_iter()).filter(|it| is_pem(it) && it.is_ascii());
    whole.map(Cow::into_owned).collect()
}

/// Three texts without the words that all of them begin and end with.
pub fn cores(mut texts: [&str; 3]) -> [&str; 3] {
    let is_gap = |c: char| c.is_whitespace() || "=:@\"',;".contains(c);
    while let Some(word) = texts[0]
        .split_inclusive(is_gap)
        .next()
        .filter(|word| word.ends_with(is_gap))
        && texts.iter().all(|text| text.starts_with(word))
    {
        texts = texts.map(|text| &text[word.len()..]);
    }
    while let Some(word) = texts[0].rfind(is_gap).map(|at| &texts[0][at..])
        && texts.iter().all(|text| text.ends_with(word))
    {
        texts = texts.map(|text| &text[..text.len() - word.len()]);
    }
    texts
}

/// Calls `found` with the pointer and the three values of each leaf in which the first two differ.
pub fn visit_differences(
    values: [&Json; 3],
    pointer: &str,
    found: &mut impl FnMut(&str, [&Json; 3]),
) {
    let [ours, other, live] = values;
    match ours {
        _ if ours == other || live.is_null() => {}
        Json::Object(fields) => {
            for (key, value) in fields {
                let pointer = format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
                visit_differences([value, &other[key], &live[key]], &pointer, found);
            }
        }
        Json::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                // Others may have added to a list of containers or variables.
                let mut namesakes = live.as_array().into_iter().flatten();
                let live = match &item["name"] {
                    Json::Null => &live[index],
                    name => namesakes
                        .find(|it| it["name"] == *name)
                        .unwrap_or(&Json::Null),
                };
                visit_differences(
                    [item, &other[index], live],
                    &format!("{pointer}/{index}"),
                    found,
                );
            }
        }
        _ => found(pointer, values),
    }
}
