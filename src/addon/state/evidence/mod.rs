//! What an update has changed in a cluster, and what it has done to prove that. It is part of the
//! state, so that a restart of the operator neither forgets a change nor evicts a second pod.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::chart::{ChartState, HookOutcome};
use crate::cluster::{Node, ObjectId, Readiness};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Evidence {
    /// When the update was issued.
    pub update: Timestamp,
    /// Whether all workloads count as changed, because an earlier update has left changes that are not listed here.
    pub covers_all: bool,
    /// The same once the machines have arrived, because the pods then run on new Nodes or a new Kubernetes version.
    pub covers_all_late: bool,
    /// The Machines from this time on are of the update's making. None if it does not move the Cluster.
    pub machines_since: Option<Timestamp>,
    pub changes: Changes,
    pub baseline: Baseline,
    /// The one from before an earlier update failed. It takes over once the machines have arrived,
    /// since they or a late chart may be the cure.
    pub before_damage: Option<Baseline>,
    pub evictions: Vec<Eviction>,
    pub tests: TestRun,
    /// Present once the machines have arrived: the charts that have waited for them, as they were until then.
    pub late_charts: Option<BTreeMap<String, ChartState>>,
    /// How many of the stages' tasks were done by then.
    pub done_at_gate: usize,
    /// The late charts that a revert has yet to write again, and the objects that it has yet to delete.
    pub to_restore: BTreeSet<String>,
    pub to_delete: BTreeSet<ObjectId>,
}

/// What was broken before the first write, and so is not the release's fault.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    pub nodes: KnownNodes,
    /// The unhealthy workloads of `kube-system` and of the charts' custom resources.
    pub ailing: Vec<Ailing>,
}

/// A workload that was unhealthy, as an update found it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ailing {
    pub id: ObjectId,
    pub generation: i64,
    #[serde(default)]
    pub readiness: Readiness,
    /// When that update was issued. A later one may inherit this record.
    #[serde(default)]
    pub update: Timestamp,
}

/// By object. They are stored as a list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Change>", into = "Vec<Change>")]
pub struct Changes(BTreeMap<ObjectId, Change>);

/// An object that was written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub id: ObjectId,
    /// Its substance before the first write. None if it did not exist, or if any substance needs proof.
    pub before: Option<String>,
    /// The same after the last write. None until that is known to have succeeded.
    pub after: Option<String>,
    /// When that write was, once someone has needed to know.
    pub written: Option<Timestamp>,
    /// Whether it came after the machines.
    pub is_late: bool,
    /// Whether no chart had written the object before.
    pub is_new: bool,
    /// Whether it had another substance than `before` until the last write.
    pub has_differed: bool,
}

/// Tells the Nodes that were seen to be ready, without a list of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct KnownNodes {
    /// When the youngest Node that was seen has joined.
    youngest: Option<Timestamp>,
    never_ready: BTreeSet<String>,
}

/// A pod that was chosen to make room for a new one. It is stored before the pod is evicted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Eviction {
    pub workload: ObjectId,
    /// When the change was written that the new pod is to prove.
    pub written: Timestamp,
    /// When that change was first written over. Only the pods between the two times have started with it.
    pub undone: Option<Timestamp>,
    pub pod: String,
    pub uid: String,
    /// Whether a new pod was seen ready. That pod may go again, as when its workload is scaled down.
    pub is_proven: bool,
    /// Since when the workload has been healthy without that pod, and without a new one.
    pub gone_since: Option<Timestamp>,
}

/// One run of the charts' test hooks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TestRun {
    pub attempt: String,
    /// The charts whose tests have passed.
    pub passed: BTreeSet<String>,
    /// The hooks of the next chart that have been started.
    pub hooks: Vec<TestHook>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TestHook {
    pub id: ObjectId,
    pub started: Timestamp,
    /// A resource version at which its object existed.
    pub resource_version: Option<String>,
    pub outcome: HookOutcome,
}

impl From<Vec<Change>> for Changes {
    fn from(list: Vec<Change>) -> Self {
        Self(list.into_iter().map(|it| (it.id.clone(), it)).collect())
    }
}

impl From<Changes> for Vec<Change> {
    fn from(changes: Changes) -> Self {
        changes.0.into_values().collect()
    }
}

impl Changes {
    pub fn iter(&self) -> impl Iterator<Item = &Change> {
        self.0.values()
    }

    pub fn get(&self, id: &ObjectId) -> Option<&Change> {
        self.0.get(id)
    }
}

impl Change {
    /// Whether pods could notice it.
    pub fn matters(&self) -> bool {
        self.after.is_none() || self.after != self.before
    }

    /// Whether pods could have noticed it, even if it has been undone.
    pub fn has_mattered(&self) -> bool {
        self.has_differed || self.matters()
    }
}

impl Evidence {
    /// Takes over from an update that has failed after its trial. What the trial has proven stays
    /// proven, and what was broken later has to be well once this update's machines have arrived.
    pub fn inherit_damage(&mut self, failed: &Self) {
        self.inherit(failed, |it| it.is_late);
        let oldest = failed.before_damage.as_ref().unwrap_or(&failed.baseline);
        self.before_damage = Some(oldest.clone());
        // The others were for what the cluster still has.
        let undone = failed.evictions.iter().filter(|it| it.undone.is_some());
        self.evictions = undone.cloned().collect();
    }

    /// The same where a later trial has been reverted since, which may be long ago. What was well when
    /// that trial began is no part of the damage.
    pub fn inherit_old_damage(&mut self, reverted: &Self) {
        self.inherit_damage(reverted);
        self.machines_since = None;
        if let Some(before) = &mut self.before_damage {
            before.excuse_news(&reverted.baseline, &self.baseline);
        }
    }

    /// Takes over from a trial whose revert is unfinished. No machine had a part in that damage, so
    /// none is replaced until it is mended. Pods may still run with what the trial wrote.
    pub fn inherit_revert(&mut self, reverted: &Self) {
        self.inherit(reverted, |_| true);
        self.baseline.clone_from(&reverted.baseline);
        self.before_damage.clone_from(&reverted.before_damage);
        self.evictions.clone_from(&reverted.evictions);
    }

    fn inherit(&mut self, earlier: &Self, is_unproven: impl Fn(&Change) -> bool) {
        let carried = |change: &Change| Change {
            // Pods have run with it, so even a return to the content before it needs proof.
            before: (change.after.clone()).filter(|_| !(change.matters() && is_unproven(change))),
            is_new: false,
            has_differed: true,
            ..change.clone()
        };
        let changes = earlier.changes.iter().filter(|it| it.has_mattered());
        self.changes = changes.map(carried).collect::<Vec<_>>().into();
        self.machines_since = earlier.machines_since;
        self.covers_all_late = earlier.covers_all_late;
    }

    /// Notes that the machines have arrived, with the late charts and the count of finished tasks as they are now.
    pub fn arrive(&mut self, late_charts: BTreeMap<String, ChartState>, done: usize) {
        (self.late_charts, self.done_at_gate) = (Some(late_charts), done);
        // The trial can no longer be undone, so the pods that have started since are not to be replaced.
        self.evictions.retain(|it| it.undone.is_some());
        if let Some(mut baseline) = self.before_damage.take() {
            baseline.forget_recovered(&self.baseline);
            self.baseline = baseline;
        }
    }

    pub fn is_late(&self) -> bool {
        self.late_charts.is_some()
    }

    /// Whether every workload has to be proven now, and not only those that a change affects.
    pub fn covers_all_now(&self) -> bool {
        if self.is_late() {
            self.covers_all_late
        } else {
            self.covers_all
        }
    }

    /// Takes in the cluster's Nodes, and returns those that have stopped being ready.
    pub fn note_nodes<'a>(&mut self, nodes: &'a [Node]) -> Vec<&'a Node> {
        let is_new = |node: &Node| self.machines_since.is_some_and(|it| node.created >= it);
        self.covers_all_late |= self.is_late() && nodes.iter().any(is_new);
        self.baseline.nodes.note(nodes)
    }

    /// Whether a pod of this workload, which has been unready since then, was broken before the update.
    pub fn was_broken_before(&self, workload: &ObjectId, since: Timestamp) -> bool {
        // Kubernetes gives whole seconds, so a pod of the update's own second may have come after it.
        (self.baseline.find(workload))
            .is_some_and(|it| it.update.duration_since(since) >= SignedDuration::from_secs(1))
    }

    /// The changes that are still to be proven. Those of the trial are proven once the machines have arrived.
    pub fn open_changes(&self) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(|it| self.is_to_prove(it))
    }

    /// Whether the object has such a change.
    pub fn is_open(&self, id: &ObjectId) -> bool {
        self.changes.get(id).is_some_and(|it| self.is_to_prove(it))
    }

    /// Whether pods could have noticed a change of the object.
    pub fn has_mattered(&self, id: &ObjectId) -> bool {
        self.changes.get(id).is_some_and(Change::has_mattered)
    }

    fn is_to_prove(&self, change: &Change) -> bool {
        change.matters() && change.is_late == self.is_late()
    }

    pub fn change_mut(&mut self, id: &ObjectId) -> Option<&mut Change> {
        self.changes.0.get_mut(id)
    }

    /// Notes that the object, whose substance is `live`, is about to be written.
    pub fn announce(&mut self, id: &ObjectId, live: Option<String>, is_new: bool) {
        let is_late = self.is_late();
        let earlier = self.changes.0.remove(id);
        let change = match earlier.filter(|it| it.is_late == is_late) {
            Some(earlier) => Change {
                has_differed: earlier.has_differed || earlier.before != live,
                is_new: earlier.is_new || is_new,
                before: if earlier.matters() {
                    earlier.before
                } else {
                    live
                },
                after: None,
                written: None,
                ..earlier
            },
            None => Change {
                id: id.clone(),
                before: live,
                after: None,
                written: None,
                is_late,
                is_new,
                has_differed: false,
            },
        };
        self.changes.0.insert(id.clone(), change);
    }

    /// Notes when the workload's configuration was last written. Returns the times in which its pods
    /// have started with what a trial had written before that.
    pub fn undone_trials(
        &mut self,
        workload: &ObjectId,
        rewritten: Timestamp,
    ) -> Vec<Range<Timestamp>> {
        let undone = (self.evictions.iter_mut())
            .filter(|it| it.workload == *workload && it.written < rewritten);
        undone
            .map(|it| it.written..*it.undone.get_or_insert(rewritten))
            .collect()
    }

    /// Whether the object belongs to a test that is under way, or has failed.
    pub fn is_test(&self, id: &ObjectId) -> bool {
        self.tests.hooks.iter().any(|it| it.id == *id)
    }
}

impl Eviction {
    pub fn new(workload: &ObjectId, written: Timestamp, (pod, uid): (&str, &str)) -> Self {
        Self {
            workload: workload.clone(),
            written,
            undone: None,
            pod: pod.into(),
            uid: uid.into(),
            is_proven: false,
            gone_since: None,
        }
    }

    /// Whether it makes room for a pod that proves what was written for this workload at this time.
    pub fn is_for(&self, workload: &ObjectId, written: Timestamp) -> bool {
        self.workload == *workload && self.written == written
    }
}

impl Baseline {
    /// Drops what a later one no longer excuses.
    fn forget_recovered(&mut self, now: &Self) {
        self.ailing.retain(|it| now.find(&it.id).is_some());
        (self.nodes.never_ready).retain(|name| now.nodes.never_ready.contains(name));
    }

    pub fn find(&self, workload: &ObjectId) -> Option<&Ailing> {
        self.ailing.iter().find(|it| it.id == *workload)
    }

    /// Adds what has broken between two later ones.
    fn excuse_news(&mut self, then: &Self, now: &Self) {
        // What had recovered in between is judged by how it is now.
        self.ailing.retain(|it| then.find(&it.id).is_some());
        let broken = now.ailing.iter().filter(|it| then.find(&it.id).is_none());
        self.ailing.extend(broken.cloned());
        let lost = (now.nodes.never_ready).difference(&then.nodes.never_ready);
        self.nodes.never_ready.extend(lost.cloned());
    }
}

impl KnownNodes {
    fn note<'a>(&mut self, nodes: &'a [Node]) -> Vec<&'a Node> {
        let unready = nodes.iter().filter(|it| it.unready.is_some());
        let (lost, never_ready): (Vec<_>, Vec<_>) = unready.partition(|node| {
            Some(node.created) <= self.youngest && !self.never_ready.contains(&node.name)
        });
        self.never_ready = never_ready.iter().map(|it| it.name.clone()).collect();
        self.youngest = (self.youngest).max(nodes.iter().map(|it| it.created).max());
        lost.into_iter().filter(|it| !it.is_leaving).collect()
    }
}

#[cfg(test)]
mod tests;
