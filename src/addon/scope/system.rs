//! The workloads that come with a cluster, such as `coredns`. A chart may write their configuration.
//!
//! Only `kube-system` is searched, so that no tenant's pod is ever evicted or waited for.

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::{DaemonSet, Deployment, StatefulSet};
use serde_json::Value as Json;

use super::references::configuration_of;
use crate::capi;
use crate::cluster::{self, Connection, Kind, ObjectId};

const NAMESPACE: &str = "kube-system";

/// The kinds of workload that are looked for among those that no chart renders.
pub fn workload_kinds() -> [Kind; 3] {
    [
        Kind::of::<Deployment>(),
        Kind::of::<DaemonSet>(),
        Kind::of::<StatefulSet>(),
    ]
}

/// The live workloads of `kube-system` whose pods use one of these objects.
pub async fn system_users(
    objects: &[&ObjectId],
    connection: &Connection,
) -> Result<BTreeMap<ObjectId, Json>, cluster::Error> {
    let is_of_use =
        |it: &&ObjectId| it.is_configuration() && it.namespace.as_deref() == Some(NAMESPACE);
    if !objects.iter().any(is_of_use) {
        return Ok(BTreeMap::new());
    }
    let is_user = |id: &ObjectId, live: &Json| {
        (configuration_of(id, live).iter()).any(|it| objects.contains(&it))
    };
    system_workloads(is_user, connection).await
}

/// The live workloads of `kube-system` that `keep` selects.
pub async fn system_workloads(
    keep: impl Fn(&ObjectId, &Json) -> bool,
    connection: &Connection,
) -> Result<BTreeMap<ObjectId, Json>, cluster::Error> {
    let mut all = BTreeMap::new();
    for kind in workload_kinds() {
        let if_kept = |live: Json| {
            let id = ObjectId {
                group: kind.group.clone(),
                kind: kind.name.clone(),
                namespace: Some(NAMESPACE.into()),
                name: capi::key_of(&live).name,
            };
            keep(&id, &live).then_some((id, live))
        };
        let path = kind.collection(Some(NAMESPACE));
        all.extend(connection.list(&path, if_kept).await?);
    }
    Ok(all)
}
