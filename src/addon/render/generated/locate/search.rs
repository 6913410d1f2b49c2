//! Finds generated values by their text.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use aho_corasick::AhoCorasick;
use memchr::memmem;
use serde_json::Value as Json;
use sha2::{Digest as _, Sha256};

use crate::addon::render::generated::output::decoded;
use crate::helm::{Digest, Entry};

/// The shortest value to search for. A shorter text could match by chance.
const SHORTEST: usize = 8;
const LONGEST_NEEDLE: usize = 64;
const LONGEST_PEM: usize = 8 << 10;

/// Searches for many values at once, in any case of their letters.
pub struct Search {
    automaton: Option<AhoCorasick>,
    /// For each pattern, the values that have it.
    needles: Vec<Needle>,
    keys: BTreeSet<Digest>,
}

struct Needle {
    keys: Vec<Digest>,
    /// The length of the text that it begins. None for a line of a PEM.
    length: Option<usize>,
}

impl Search {
    pub fn new<'a>(entries: impl IntoIterator<Item = (&'a Digest, &'a Entry)>) -> Self {
        let mut needles = BTreeMap::new();
        for (key, entry) in entries {
            for (pattern, length) in entry.texts().into_iter().flat_map(patterns) {
                let keys = Vec::new();
                let needle = needles.entry(pattern.to_ascii_lowercase());
                needle.or_insert(Needle { keys, length }).keys.push(*key);
            }
        }
        let mut builder = AhoCorasick::builder();
        Self {
            automaton: (builder.ascii_case_insensitive(true).build(needles.keys())).ok(),
            keys: needles.values().flat_map(|it| it.keys.clone()).collect(),
            needles: needles.into_values().collect(),
        }
    }

    /// Whether the value is one that can be searched for.
    pub fn has(&self, key: &Digest) -> bool {
        self.keys.contains(key)
    }

    /// The values that share a search pattern, so that a match is ambiguous.
    pub fn twins(&self) -> impl Iterator<Item = Digest> {
        let shared = self.needles.iter().filter(|it| it.keys.len() > 1);
        shared.flat_map(|it| it.keys.iter().copied())
    }

    /// Each hit, with the values that it may be and the part of the text that it covers.
    pub fn hits<'a>(&'a self, text: &'a str) -> impl Iterator<Item = (&'a [Digest], Range<usize>)> {
        let found = self.automaton.iter().flat_map(move |it| it.find_iter(text));
        found.map(move |hit| {
            let needle = &self.needles[hit.pattern().as_usize()];
            let range = match needle.length {
                Some(length) => extent(text.as_bytes(), hit.range(), length),
                None => pem_around(text.as_bytes(), hit.range()),
            };
            (&needle.keys[..], range)
        })
    }

    /// Adds the values that are anywhere in the JSON, plain or in base64.
    pub fn find_in(&self, value: &Json, found: &mut BTreeSet<Digest>) {
        match value {
            Json::Object(map) => map.values().for_each(|it| self.find_in(it, found)),
            Json::Array(items) => items.iter().for_each(|it| self.find_in(it, found)),
            Json::String(text) => {
                for text in [text.as_str(), &decoded(text)] {
                    found.extend(self.hits(text).flat_map(|(keys, _)| keys));
                }
            }
            Json::Null | Json::Bool(_) | Json::Number(_) => {}
        }
    }
}

/// The search patterns for a value, each with its [`Needle::length`].
fn patterns(text: &str) -> Vec<(Vec<u8>, Option<usize>)> {
    if text.starts_with("-----BEGIN") {
        // The first lines are alike in all keys of a kind, and the last one may be short.
        let line = text.lines().max_by_key(|line| line.len());
        return Vec::from_iter(line.map(|line| (line.into(), None)));
    }
    if text.len() < SHORTEST {
        return Vec::new();
    }
    // The start of a random word is enough, and outlasts `trunc`.
    let is_word = text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    let length = if is_word { SHORTEST } else { LONGEST_NEEDLE };
    let start = text.bytes().take(length).collect();
    let hash = hex::encode(&Sha256::digest(text)[..SHORTEST]);
    vec![(start, Some(text.len())), (hash.into(), Some(64))]
}

/// A hit with the rest of its word, up to the value's whole length.
fn extent(text: &[u8], hit: Range<usize>, length: usize) -> Range<usize> {
    let rest = text[hit.end..]
        .iter()
        .take(length.saturating_sub(hit.len()));
    let rest = rest.take_while(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(byte));
    hit.start..hit.end + rest.count()
}

fn pem_around(text: &[u8], line: Range<usize>) -> Range<usize> {
    let from = line.start.saturating_sub(LONGEST_PEM);
    let start = memmem::rfind(&text[from..line.start], b"-----BEGIN");
    let after = &text[line.end..text.len().min(line.end + LONGEST_PEM)];
    let end = memmem::find(after, b"-----END").unwrap_or(0);
    start.map_or(line.start, |at| from + at)..line.end + end
}
