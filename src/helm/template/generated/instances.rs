//! Tells apart the charts of one name in a render, and follows them when they move.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// Bytes of folders that are remembered although the last render generated nothing there.
const IDLE_BYTES: usize = 4 << 10;

const SUBCHARTS: &str = "/charts/";

/// A number for each chart that has generated something, by its folder, such as
/// `cni/charts/cilium`. Charts of one name have different numbers.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Instances(BTreeMap<String, u32>);

impl Instances {
    /// Gives each number whose folder is gone to a new folder with a chart of the same name.
    /// Those pair up first that have the most parents in common.
    pub fn follow(&mut self, folders: &BTreeSet<&str>) {
        let gone = (self.0.keys()).filter(|folder| !folders.contains(folder.as_str()));
        let mut gone: Vec<_> = gone.cloned().collect();
        let deepest = gone.iter().map(|it| it.split(SUBCHARTS).count()).max();
        for depth in (1..=deepest.unwrap_or(0)).rev() {
            let mut arrivals = BTreeMap::<_, Vec<_>>::new();
            for &folder in folders.iter().rev().filter(|&&it| !self.0.contains_key(it)) {
                arrivals
                    .entry(tail(folder, depth))
                    .or_default()
                    .push(folder);
            }
            gone.retain(|old| {
                let new = arrivals.get_mut(tail(old, depth)).and_then(Vec::pop);
                if let Some(new) = new
                    && let Some(number) = self.0.remove(old)
                {
                    self.0.insert(new.to_owned(), number);
                }
                new.is_none()
            });
        }
    }

    /// The number of the chart at `folder`. A new one gets the lowest that is free.
    pub fn number(&mut self, folder: &str) -> u32 {
        if let Some(&number) = self.0.get(folder) {
            return number;
        }
        let namesakes = self.0.iter().filter(|(it, _)| name(it) == name(folder));
        let taken: BTreeSet<_> = namesakes.map(|(_, &number)| number).collect();
        let free = (0..u32::MAX).find(|it| !taken.contains(it));
        *self.0.entry(folder.to_owned()).or_insert(free.unwrap_or(0))
    }

    /// Adds the charts of `other` whose names are new.
    pub fn absorb(&mut self, mut other: Self) {
        let known: BTreeSet<_> = self.0.keys().map(|folder| name(folder)).collect();
        other.0.retain(|folder, _| !known.contains(name(folder)));
        self.0.append(&mut other.0);
    }

    /// Keeps the `active` folders, and as many others as [`IDLE_BYTES`] allows.
    pub fn trim(&mut self, active: &BTreeSet<String>) {
        let mut idle = 0;
        self.0.retain(|folder, _| {
            active.contains(folder) || {
                idle += size(folder);
                idle <= IDLE_BYTES
            }
        });
    }
}

/// About the bytes that a folder and its number take as JSON.
pub(super) fn size(folder: &str) -> usize {
    folder.len() + 16
}

/// The name of the chart at `folder`.
pub(super) fn name(folder: &str) -> &str {
    tail(folder, 1)
}

/// The last `depth` charts of a folder.
fn tail(folder: &str, depth: usize) -> &str {
    let separator = folder.rmatch_indices(SUBCHARTS).nth(depth - 1);
    separator.map_or(folder, |(at, _)| &folder[at + SUBCHARTS.len()..])
}

/// A template's path as its chart's folder and the rest. A values template stands in no chart, and
/// its path may hold a version, so it gives two empty parts.
pub(super) fn split(template: &str) -> (&str, &str) {
    // A chart may itself be called `templates`, but names stand only at even places.
    let mut length = 0;
    for (place, part) in template.split('/').enumerate() {
        if place % 2 == 1 && part == "templates" {
            return (&template[..length - 1], &template[length..]);
        }
        length += part.len() + 1;
    }
    ("", "")
}
