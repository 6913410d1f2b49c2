//! Puts new values into a text, and proves that nothing else changes with them.

use std::ops::Range;

use serde_json::Value as Json;

use super::manifest::documents;
use super::outline::Slot;
use crate::helm::yaml;
use crate::limits::Limits;

/// One scalar and its new value, which needs no escapes.
pub struct Change {
    pub pointer: String,
    pub slot: Slot,
    pub value: String,
}

/// What an edit of a scalar's text would change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Its own value alone.
    Own,
    /// Other values too, through an anchor on it or around it.
    Shared,
    /// Not its value, which a merge key or a repeated key replaces.
    Overridden,
}

/// The reach of each change. It puts a word of its own in each place, and sees where the parser
/// finds that word, so the rules of anchors and merge keys are only the parser's.
pub fn reach(text: &str, changes: &[&Change], limits: &Limits) -> Result<Vec<Reach>, String> {
    let prefix = format!("probe{:x}-", fastrand::u128(..));
    let word = |number| format!("{prefix}{number}");
    let words = (changes.iter().enumerate()).map(|(number, it)| (&it.slot.bytes, word(number)));
    let probed = documents(&replace(text, words.collect())?, limits)?;

    let (mut counts, mut pending) = (vec![0_usize; changes.len()], vec![&probed]);
    let mut count = |text: &str| {
        let number = text
            .strip_prefix(&prefix)
            .and_then(|it| it.parse::<usize>().ok());
        if let Some(count) = number.and_then(|it| counts.get_mut(it)) {
            *count += 1;
        }
    };
    while let Some(node) = pending.pop() {
        match node {
            Json::String(text) => count(text),
            Json::Array(items) => pending.extend(items),
            Json::Object(entries) => {
                entries.keys().for_each(|key| count(key));
                pending.extend(entries.values());
            }
            _ => {}
        }
    }
    let reach = |(number, change): (usize, &&Change)| match probed.pointer(&change.pointer) {
        Some(found) if *found == word(number) && counts[number] == 1 => Reach::Own,
        Some(found) if *found == word(number) => Reach::Shared,
        _ => Reach::Overridden,
    };
    Ok(changes.iter().enumerate().map(reach).collect())
}

/// The text with the changes, once it is known to mean the `old` documents with only those.
pub fn apply(
    text: &str,
    old: Json,
    changes: &[&Change],
    limits: &Limits,
) -> Result<String, String> {
    let values = changes.iter().map(|it| (&it.slot.bytes, spell(it, limits)));
    let new = replace(text, values.collect())?;
    let mut expected = old;
    for change in changes {
        if let Some(value) = expected.pointer_mut(&change.pointer) {
            *value = change.value.as_str().into();
        }
    }
    if documents(&new, limits)? != expected {
        return Err("the edit would change more than the class and the version".to_owned());
    }
    Ok(new)
}

/// A bare value gets quotes if it would be read as a number or a boolean.
fn spell(Change { slot, value, .. }: &Change, limits: &Limits) -> String {
    if slot.is_quoted || yaml::parse(value, limits).is_ok_and(|it| it == *value) {
        value.clone()
    } else {
        format!("\"{value}\"")
    }
}

fn replace(text: &str, mut parts: Vec<(&Range<usize>, String)>) -> Result<String, String> {
    parts.sort_unstable_by_key(|(bytes, _)| bytes.start);
    let (mut new, mut done) = (String::with_capacity(text.len()), 0);
    let kept = |bytes| text.get(bytes).ok_or("the places of two values overlap");
    for (bytes, part) in parts {
        new.extend([kept(done..bytes.start)?, &part]);
        done = bytes.end;
    }
    Ok(new + kept(done..text.len())?)
}
