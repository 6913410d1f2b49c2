//! The copied Secrets in a cluster's state. They are in its inventory, and belong to no chart.

use super::{ChartState, CopiedSecret, State};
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

    pub(super) fn is(&self, id: &ObjectId) -> bool {
        id.is("", "Secret")
            && id.name == self.name
            && id.namespace.as_ref() == Some(&self.namespace)
    }
}

impl State {
    /// Notes the copies that the settings ask for. The earlier ones stay listed until they are pruned.
    pub fn want_copies(&mut self, wanted: Vec<PlannedCopy>) {
        self.drop_removed_copies();
        let ids: Vec<_> = wanted.iter().map(PlannedCopy::id).collect();
        let wanted = wanted.into_iter().map(|copy| CopiedSecret {
            is_written: self.has_copy(&copy.id()),
            is_wanted: true,
            is_kept: false,
            copy,
        });
        let mut wanted: Vec<_> = wanted.collect();
        for it in wanted.iter().filter(|it| it.is_written) {
            self.take_from_charts(&it.copy.id());
        }
        self.pruned.retain(|it| !ids.contains(&it.entry.id));
        self.copies.retain(|it| !ids.contains(&it.copy.id()));
        for it in &mut self.copies {
            (it.is_wanted, it.is_kept) = (false, false);
        }
        self.copies.append(&mut wanted);
    }

    /// Spares the outgoing copies from the prune, until the settings are next looked at.
    pub fn keep_outgoing_copies(&mut self) {
        self.copies
            .iter_mut()
            .for_each(|it| it.is_kept = !it.is_wanted);
    }

    /// Notes that the Secret has its original's data, and so is no chart's any more.
    pub fn note_copied(&mut self, id: &ObjectId) {
        for it in self.copies.iter_mut().filter(|it| it.copy.is(id)) {
            it.is_written = true;
        }
        self.take_from_charts(id);
    }

    /// For a dry run, which looks at the charts as they are once the copies are written.
    pub fn assume_copied(&mut self) {
        for id in self
            .wanted_copies()
            .map(PlannedCopy::id)
            .collect::<Vec<_>>()
        {
            self.note_copied(&id);
        }
    }

    /// A chart that had the Secret must not take the copy along when it is deleted.
    fn take_from_charts(&mut self, id: &ObjectId) {
        for chart in self.charts.values_mut() {
            chart.objects.remove(id);
        }
    }

    /// Forgets the unwanted copies that are pruned, were never written, or have become a chart's.
    pub fn drop_removed_copies(&mut self) {
        let mut copies = std::mem::take(&mut self.copies);
        copies.retain(|it| {
            let is_rendered = |chart: &ChartState| chart.objects.contains(&it.copy.id());
            it.is_wanted || (self.is_in_place(it) && !self.charts.values().any(is_rendered))
        });
        self.copies = copies;
    }

    fn copies_that(
        &self,
        is_meant: impl Fn(&CopiedSecret) -> bool,
    ) -> impl Iterator<Item = &PlannedCopy> {
        (self.copies.iter().filter(move |it| is_meant(it))).map(|it| &it.copy)
    }

    pub fn wanted_copies(&self) -> impl Iterator<Item = &PlannedCopy> {
        self.copies_that(|it| it.is_wanted)
    }

    /// The copies that wait for the prune. A chart that is held at its revision may still mount one.
    pub fn outgoing_copies(&self) -> impl Iterator<Item = &PlannedCopy> {
        self.copies_that(|it| !it.is_wanted)
    }

    /// The outgoing copies that stay for as long as a chart is kept.
    pub fn kept_copies(&self) -> impl Iterator<Item = &PlannedCopy> {
        self.copies_that(|it| it.is_kept && self.is_in_place(it))
    }

    /// The copies that the prune leaves.
    pub fn staying_copies(&self) -> impl Iterator<Item = &PlannedCopy> {
        self.wanted_copies().chain(self.kept_copies())
    }

    /// The copies that the cluster has, wanted or not.
    pub fn written_copies(&self) -> impl Iterator<Item = &PlannedCopy> {
        self.copies_that(|it| self.is_in_place(it))
    }

    /// The wanted copies that the cluster lacks, whatever else may have their names.
    pub fn unwritten_copies(&self) -> impl Iterator<Item = &PlannedCopy> {
        self.copies_that(|it| it.is_wanted && !self.is_in_place(it))
    }

    /// The copies whose Secrets the installed charts do without. A chart keeps its own until the
    /// copy is written.
    pub fn replacing_copies(&self) -> impl Iterator<Item = &PlannedCopy> {
        self.copies_that(|it| self.is_in_place(it) || !self.is_of_a_chart(&it.copy.id()))
    }

    pub fn is_of_a_chart(&self, id: &ObjectId) -> bool {
        (self.charts.values()).any(|it| it.installed_objects().contains(id))
    }

    pub fn wants_copy(&self, id: &ObjectId) -> bool {
        self.wanted_copies().any(|it| it.is(id))
    }

    /// Whether the object is a copy that was written, wanted or not.
    pub fn has_copy(&self, id: &ObjectId) -> bool {
        (self.copies.iter()).any(|it| it.copy.is(id) && self.is_in_place(it))
    }

    /// Whether no object of any chart is listed. The copies come before the first chart.
    pub fn is_bare(&self) -> bool {
        let is_copy = |id| self.copies.iter().any(|it| it.copy.is(id));
        self.inventory.entries().all(|it| is_copy(&it.id))
    }

    /// A prune or a fresh start takes a written copy out of the inventory.
    fn is_in_place(&self, copied: &CopiedSecret) -> bool {
        copied.is_written && self.was_written(&copied.copy.id())
    }

    /// Whether the operator has written the object, as a copy or for a chart.
    pub fn was_written(&self, id: &ObjectId) -> bool {
        self.inventory.get(id).is_some_and(Entry::was_written)
    }

    /// Keeps `Healthy` from being true while the addons lack their credentials.
    pub fn missing_copies(&self) -> Option<Problem> {
        let missing = enumerate(self.unwritten_copies().map(PlannedCopy::id), ", ");
        let message = format!("not copied yet: {missing}; see the condition Ready");
        (!missing.is_empty()).then(|| Problem::wait(Reason::NotInstalled, message))
    }
}
