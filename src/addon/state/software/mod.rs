//! Records which charts and images a cluster has. Nothing here does I/O.
//!
//! Like the inventory, the record follows what was written, object by object. So it is no part of a
//! rollback snapshot: a revert changes it only as far as the revert has come.

pub mod record;
mod report;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use self::record::ObjectImages;
use super::State;
use crate::addon::render::software::{RenderedObject, RenderedSoftware};

/// How much of a render has reached the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// At most the hooks that run before its objects.
    HooksOnly,
    /// Its objects were sent, and an object or a hook has not succeeded.
    Partial,
    Whole,
    /// Only what had been applied before was restored, so the chart is as complete as it was.
    Restored,
}

impl State {
    /// Records what has become of a render of the chart in `folder`.
    pub fn note_software(
        &mut self,
        folder: &str,
        rendered: RenderedSoftware,
        mut delivery: Delivery,
    ) {
        let is_new = !self.software.contains_key(folder);
        if is_new && delivery == Delivery::HooksOnly {
            // What an earlier operator has installed is of another version than this render.
            if !(self.charts.get(folder)).is_some_and(|it| it.is_new && !it.hooks.is_empty()) {
                return;
            }
            delivery = Delivery::Partial;
        }
        let ids: BTreeSet<_> = rendered.objects.iter().map(|it| it.id.clone()).collect();
        let (written, unwritten): (Vec<_>, Vec<_>) =
            (rendered.objects.iter()).partition(|it| self.has_written(folder, it, &rendered));
        let written: BTreeMap<_, _> = written.into_iter().map(|it| (&it.id, it)).collect();
        // An object may come from another chart.
        for known in self.software.values_mut() {
            known.objects.retain(|it| !written.contains_key(&it.id));
        }
        let lacks_images = (unwritten.iter()).any(|it| it.digest.is_some() && it.names_an_image());

        let known = self.software.entry(folder.into()).or_default();
        let added = written.into_values().filter(|it| it.names_an_image());
        known.objects.extend(added.map(|it| ObjectImages {
            id: it.id.clone(),
            images: it.images.clone(),
            has_withheld: it.has_withheld,
            is_left_over: false,
        }));
        known.objects.sort_by(|a, b| a.id.cmp(&b.id));
        known.is_partial = match delivery {
            Delivery::HooksOnly => return,
            Delivery::Partial => true,
            Delivery::Whole => false,
            // The images of an object that differs from the render are unknown, or another version's.
            Delivery::Restored => {
                known.is_partial || (lacks_images && known.chart != rendered.charts.chart)
            }
        };
        for object in &mut known.objects {
            object.is_left_over = !ids.contains(&object.id);
        }
        if !is_new {
            (known.earlier).extend(known.chart.with(&known.subcharts).cloned());
        }
        (known.chart, known.subcharts) = (rendered.charts.chart, rendered.charts.subcharts);
        for present in known.chart.with(&known.subcharts) {
            known.earlier.remove(present);
        }
    }

    /// Whether the cluster has the object as this render has it.
    fn has_written(&self, folder: &str, object: &RenderedObject, of: &RenderedSoftware) -> bool {
        let Some(entry) = self.inventory.get(&object.id) else {
            return false;
        };
        if let Some(digest) = &object.digest {
            return entry.receipt.as_ref().is_some_and(|it| it.sent == *digest);
        }
        // A hook has no receipt, and stays as it was created until it runs again.
        let mut runs = self.charts.get(folder).into_iter().flat_map(|it| &it.hooks);
        let mut known = (self.software.get(folder).into_iter()).flat_map(|it| &it.objects);
        runs.any(|it| it.id == object.id && it.started >= of.found_at)
            || !known.any(|it| it.id == object.id)
    }

    /// Forgets the objects that are gone, and the charts and versions that have gone with them.
    pub fn drop_removed_software(&mut self) {
        let mut software = std::mem::take(&mut self.software);
        software.retain(|folder, known| {
            known.objects.retain(|it| self.inventory.contains(&it.id));
            if !known.is_partial && !known.objects.iter().any(|it| it.is_left_over) {
                known.earlier.clear();
            }
            self.is_installed(folder) || !known.objects.is_empty()
        });
        self.software = software;
    }
}

impl RenderedObject {
    fn names_an_image(&self) -> bool {
        self.has_withheld || !self.images.is_empty()
    }
}
