//! Finding the credentials of Secrets in the files of one release's chart.
//!
//! Another Secret's weak password may be an ordinary word of the chart. Taking it out would damage
//! the chart, and the gap would tell the password.

use std::collections::BTreeSet;

use super::credentials::Origin;
use super::secrets::{KnownSecrets, STAND_IN};
use crate::helm::Manifest;

pub struct FileSearch<'a> {
    all: &'a KnownSecrets,
    /// The Secrets in the release's record.
    own: KnownSecrets,
}

impl<'a> FileSearch<'a> {
    pub fn new(all: &'a KnownSecrets, recorded: &[Manifest]) -> Self {
        let mut own = KnownSecrets::default();
        for manifest in recorded {
            own.learn(&manifest.object);
        }
        Self { all, own }
    }

    /// The keys and Secrets whose credentials the text has.
    pub fn places_in(&self, text: &[u8]) -> BTreeSet<&str> {
        let found = (0..text.len()).filter_map(|start| self.longest_at(text, start));
        found.map(|(_, origin)| &*origin.place).collect()
    }

    /// The text with the stand-in for each credential.
    pub fn conceal(&self, text: &[u8]) -> Vec<u8> {
        let (mut concealed, mut at) = (Vec::with_capacity(text.len()), 0);
        while at < text.len() {
            let length = self.longest_at(text, at).map(|(length, _)| length);
            concealed.extend(length.map_or(&text[at..=at], |_| STAND_IN.as_bytes()));
            at += length.unwrap_or(1);
        }
        concealed
    }

    fn longest_at(&self, text: &[u8], start: usize) -> Option<(usize, &Origin)> {
        let is_secret = |found: &[u8]| !self.all.is_name(found);
        let own = (self.own.credentials()).longest_at(text, start, |it, _| is_secret(it));
        let any = (self.all.credentials()).longest_at(text, start, |it, origin| {
            origin.is_distinctive && is_secret(it)
        });
        any.into_iter().chain(own).max_by_key(|(length, _)| *length)
    }
}
