//! The state of a cluster's addons: progress, inventory, revisions and generated values.
//!
//! `store` keeps it in a Secret in the management cluster. Renaming a serialized field needs a
//! migration.

pub mod adoption;
mod chart;
mod copies;
pub mod delete_hooks;
pub mod evidence;
pub mod migrate;
pub mod name;
pub mod revision;
pub mod shared_text;
pub mod software;
pub mod store;

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::render::generated::{Generated, Occasion};
use super::render::inherited::Inherited;
use crate::api::RevisionOutcome;
use crate::cluster::{ChangeSet, Entry, Inventory, ObjectId, OnDrift, Tenure};
use crate::tailor::PlannedCopy;
use adoption::TrialAdoption;
use chart::BeforeMove;
pub use chart::{ChartState, HookOutcome, HookPhase, HookRecord, Installed};
use delete_hooks::DeleteHooks;
use evidence::Evidence;
use revision::History;
use software::record::ChartSoftware;

pub const FORMAT: u32 = 3;

/// How many states of other workload clusters are kept.
pub const MAX_EARLIER: usize = 2;
/// How many pruned objects are remembered, and for how long, in case a restore brings them back.
const MAX_PRUNED: usize = 500;
const PRUNED_FOR: SignedDuration = SignedDuration::from_hours(90 * 24);

/// The value of each label that a selector of the overrides looks at. None for one that is absent.
pub type NotedLabels = BTreeMap<String, Option<String>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    pub(super) version: u32,
    /// The UID of the workload cluster's `kube-system` Namespace.
    pub cluster: String,
    /// None until a release is begun.
    pub progress: Option<Progress>,
    /// One list for all charts, so that an object can move between them.
    pub inventory: Inventory,
    pub charts: BTreeMap<String, ChartState>,
    #[serde(default, skip_serializing_if = "Inherited::is_empty")]
    pub inherited: Inherited,
    #[serde(default, skip_serializing_if = "History::is_empty")]
    pub history: History,
    /// When the state was created. It tells this state's runs from those of a lost state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created: Option<Timestamp>,
    /// The latest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pruned: Vec<Pruned>,
    /// The states of workload clusters that the kubeconfig pointed to earlier, in case it does so
    /// again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<State>,
    /// The snapshot to roll back to. Present while a rollout tries a revision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub way_back: Option<Box<RollbackSnapshot>>,
    /// How often the cluster has gone back, so that a revision that is tried again runs its hooks again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverts: Option<u64>,
    /// The hooks of a reverted trial that had not succeeded. They are pruned, although a chart may render them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub abandoned_hooks: BTreeSet<ObjectId>,
    /// Present from the start of a revert until the cluster is healthy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revert: Option<Revert>,
    /// What a reverted trial has added, and is protected from deletion.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub left_behind: BTreeSet<ObjectId>,
    /// The Cluster's labels that chose the overrides of the last sync.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: NotedLabels,
    /// The others that have chosen them on the way to a rollout's target, the earliest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels_on_the_way: Vec<NotedLabels>,
    /// The charts that `labels` do not choose, and that stay until their removal is released.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub held_charts: BTreeSet<String>,
    /// For a release on the way to a rollout's target: the charts that it lacks, and that stay because the target has them.
    /// An entry without charts still marks the release as one on the way.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub kept_charts: BTreeMap<String, BTreeSet<String>>,
    /// Present from the start of a rollout's update until it is done or reverted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Box<Evidence>>,
    /// The revision whose late charts have failed and gone back. Only another update applies them again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_late: Option<String>,
    /// The charts and images that were written, by folder. A render brings back what is missing here.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub software: BTreeMap<String, ChartSoftware>,
    /// The delete hooks of each chart that has any, until they have run. A revert leaves them, so
    /// that they run for a chart which it removes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub delete_hooks: BTreeMap<String, DeleteHooks>,
    /// The Helm releases that were adopted in an update which can still be reverted, or has been.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trial_adoptions: Vec<TrialAdoption>,
    /// The Secrets that are copied to the cluster, without their data.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub copies: Vec<CopiedSecret>,
}

/// A Secret that is copied from the Cluster's namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CopiedSecret {
    pub copy: PlannedCopy,
    /// False once the settings no longer name it.
    pub is_wanted: bool,
    /// Whether the Secret has had the original's data. The inventory cannot tell, since its entry
    /// may be that of a chart's own Secret.
    #[serde(default)]
    pub is_written: bool,
    /// Whether the prune leaves it although it is not wanted, since a chart that is kept may mount it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_kept: bool,
}

/// A revert that has not restored the cluster yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Revert {
    /// The revision that was tried.
    pub from: String,
    pub since: Timestamp,
    /// Since when the earlier workloads have run, with no hook under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calm_since: Option<Timestamp>,
    /// Since when no hook has been under way, whether or not the workloads run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idle_since: Option<Timestamp>,
}

/// The parts of a [`State`] that a revert restores. The inventory is not among them, since it must
/// list every object that exists.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RollbackSnapshot {
    pub revision: String,
    pub progress: Progress,
    pub charts: BTreeMap<String, ChartState>,
    pub inherited: Inherited,
}

/// An object that we deleted, and that a restore may bring back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pruned {
    #[serde(flatten)]
    pub entry: Entry,
    pub at: Timestamp,
}

/// The cluster's progress with one release.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// The release's class.
    pub release: String,
    /// Counts the moves between releases, since a cluster may return to a release.
    pub run: u64,
    #[serde(rename = "journey")]
    pub operation: Operation,
    /// The digest of the stages' tasks, and how many of them are finished.
    pub tasks: String,
    pub done: usize,
    pub reached: Phase,
    /// Whether a first install has ever come to its last step.
    pub was_installed: bool,
    /// The addons were there before this state was. Nothing is known of them, so no `delete` step runs.
    pub is_adopted: bool,
    /// The Kubernetes version that the cluster had when this upgrade began.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_kubernetes: Option<String>,
}

/// Which stages a release is reached through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Operation {
    Install,
    Upgrade,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    Begun,
    /// Everything is done except the tasks that wait for the control plane's upgrade.
    Prepared,
    /// All is done.
    Settled,
}

impl State {
    pub fn new(cluster: &str) -> Self {
        Self {
            version: FORMAT,
            cluster: cluster.into(),
            progress: None,
            inventory: Inventory::default(),
            charts: BTreeMap::new(),
            inherited: Inherited::default(),
            history: History::default(),
            created: Some(Timestamp::now()),
            pruned: Vec::new(),
            earlier: Vec::new(),
            way_back: None,
            reverts: None,
            abandoned_hooks: BTreeSet::new(),
            revert: None,
            left_behind: BTreeSet::new(),
            labels: BTreeMap::new(),
            labels_on_the_way: Vec::new(),
            held_charts: BTreeSet::new(),
            kept_charts: BTreeMap::new(),
            evidence: None,
            failed_late: None,
            software: BTreeMap::new(),
            delete_hooks: BTreeMap::new(),
            trial_adoptions: Vec::new(),
            copies: Vec::new(),
        }
    }

    /// Does to the history what a sync does, for tests of the layers above.
    #[cfg(test)]
    pub fn note_sync(&mut self, goal: &super::Goal, is_applied: bool, now: Timestamp) {
        self.begin_or_roll_back(&goal.revision, &goal.mode, now);
        self.progress.get_or_insert_with(|| Progress {
            release: String::new(),
            run: 1,
            operation: Operation::Install,
            tasks: String::new(),
            done: 0,
            reached: Phase::Settled,
            was_installed: true,
            is_adopted: false,
            from_kubernetes: None,
        });
        if is_applied && self.trial().is_none() {
            self.conclude(RevisionOutcome::Succeeded, now);
        }
        self.drop_unused_revisions();
    }

    /// Whether it has the state of this cluster, now or from earlier.
    pub fn knows(&self, cluster: &str) -> bool {
        self.cluster == cluster || self.earlier.iter().any(|it| it.cluster == cluster)
    }

    /// Switches to the state of another workload cluster, and keeps this one in `earlier`.
    pub fn switch_to(mut self, cluster: &str) -> Self {
        let mut earlier = std::mem::take(&mut self.earlier);
        let known = earlier.extract_if(.., |it| it.cluster == cluster).last();
        earlier.insert(0, self);
        earlier.truncate(MAX_EARLIER);
        Self {
            earlier,
            ..known.unwrap_or_else(|| Self::new(cluster))
        }
    }

    /// Begins a first install again. What the charts have generated stays.
    pub fn start_over(&mut self) {
        // A borrowed object may have outlasted ours, and its owner's fields are stored nowhere else.
        let borrowed =
            (self.inventory.entries()).filter(|it| it.provenance.tenure == Tenure::Borrowed);
        self.inventory = borrowed.cloned().collect::<Vec<_>>().into();
        (self.way_back, self.revert, self.evidence) = (None, None, None);
        self.history.start_over();
        self.delete_hooks.clear();
        self.charts.values_mut().for_each(|it| it.hooks.clear());
        self.trial_adoptions.clear();
        self.uninstall(|_| true);
        if let Some(progress) = &mut self.progress {
            *progress = Progress {
                run: progress.run.saturating_add(1),
                operation: Operation::Install,
                done: 0,
                reached: Phase::Begun,
                was_installed: false,
                is_adopted: false,
                ..progress.clone()
            };
        }
    }

    /// Remembers that an object was deleted.
    pub fn note_pruned(&mut self, id: &ObjectId, version: &str, now: Timestamp) {
        (self.pruned).retain(|it| it.entry.id != *id && now.duration_since(it.at) < PRUNED_FOR);
        let entry = Entry::new(id.clone(), version);
        self.pruned.insert(0, Pruned { entry, at: now });
        self.pruned.truncate(MAX_PRUNED);
    }

    /// The pruned objects that are still looked for.
    pub fn lately_pruned(&self, now: Timestamp) -> impl Iterator<Item = &Entry> {
        let recent = (self.pruned.iter()).filter(move |it| now.duration_since(it.at) < PRUNED_FOR);
        recent.map(|pruned| &pruned.entry)
    }

    pub fn is_installed(&self, chart: &str) -> bool {
        (self.charts.get(chart)).is_some_and(|known| !known.objects.is_empty())
    }

    /// What a chart has generated. One that is not installed also inherits from those that are
    /// and are no longer `shipped`, since their subcharts may have moved into it.
    fn generated(&self, chart: &str, shipped: &BTreeSet<String>) -> Generated {
        let own = self.charts.get(chart).map(|known| known.generated.clone());
        if self.is_installed(chart) {
            return own.unwrap_or_default();
        }
        let dropped = (self.charts.iter())
            .filter(|(name, known)| !shipped.contains(*name) && !known.objects.is_empty());
        Generated::merged(dropped.map(|(_, known)| known.generated.clone()).chain(own))
    }

    pub fn chart_mut(&mut self, chart: &str) -> &mut ChartState {
        self.charts.entry(chart.into()).or_default()
    }

    /// What a render of the chart for the revision `target` replays, and what kind of render it is.
    pub fn starting_point(
        &self,
        chart: &str,
        target: &str,
        shipped: &BTreeSet<String>,
    ) -> (Generated, Occasion) {
        let (known, progress) = (self.charts.get(chart), self.progress.as_ref());
        let run = progress.map(|it| it.run);
        let is_adopted_upgrade =
            progress.is_some_and(|it| it.is_adopted && it.operation == Operation::Upgrade);
        let is_install = !progress.is_some_and(|it| it.was_installed)
            || !(self.is_installed(chart) || is_adopted_upgrade)
            || known.is_some_and(|it| it.is_installing && Some(it.run) == run);
        let has_target = |it: &&ChartState| {
            it.installed
                .as_ref()
                .is_some_and(|it| it.revision == target)
        };
        let is_install = is_install && !known.is_some_and(ChartState::is_from_helm);
        // If the target is the installed revision again, use that revision's generated values.
        let (generated, is_move) = match known.filter(has_target) {
            Some(known) => (known.installed_generated().clone(), false),
            None => (
                self.generated(chart, shipped),
                known.map(|it| it.run) != run,
            ),
        };
        (
            generated,
            Occasion {
                is_move,
                is_install,
                is_held: false,
            },
        )
    }

    /// Records a chart's render for the revision `target`.
    pub fn take_render(
        &mut self,
        chart: &str,
        target: &str,
        objects: BTreeSet<ObjectId>,
        generated: Generated,
    ) -> &mut ChartState {
        let run = self.progress.as_ref().map(|progress| progress.run);
        let known = self.chart_mut(chart);
        if let Some(installed) = &mut known.installed {
            if installed.revision == target {
                installed.before_move = None;
            } else {
                installed.before_move.get_or_insert_with(|| BeforeMove {
                    objects: known.objects.clone(),
                    generated: known.generated.clone(),
                });
            }
        }
        // New values count as an upgrade, which runs the upgrade hooks.
        if Some(known.run) == run && generated.upgrades() > known.generated.upgrades() {
            known.hooks.clear();
            (known.is_new, known.is_adopted) = (false, false);
        }
        known.generated = generated;
        self.rendered(chart, objects)
    }

    /// The other charts of this run that render an object which `chart` has had, and now lacks.
    pub fn successors_of(&self, chart: &str, objects: &BTreeSet<ObjectId>) -> Vec<String> {
        let Some(known) = self.charts.get(chart) else {
            return Vec::new();
        };
        let others = self.charts.iter().filter(|(name, other)| {
            let mut dropped = known.objects.difference(objects);
            *name != chart && other.run == known.run && dropped.any(|id| other.objects.contains(id))
        });
        others.map(|(name, _)| name.clone()).collect()
    }

    /// Records the outcome of the target revision so far.
    pub fn conclude(&mut self, outcome: RevisionOutcome, now: Timestamp) {
        self.history.conclude(outcome, now);
        if outcome == RevisionOutcome::Succeeded && self.way_back.is_none() {
            (self.inventory.provenances_mut()).for_each(|(_, it)| it.end_trial());
        }
    }

    /// Marks the Helm releases that these charts have adopted in an update as due to go back to Helm.
    pub fn undo_adoptions(&mut self, is_reverted: impl Fn(&str) -> bool) {
        for adoption in &mut self.trial_adoptions {
            adoption.is_undone |= adoption.charts.iter().any(|it| is_reverted(it));
            if adoption.is_undone {
                (self.delete_hooks).retain(|chart, _| !adoption.charts.contains(chart));
            }
        }
    }

    /// Removes the revisions that no chart has, and that the cluster cannot go back to.
    pub fn drop_unused_revisions(&mut self) {
        let needed = self.needed_revisions();
        self.history.retain(|name| needed.contains(name));
    }

    /// The revisions that a chart has, or that the cluster may go back to.
    fn needed_revisions(&self) -> BTreeSet<String> {
        let late = self
            .evidence
            .iter()
            .flat_map(|it| &it.late_charts)
            .flatten();
        let charts = self.charts.iter().chain(late);
        let installed = charts.filter_map(|(_, it)| Some(&it.installed.as_ref()?.revision));
        let way_back = self.way_back.as_ref().map(|it| &it.revision);
        installed.chain(way_back).cloned().collect()
    }

    /// Whether the object belongs to a test that is under way, or whose logs someone may want.
    pub fn is_test(&self, id: &ObjectId) -> bool {
        self.revert.is_none() && self.evidence.as_ref().is_some_and(|it| it.is_test(id))
    }

    /// Notes the objects of a chart's render. What it no longer renders stays in the inventory, to be pruned.
    pub fn rendered(&mut self, chart: &str, objects: BTreeSet<ObjectId>) -> &mut ChartState {
        let (run, operation) = (self.progress.as_ref())
            .map_or((0, Operation::Install), |progress| {
                (progress.run, progress.operation)
            });
        let known = self.charts.entry(chart.into()).or_default();
        if known.run != run || known.objects.is_empty() {
            // An upgrade may rename every object, or take them over from another chart.
            let mut ids = known.objects.iter().chain(&objects);
            let is_there = ids.any(|id| self.inventory.contains(id));
            known.is_new = (operation == Operation::Install || !is_there) && !known.is_from_helm();
            known.is_installing = known.is_new;
            known.run = run;
            known.hooks.clear();
            known.is_adopted = false;
        }
        self.pruned.retain(|it| !objects.contains(&it.entry.id));
        (known.hooks).retain(|hook| objects.contains(&hook.id) && !hook.phase.is_delete());
        known.objects = objects;
        known.adopting.clear();
        known
    }

    /// The listed objects that none of the `wanted` charts rendered, and that are no copies which stay.
    pub fn stale(&self, wanted: &[&str]) -> Vec<Entry> {
        let is_wanted = |id: &ObjectId| {
            self.is_test(id)
                || self.is_needed_for_now(wanted, id)
                || self.staying_copies().any(|it| it.is(id))
                || (self.is_rendered_by(wanted, id) && !self.abandoned_hooks.contains(id))
        };
        let observed = BTreeMap::new();
        let changes = ChangeSet::new([], &self.inventory, &observed, OnDrift::Repair, is_wanted);
        (changes
            .pruned()
            .filter_map(|id| self.inventory.get(id))
            .cloned())
        .collect()
    }

    /// Whether the object is a delete hook of a removal that is under way.
    pub fn is_delete_hook(&self, id: &ObjectId) -> bool {
        let mut hooks = self.charts.values().flat_map(ChartState::delete_hooks);
        hooks.any(|it| it.id == *id)
    }

    /// Whether no chart needs to render the object for it to stay: it belongs to a removal that is
    /// under way, to a held pod template, or to a release that goes back to Helm.
    fn is_needed_for_now(&self, wanted: &[&str], id: &ObjectId) -> bool {
        let is_left_over = |known: &ChartState| {
            known.helm_leftovers.contains(id) && self.inherited.holds_pods_of(&known.objects)
        };
        // A delete hook may need the credentials that go with its chart.
        let is_removing = || {
            self.delete_hooks.values().any(|it| it.is_released)
                || (self.charts.values()).any(|it| it.delete_hooks().next().is_some())
        };
        self.is_delete_hook(id)
            || (self.has_copy(id) && is_removing())
            || (wanted.iter().filter_map(|it| self.charts.get(*it))).any(is_left_over)
            || (self.trial_adoptions.iter()).any(|it| it.is_undone && it.object(id).is_some())
    }

    /// Whether one of the charts had the object in its last render.
    pub(super) fn is_rendered_by(&self, charts: &[&str], id: &ObjectId) -> bool {
        let mut known = charts.iter().filter_map(|chart| self.charts.get(*chart));
        known.any(|chart| chart.objects.contains(id))
    }

    /// A chart's listed objects.
    pub fn entries_of(&self, chart: &str) -> Vec<Entry> {
        let ids = self
            .charts
            .get(chart)
            .into_iter()
            .flat_map(|known| &known.objects);
        ids.filter_map(|id| self.inventory.get(id))
            .cloned()
            .collect()
    }

    /// Marks charts as uninstalled. Their generated values stay, since a surviving volume may need
    /// them, and so do the delete hooks that are under way.
    pub fn uninstall(&mut self, is_gone: impl Fn(&str) -> bool) {
        self.charts.retain(|chart, known| {
            if is_gone(chart) {
                let mut generated = std::mem::take(&mut known.generated);
                generated.helm_upgrades = None;
                *known = ChartState {
                    generated,
                    hooks: known.delete_hooks().cloned().collect(),
                    ..ChartState::default()
                };
            }
            *known != ChartState::default()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_chart_inherits_only_from_one_that_the_release_dropped() {
        let stored = r#"{"version": "1", "charts": {"all/charts/db": 0}, "entries": {}}"#;
        let ledger: Generated = serde_json::from_str(stored).unwrap();
        let mut state = State::new("uid");
        state
            .rendered("all", [ObjectId::default()].into())
            .generated = ledger.clone();
        let shipped = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
        assert_eq!(state.generated("all", &shipped(&["all"])), ledger);
        assert_eq!(state.generated("cni", &shipped(&["cni"])), ledger);
        assert_eq!(
            state.generated("cni", &shipped(&["all", "cni"])),
            Generated::default()
        );

        state.uninstall(|_| true);
        assert_eq!(
            state.generated("cni", &shipped(&["cni"])),
            Generated::default()
        );
        assert_eq!(state.generated("all", &shipped(&["all"])), ledger);
    }
}
