//! Which workloads an update's changes can affect, and which of them only a new pod would show.

mod references;
mod system;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value as Json;

use self::references::configuration_of;
pub use self::system::{system_users, system_workloads, workload_kinds};
use super::apply::writer::Writer;
use super::goal::NewPods;
use crate::cluster::{self, ObjectId};
use crate::problem::Problem;
use crate::text::enumerate;

#[derive(Default)]
pub struct Scope {
    /// Whether anything that runs has changed.
    pub runs: bool,
    /// The live workloads whose pods have to be stable.
    pub workloads: BTreeMap<ObjectId, Json>,
    /// Of those, the ones that keep their pods although these objects have changed.
    pub stale: BTreeMap<ObjectId, Vec<ObjectId>>,
}

impl Scope {
    /// `others` are the workloads that count although no chart renders them. A soak watches every workload.
    pub async fn read(
        charts: &[&str],
        others: BTreeMap<ObjectId, Json>,
        is_soak: bool,
        writer: &Writer<'_>,
    ) -> Result<Self, Problem> {
        let (state, policy) = (&writer.store.state, writer.observations.policy);
        let Some(evidence) = &state.evidence else {
            return Ok(Self::default());
        };
        let changed: BTreeSet<_> = evidence.open_changes().map(|it| &it.id).collect();
        let watches_all = is_soak || evidence.covers_all_now();
        if changed.is_empty() && !watches_all {
            return Ok(Self::default());
        }
        // Nobody can tell which pods a Role or a Service is for, but most are in its own chart.
        let is_ambient = |id: &ObjectId| !id.is_configuration() && id.pod_template().is_none();
        let with_ambient = charts.iter().copied().filter(|chart| {
            (changed.iter()).any(|id| is_ambient(id) && state.is_rendered_by(&[chart], id))
        });
        let with_ambient: Vec<_> = with_ambient.collect();

        let mut scope = Self {
            runs: changed
                .iter()
                .any(|it| it.is_custom_resource() || it.can_finish()),
            ..Self::default()
        };
        for entry in state.inventory.entries() {
            let id = &entry.id;
            if id.keeps_pods_running()
                && !entry.is_hook
                && !policy.ignores(id)
                && state.is_rendered_by(charts, id)
                && let Some(live) = writer.workload.must_read(entry).await?
            {
                let is_affected = watches_all || state.is_rendered_by(&with_ambient, id);
                scope.take(id.clone(), live, &changed, is_affected);
            }
        }
        // A new version of an operator may change them, whether or not their resource has changed.
        let has_operator_changed = scope.runs;
        for (id, live) in others {
            scope.take(id, live, &changed, has_operator_changed || watches_all);
        }
        Ok(scope)
    }

    fn take(&mut self, id: ObjectId, live: Json, changed: &BTreeSet<&ObjectId>, is_affected: bool) {
        let unread = unread_changes(&id, &live, |it| changed.contains(it));
        if is_affected || changed.contains(&id) || !unread.is_empty() {
            self.runs = true;
            self.stale
                .extend((!unread.is_empty()).then(|| (id.clone(), unread)));
            self.workloads.insert(id, live);
        }
    }

    /// The changes that no pod will prove, because none may be evicted.
    pub fn unproven(&self, new_pods: NewPods) -> Vec<String> {
        let stale = self.stale.iter().filter(|_| new_pods == NewPods::Forbidden);
        stale
            .map(|(id, unread)| describe_unproven(id, unread))
            .collect()
    }
}

/// The changed objects that the workload's running pods need not have read: its ConfigMaps and
/// Secrets, and its own template if its controller replaces no pod.
pub fn unread_changes(
    id: &ObjectId,
    workload: &Json,
    is_changed: impl Fn(&ObjectId) -> bool,
) -> Vec<ObjectId> {
    let keeps_pods = cluster::is_on_delete(workload) || id.kind == "ReplicaSet";
    let own = keeps_pods.then(|| id.clone());
    let all = configuration_of(id, workload).into_iter().chain(own);
    all.filter(is_changed).collect()
}

pub fn describe_unproven(workload: &ObjectId, unread: &[ObjectId]) -> String {
    format!(
        "the change of {} is unproven: spec.replacePods is false, and {workload} may keep its pods",
        enumerate(unread, ", ")
    )
}

/// When the last of these changed objects was written, by the API server's clock. It fails if one
/// cannot be read, since that one may be the last.
pub async fn last_written(
    changed: &[ObjectId],
    writer: &mut Writer<'_>,
) -> Result<Option<Timestamp>, Problem> {
    let (state, mut last) = (&mut writer.store.state, None);
    for id in changed {
        let change = state.evidence.as_mut().and_then(|it| it.change_mut(id));
        let Some((change, entry)) = change.zip(state.inventory.get(id)) else {
            continue;
        };
        // It is kept, since a repair of drift moves the object's own time.
        if change.written.is_none() {
            let live = writer.workload.must_read(entry).await?;
            change.written = live.as_ref().and_then(cluster::last_written);
        }
        last = last.max(change.written);
    }
    Ok(last)
}
