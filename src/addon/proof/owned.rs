//! The workloads that an operator has made for the charts' custom resources.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use serde_json::Value as Json;

use crate::addon::apply::writer::Writer;
use crate::addon::workload::unless_refused;
use crate::cluster::{self, Kind, ObjectId, Verdict, split_api_version};
use crate::problem::Problem;

/// The ones that are unhealthy, with their generations.
pub async fn ailing(writer: &mut Writer<'_>) -> Result<Vec<(ObjectId, i64)>, Problem> {
    let all = read(writer).await?.into_iter();
    let ailing = all.filter(|(id, live)| cluster::ailment(id, live).is_some());
    Ok(ailing.map(|(id, live)| (id, generation(&live))).collect())
}

/// Adds their health to the observations. Returns those that count, as they are now.
///
/// One that was unhealthy before the update does not count until it recovers or changes.
pub async fn judge(writer: &mut Writer<'_>) -> Result<BTreeMap<ObjectId, Json>, Problem> {
    if writer.store.state.evidence.is_none() {
        return Ok(BTreeMap::new());
    }
    let mut owned = read(writer).await?;
    let state = &mut writer.store.state;
    if let Some(evidence) = &mut state.evidence {
        let is_as_before = |live: &Json, id: &ObjectId, before: i64| {
            // A revert cannot do better than to bring back what was broken.
            state.revert.is_some()
                || (generation(live) == before && cluster::ailment(id, live).is_some())
        };
        owned.retain(|id, live| {
            let mut ailing = evidence.ailing_before.iter();
            !ailing.any(|(known, before)| known == id && is_as_before(live, id, *before))
        });
    }
    let ailments =
        (owned.iter()).filter_map(|(id, live)| Some((id.clone(), cluster::ailment(id, live)?)));
    writer.observations.of_others.extend(ailments);
    Ok(owned)
}

fn generation(live: &Json) -> i64 {
    live["metadata"]["generation"].as_i64().unwrap_or_default()
}

async fn read(writer: &mut Writer<'_>) -> Result<BTreeMap<ObjectId, Json>, Problem> {
    let (inventory, policy) = (&writer.store.state.inventory, writer.observations.policy);
    let is_ours =
        |id: &ObjectId| id.is_custom_resource() && inventory.contains(id) && !policy.ignores(id);
    let mut owned = BTreeMap::new();
    if !inventory.entries().any(|it| is_ours(&it.id)) {
        return Ok(owned);
    }
    for kind in [
        Kind::of::<Deployment>(),
        Kind::of::<DaemonSet>(),
        Kind::of::<StatefulSet>(),
    ] {
        let id_of = |namespace, name| ObjectId {
            group: kind.group.clone(),
            kind: kind.name.clone(),
            namespace,
            name,
        };
        let if_owned = |metadata: ObjectMeta| {
            let id = id_of(metadata.namespace, metadata.name?);
            let mut owners = metadata
                .owner_references?
                .into_iter()
                .map(|it| owner_of(&id, it));
            let is_owned = owners.any(|it| is_ours(&it) || is_ours(&it.cluster_scoped()));
            let is_leaving = metadata.deletion_timestamp.is_some();
            (is_owned && !is_leaving && !inventory.contains(&id) && !policy.ignores(&id))
                .then_some(id)
        };
        let connection = &writer.workload.connection;
        let read = async {
            for id in connection
                .list_metadata(&kind.collection(None), if_owned)
                .await?
            {
                owned.extend(
                    connection
                        .get(&id.path(&kind))
                        .await?
                        .map(|live| (id, live)),
                );
            }
            Ok(())
        };
        if let Err(refusal) = unless_refused(read.await)? {
            let unread = Verdict::Progressing.because(format!("cannot be read: {refusal}"));
            (writer.observations.of_others).insert(id_of(None, "list".into()), unread);
        }
    }
    Ok(owned)
}

fn owner_of(owned: &ObjectId, owner: OwnerReference) -> ObjectId {
    ObjectId {
        group: split_api_version(&owner.api_version).0.into(),
        kind: owner.kind,
        namespace: owned.namespace.clone(),
        name: owner.name,
    }
}
