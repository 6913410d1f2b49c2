//! The copied Secrets in a cluster's state. They are in its inventory, and belong to no chart.

use super::{CopiedSecret, State};
use crate::cluster::{Entry, ObjectId};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::tailor::PlannedCopy;
use crate::text::enumerate;

impl PlannedCopy {
    /// The copy in the workload cluster.
    pub(crate) fn id(&self) -> ObjectId {
        ObjectId {
            group: String::new(),
            kind: "Secret".into(),
            namespace: Some(self.namespace.clone()),
            name: self.name.clone(),
        }
    }
}

impl State {
    /// Notes the copies that the settings ask for. The earlier ones stay listed until they are pruned.
    pub fn want_copies(&mut self, wanted: Vec<PlannedCopy>) {
        let ids: Vec<_> = wanted.iter().map(PlannedCopy::id).collect();
        // A chart that had one of them must not take it along when it is deleted.
        for chart in self.charts.values_mut() {
            chart.objects.retain(|id| !ids.contains(id));
        }
        self.pruned.retain(|it| !ids.contains(&it.entry.id));
        self.copies.retain(|it| !ids.contains(&it.copy.id()));
        self.copies.iter_mut().for_each(|it| it.is_wanted = false);
        (self.copies).extend(wanted.into_iter().map(|copy| CopiedSecret {
            copy,
            is_wanted: true,
        }));
    }

    /// Forgets the unwanted copies that are pruned, were never written, or have become a chart's.
    pub fn drop_removed_copies(&mut self) {
        let mut copies = std::mem::take(&mut self.copies);
        copies.retain(|it| {
            let id = it.copy.id();
            let is_rendered = self.charts.values().any(|it| it.objects.contains(&id));
            it.is_wanted || (self.was_written(&id) && !is_rendered)
        });
        self.copies = copies;
    }

    pub fn wanted_copies(&self) -> impl Iterator<Item = &PlannedCopy> {
        (self.copies.iter().filter(|it| it.is_wanted)).map(|it| &it.copy)
    }

    /// The copies that wait for the prune. A chart that is held at its revision may still mount one.
    pub fn outgoing_copies(&self) -> impl Iterator<Item = &PlannedCopy> {
        (self.copies.iter().filter(|it| !it.is_wanted)).map(|it| &it.copy)
    }

    pub fn wants_copy(&self, id: &ObjectId) -> bool {
        id.is("", "Secret") && self.wanted_copies().any(|it| it.id() == *id)
    }

    /// Whether the object is a copy, wanted or not.
    pub fn is_copy(&self, id: &ObjectId) -> bool {
        id.is("", "Secret") && self.copies.iter().any(|it| it.copy.id() == *id)
    }

    /// Whether no object of any chart is listed. The copies come before the first chart.
    pub fn is_bare(&self) -> bool {
        self.inventory.entries().all(|it| self.is_copy(&it.id))
    }

    pub fn was_written(&self, id: &ObjectId) -> bool {
        self.inventory.get(id).is_some_and(Entry::was_written)
    }

    /// Keeps `Healthy` from being true while the addons lack their credentials.
    pub fn missing_copies(&self) -> Option<Problem> {
        let ids = self.wanted_copies().map(PlannedCopy::id);
        let missing = enumerate(ids.filter(|id| !self.was_written(id)), ", ");
        let message = format!("not copied yet: {missing}; see the condition Ready");
        (!missing.is_empty()).then(|| Problem::wait(Reason::NotInstalled, message))
    }
}
