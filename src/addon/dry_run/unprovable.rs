//! Notes for a preview: what a trial cannot prove, and which pods it evicts in order to prove more.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;

use crate::addon::Workload;
use crate::addon::goal::NewPods;
use crate::addon::observe::drift_policy::DriftPolicy;
use crate::addon::plan::Plan;
use crate::addon::scope::{describe_unproven, system_users, unread_changes};
use crate::addon::workload::unless_refused;
use crate::cluster::{self, Desired, ObjectId, Target};
use crate::problem::Problem;
use crate::text::enumerate;

/// Collects the workloads and the changes of all charts.
#[derive(Default)]
pub struct Unprovable {
    /// What each workload's running pods would not read again, if it changed.
    sources: BTreeMap<ObjectId, Vec<ObjectId>>,
    changed: BTreeSet<ObjectId>,
    /// The workloads that get new pods anyway.
    renewed: BTreeSet<ObjectId>,
    changed_charts: BTreeSet<String>,
}

impl Unprovable {
    pub fn take_render(&mut self, objects: &[Desired]) {
        for Desired { id, body, .. } in objects {
            if id.keeps_pods_running() || id.is("batch", "CronJob") {
                (self.sources).insert(id.clone(), unread_changes(id, body, |_| true));
            }
        }
    }

    /// Takes in a write that leaves the object as `after`.
    pub fn take_write(&mut self, chart: &str, target: &Target, after: &Json) {
        if self.take_change(target, after) {
            self.changed_charts.insert(chart.into());
        }
    }

    /// The same for an object of no chart. Returns whether pods can notice the write.
    pub fn take_change(&mut self, target: &Target, after: &Json) -> bool {
        let id = &target.object.id;
        let before = target.live.as_ref().map(|it| cluster::substance(id, it));
        if before == Some(cluster::substance(id, after)) {
            return false;
        }
        if before.is_none() || self.sources.get(id).is_some_and(|it| !it.contains(id)) {
            self.renewed.insert(id.clone());
        }
        self.changed.insert(id.clone());
        true
    }

    /// Takes in the cluster's own workloads that use a changed object. It comes after the last write.
    pub async fn take_system(
        &mut self,
        workload: &Workload,
        policy: DriftPolicy<'_>,
    ) -> Result<(), Problem> {
        let changed: Vec<_> = self.changed.iter().collect();
        let users = unless_refused(system_users(&changed, &workload.connection).await)?;
        for (id, live) in users
            .into_iter()
            .flatten()
            .filter(|(id, _)| !policy.ignores(id))
        {
            let sources = unread_changes(&id, &live, |_| true);
            self.sources.entry(id).or_insert(sources);
        }
        Ok(())
    }

    pub fn notes(&self, plan: &Plan, new_pods: NewPods) -> Vec<String> {
        let late: BTreeSet<_> = (plan
            .late_charts()
            .filter(|it| self.changed_charts.contains(*it)))
        .collect();
        let late = late.into_iter().map(late_note);
        let of_workloads = self.sources.iter().filter_map(|(id, sources)| {
            let unread: Vec<_> = (sources
                .iter()
                .filter(|it| self.changed.contains(it))
                .cloned())
            .collect();
            if id.kind == "CronJob" {
                let is_changed = self.changed.contains(id) || !unread.is_empty();
                return is_changed.then(|| {
                    format!("{id} changes, and is unproven since nothing waits for its next run")
                });
            }
            match new_pods {
                _ if unread.is_empty() || self.renewed.contains(id) => None,
                NewPods::NotNeeded => None,
                NewPods::Forbidden => Some(describe_unproven(id, &unread)),
                NewPods::Evict => Some(format!(
                    "the first cluster evicts one pod of {id}, to prove the change of {}",
                    enumerate(unread, ", ")
                )),
            }
        });
        late.chain(of_workloads).collect()
    }
}

/// The note for a chart that changes after the machines have arrived.
pub fn late_note(chart: &str) -> String {
    format!(
        "chart {chart} waits for the machines, so it cannot be proven before the Cluster is written"
    )
}
