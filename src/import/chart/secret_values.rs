//! Finding the values of a release that must not be written to a file.
//!
//! A chart may encode or hash a value on its way into a Secret. So the search changes values, and
//! looks whether a Secret changes.

use std::collections::BTreeSet;
use std::time::Instant;

use jiff::Timestamp;
use serde_json::Value as Json;

use super::render::{Renderer, Setting, throwaway_generator};
use crate::helm::{Generator, Ledger, Manifest};
use crate::import::file_search::FileSearch;
use crate::import::leaves::{Leaf, each_leaf};
use crate::import::secrets::{KnownSecrets, is_credential_name, is_suspicious, secret_data};

/// A shorter number in a Secret is mostly a port or a size.
const FEWEST_DIGITS: usize = 6;

/// The values that a release runs with.
pub struct Values<'a> {
    /// The user's values over the chart's own.
    pub merged: &'a Json,
    pub user: &'a Json,
    /// The chart's own values are searched as its files are.
    pub search: &'a FileSearch<'a>,
}

impl Values<'_> {
    fn is_users(&self, leaf: &Leaf) -> bool {
        self.user.pointer(&leaf.path.pointer()).is_some()
    }

    /// The values that are secret whatever the chart does with them, and those that may be.
    fn classify(&self, recorded: &[Manifest], known: &KnownSecrets) -> [Vec<Leaf>; 2] {
        let in_secrets = data_of(recorded);
        let (mut certain, mut candidates) = (Vec::new(), Vec::new());
        let names: Vec<_> = (recorded.iter())
            .flat_map(|it| ["name", "namespace"].map(|key| it.object["metadata"][key].as_str()))
            .flatten()
            .collect();
        each_leaf(self.merged, &mut |leaf| {
            let is_users = self.is_users(&leaf);
            // Whatever is part of an object's name is no secret, such as `fullnameOverride`.
            let is_public =
                !is_credential_name(&leaf.name) && names.iter().any(|it| it.contains(&leaf.text));
            let is_known = || {
                known.is_credential(&leaf)
                    || known.is_value(&leaf)
                    || is_long_number_in(&leaf, &in_secrets)
            };
            if !self.search.places_in(leaf.text.as_bytes()).is_empty()
                || (is_users && !is_public && is_known())
            {
                certain.push(leaf);
            } else if !leaf.is_number && !is_public && (is_users || is_doubtful(&leaf)) {
                // Many charts put a whole default configuration into a Secret, so a default needs more.
                candidates.push(leaf);
            }
        });
        [certain, candidates]
    }

    /// The secret values. Without a `renderer`, any of the user's may be one.
    pub fn find_secrets(
        &self,
        recorded: &[Manifest],
        known: &KnownSecrets,
        renderer: Option<Renderer>,
    ) -> Vec<Leaf> {
        let [mut found, candidates] = self.classify(recorded, known);
        let mut verdicts = vec![Verdict::Untested; candidates.len()];
        if let Some(probe) = renderer.and_then(|it| Probe::new(it, self.merged, recorded)) {
            probe.judge(&candidates, &mut verdicts);
        }
        let in_secrets = data_of(recorded);
        for (leaf, verdict) in candidates.into_iter().zip(verdicts) {
            let is_quoted = || occurs_in(leaf.text.trim(), &in_secrets);
            let is_secret = match verdict {
                Verdict::ReachesSecret => true,
                // A chart that refuses a changed value mostly expects one of a few words.
                Verdict::NoEffect | Verdict::Refused => is_doubtful(&leaf) && is_quoted(),
                Verdict::Untested if self.is_users(&leaf) => !in_secrets.is_empty(),
                Verdict::Untested => is_quoted(),
            };
            found.extend(is_secret.then_some(leaf));
        }
        found.sort_by(|a, b| a.path.cmp(&b.path));
        found
    }
}

fn is_doubtful(leaf: &Leaf) -> bool {
    is_suspicious(&leaf.name, leaf.text.as_bytes())
}

fn occurs_in(text: &str, data: &BTreeSet<Vec<u8>>) -> bool {
    (data.iter()).any(|it| memchr::memmem::find(it, text.as_bytes()).is_some())
}

fn is_long_number_in(leaf: &Leaf, data: &BTreeSet<Vec<u8>>) -> bool {
    // Go prints a large number from a values file as `1.234567e+06`.
    let with_exponent = |number: f64| {
        let text = format!("{number:e}");
        let (digits, exponent) = text.split_once('e').unwrap_or_default();
        format!("{digits}e+{exponent:0>2}")
    };
    leaf.is_number
        && leaf.text.bytes().filter(u8::is_ascii_digit).count() >= FEWEST_DIGITS
        && (occurs_in(&leaf.text, data)
            || (leaf.text.parse()).is_ok_and(|it| occurs_in(&with_exponent(it), data)))
}

fn secret_names(objects: &[Manifest]) -> BTreeSet<&str> {
    let secrets = objects.iter().filter(|it| it.object["kind"] == "Secret");
    secrets
        .filter_map(|it| it.object["metadata"]["name"].as_str())
        .collect()
}

fn data_of(objects: &[Manifest]) -> BTreeSet<Vec<u8>> {
    let data = objects.iter().flat_map(|it| secret_data(&it.object));
    data.map(|(_, value)| value).collect()
}

#[derive(Clone, Copy)]
enum Verdict {
    ReachesSecret,
    NoEffect,
    Refused,
    Untested,
}

struct Probe<'a> {
    renderer: Renderer<'a>,
    values: &'a Json,
    /// Keeps the generated passwords the same in each render.
    ledger: Ledger,
    /// The data of the Secrets, with the values as they are.
    data: BTreeSet<Vec<u8>>,
    deadline: Instant,
}

impl<'a> Probe<'a> {
    /// None if the chart does not render each recorded Secret, since a value could reach that one
    /// unseen. A first install is rendered, because a chart that finds its Secret with `lookup`
    /// may ignore the value.
    fn new(renderer: Renderer<'a>, values: &'a Json, recorded: &[Manifest]) -> Option<Self> {
        let mut generator = throwaway_generator();
        let objects = (renderer.render(Setting::Install, values, &mut generator)).ok()?;
        if !secret_names(recorded).is_subset(&secret_names(&objects)) {
            return None;
        }
        Some(Self {
            data: data_of(&objects),
            ledger: generator.into_ledger(),
            deadline: Instant::now().checked_add(renderer.environment.limits.render_time)?,
            renderer,
            values,
        })
    }

    /// Changes all these values at once, and then each half of them if that has an effect.
    fn judge(&self, leaves: &[Leaf], verdicts: &mut [Verdict]) {
        if leaves.is_empty() || Instant::now() > self.deadline {
            return;
        }
        let data =
            (self.data_with(leaves, lengthened)).or_else(|| self.data_with(leaves, with_other_end));
        match (data, leaves) {
            (Some(data), _) if data == self.data => verdicts.fill(Verdict::NoEffect),
            (None, [_]) => verdicts.fill(Verdict::Refused),
            (Some(data), [_]) => {
                // A host name leads to another generated certificate, and is still no secret.
                let reaches = data.difference(&self.data).any(|it| !is_pem(it));
                verdicts.fill(if reaches {
                    Verdict::ReachesSecret
                } else {
                    Verdict::NoEffect
                });
            }
            _ => {
                let middle = leaves.len() / 2;
                self.judge(&leaves[..middle], &mut verdicts[..middle]);
                self.judge(&leaves[middle..], &mut verdicts[middle..]);
            }
        }
    }

    fn data_with(&self, leaves: &[Leaf], change: fn(&str) -> String) -> Option<BTreeSet<Vec<u8>>> {
        let mut values = self.values.clone();
        for leaf in leaves {
            (leaf.path).replace(&mut values, change(&leaf.text).into());
        }
        let generator =
            &mut Generator::replaying(self.ledger.clone(), Timestamp::now()).rehearsing();
        let objects = self.renderer.render(Setting::Install, &values, generator);
        Some(data_of(&objects.ok()?))
    }
}

fn lengthened(text: &str) -> String {
    format!("{text}x")
}

/// For a chart that checks a value's length or alphabet.
fn with_other_end(text: &str) -> String {
    let mut changed = text.to_owned();
    let other = match changed.pop() {
        Some('0') => '1',
        Some('1'..='9') => '0',
        Some('A') => 'B',
        Some('B'..='Z') => 'A',
        Some('a') => 'b',
        _ => 'a',
    };
    changed.push(other);
    changed
}

fn is_pem(data: &[u8]) -> bool {
    data.starts_with(b"-----BEGIN ") && data.trim_ascii_end().ends_with(b"-----")
}
