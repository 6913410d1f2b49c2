//! Turns the record of a cluster's software into `status.software`, within a bound.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::addon::state::State;
use crate::api::{InstalledChart, Software};
use crate::cluster::Entry;

/// The bound on the JSON of `status.software`.
pub const MAX_BYTES: usize = 32 << 10;
/// More than the keys and brackets around the lists, of one chart or of the whole.
const FRAME_BYTES: usize = 64;

impl State {
    /// `presumed` are charts that the cluster may have although the state has never seen them.
    pub fn report_software(&self, presumed: &[&str]) -> Software {
        let is_there = |folder: &&str| {
            let mut ids = self.charts[*folder].installed_objects().iter();
            ids.any(|id| (self.inventory.get(id)).is_some_and(Entry::was_written))
        };
        let unseen = presumed.iter().filter(|it| !self.charts.contains_key(**it));
        let unrecorded = (self.charts.keys().map(String::as_str).filter(is_there))
            .chain(unseen.copied())
            .filter(|it| !self.software.contains_key(*it));

        let mut room = Room {
            bytes: MAX_BYTES - FRAME_BYTES,
            is_exceeded: false,
        };
        let unrecorded = room.fit(unrecorded.map(String::from), 0);
        // The charts come first, so that one with very many images hides no other.
        let charts = self.software.iter().map(|(folder, known)| InstalledChart {
            folder: folder.clone(),
            chart: known.chart.clone(),
            partial: known.is_partial,
            images_withheld: known.objects.iter().any(|it| it.has_withheld),
            ..InstalledChart::default()
        });
        let mut charts = room.fit(charts, FRAME_BYTES);
        for chart in &mut charts {
            let known = &self.software[&chart.folder];
            chart.subcharts = room.fit(known.subcharts.iter().cloned(), 0);
            chart.earlier = room.fit(known.earlier.iter().cloned(), 0);
        }
        for chart in &mut charts {
            let objects = &self.software[&chart.folder].objects;
            let images: BTreeSet<_> = objects.iter().flat_map(|it| &it.images).collect();
            chart.images = room.fit(images.into_iter().cloned(), 0);
        }
        Software {
            charts,
            unrecorded,
            truncated: room.is_exceeded,
        }
    }
}

/// What is left of the bound.
struct Room {
    bytes: usize,
    is_exceeded: bool,
}

impl Room {
    /// The items that fit, each with its comma and with `spare` bytes.
    fn fit<T: Serialize>(&mut self, items: impl Iterator<Item = T>, spare: usize) -> Vec<T> {
        let fits = |item: &T| {
            let json = serde_json::to_vec(item).ok();
            let left = json.and_then(|it| self.bytes.checked_sub(it.len() + 1 + spare));
            self.bytes = left.unwrap_or(self.bytes);
            self.is_exceeded |= left.is_none();
            left.is_some()
        };
        items.filter(fits).collect()
    }
}
