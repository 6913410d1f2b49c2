//! Names for the files, folders and objects of the new stack.

use std::collections::BTreeSet;

/// Leaves room for a number within a DNS label.
const LONGEST: usize = 56;

/// A DNS label that resembles `wanted` and is not yet taken. It is then taken.
pub fn unique_name(wanted: &str, taken: &mut BTreeSet<String>) -> String {
    let plain = |it: char| {
        if it.is_ascii_alphanumeric() {
            it.to_ascii_lowercase()
        } else {
            '-'
        }
    };
    let base: String = wanted.chars().map(plain).take(LONGEST).collect();
    let base = Some(base.trim_matches('-')).filter(|it| !it.is_empty());
    let base = base.unwrap_or("unnamed");
    let (mut name, mut number) = (base.to_owned(), 1);
    while !taken.insert(name.clone()) {
        number += 1;
        name = format!("{base}-{number}");
    }
    name
}
