//! The workloads that no chart renders, and that an update can break: those that an operator has made
//! for the charts' custom resources, and those of the cluster itself whose configuration a chart writes.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use serde_json::Value as Json;

use crate::addon::apply::writer::Writer;
use crate::addon::goal::NewPods;
use crate::addon::observe::drift_policy::DriftPolicy;
use crate::addon::scope::{system_users, system_workloads, unread_changes, workload_kinds};
use crate::addon::state::evidence::Ailing;
use crate::addon::workload::unless_refused;
use crate::addon::{State, Workload};
use crate::cluster::{self, ObjectId, Readiness, split_api_version};
use crate::problem::Problem;

type Workloads = BTreeMap<ObjectId, Json>;

/// The ones that this update finds unhealthy.
pub async fn ailing(update: Timestamp, writer: &Writer<'_>) -> Result<Vec<Ailing>, Problem> {
    let (state, policy) = (&writer.store.state, writer.observations.policy);
    let is_ailing = |id: &ObjectId, live: &Json| cluster::ailment(id, live).is_some();
    // Which of the cluster's own workloads the update will touch is not known yet.
    let (system, owned) = tokio::join!(
        system_workloads(is_ailing, &writer.workload.connection),
        read(&[], state, policy, &writer.workload),
    );
    let all = unless_refused(system)?
        .into_iter()
        .chain(unless_refused(owned)?);
    let ailing = all.flatten().filter(|(id, live)| is_ailing(id, live));
    let found = ailing.map(|(id, live)| Ailing {
        generation: generation(&live),
        readiness: Readiness::of(&id, &live),
        id,
        update,
    });
    Ok(found.collect())
}

/// Notes the health of those that count, and returns them as they are now.
///
/// One that was unhealthy before the update does not count until it recovers or changes. On the
/// first cluster, a change of its configuration counts too, or nothing would ever prove that.
/// After a failed update, it has to get back the ready pods that it had.
pub async fn judge(new_pods: NewPods, writer: &mut Writer<'_>) -> Result<Workloads, Problem> {
    let (state, observations) = (&mut writer.store.state, &mut writer.observations);
    let Some(evidence) = &state.evidence else {
        return Ok(Workloads::new());
    };
    let changed = evidence.changes.iter().filter(|it| it.has_mattered());
    let changed: Vec<_> = changed.map(|it| &it.id).collect();
    let all = unless_refused(read(&changed, state, observations.policy, &writer.workload).await)?;
    let mut all = all.unwrap_or_else(|refusal| {
        observations.note_unlisted("Workload", &refusal);
        Workloads::new()
    });
    if let Some(evidence) = &mut state.evidence {
        let is_reverting = state.revert.is_some();
        let is_well = |id: &ObjectId| {
            all.get(id)
                .is_some_and(|it| cluster::ailment(id, it).is_none())
        };
        (evidence.baseline.ailing).retain(|it| is_reverting || !is_well(&it.id));
        let is_to_prove = |id: &ObjectId| new_pods != NewPods::NotNeeded && evidence.is_open(id);
        all.retain(|id, live| {
            let Some(before) = evidence.baseline.find(id) else {
                return true;
            };
            let is_worse = Readiness::of(id, live).is_worse_than(before.readiness);
            // A revert cannot do better than to bring back what was broken.
            if is_reverting {
                return is_worse;
            }
            let is_inherited = before.update != evidence.update;
            (is_inherited && is_worse)
                || generation(live) != before.generation
                || !unread_changes(id, live, is_to_prove).is_empty()
        });
    }
    observations.judge_read(&all);
    Ok(all)
}

fn generation(live: &Json) -> i64 {
    live["metadata"]["generation"].as_i64().unwrap_or_default()
}

/// Of the cluster's own workloads, it reads those that use one of the `written` objects.
async fn read(
    written: &[&ObjectId],
    State { inventory, .. }: &State,
    policy: DriftPolicy<'_>,
    Workload { connection, .. }: &Workload,
) -> Result<Workloads, cluster::Error> {
    let counts = |id: &ObjectId| !inventory.contains(id) && !policy.ignores(id);
    let mut all = system_users(written, connection).await?;
    all.retain(|id, _| counts(id));
    let is_ours =
        |id: &ObjectId| id.is_custom_resource() && inventory.contains(id) && !policy.ignores(id);
    if !inventory.entries().any(|it| is_ours(&it.id)) {
        return Ok(all);
    }
    for kind in workload_kinds() {
        let if_owned = |metadata: ObjectMeta| {
            let id = ObjectId {
                group: kind.group.clone(),
                kind: kind.name.clone(),
                namespace: metadata.namespace,
                name: metadata.name?,
            };
            let mut owners = (metadata.owner_references?.into_iter()).map(|it| owner_of(&id, it));
            let is_owned = owners.any(|it| is_ours(&it) || is_ours(&it.cluster_scoped()));
            (is_owned && metadata.deletion_timestamp.is_none() && counts(&id)).then_some(id)
        };
        for id in (connection.list_metadata(&kind.collection(None), if_owned)).await? {
            let live = connection.get(&id.path(&kind)).await?;
            all.extend(live.map(|it| (id, it)));
        }
    }
    Ok(all)
}

fn owner_of(owned: &ObjectId, owner: OwnerReference) -> ObjectId {
    ObjectId {
        group: split_api_version(&owner.api_version).0.into(),
        kind: owner.kind,
        namespace: owned.namespace.clone(),
        name: owner.name,
    }
}
