//! Refusing the write of a Cluster that its wave has not cleared.

use std::sync::Arc;

use kube::Resource;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::addon::key_for;
use crate::api::{ClusterStackRollout, ClusterWrites};
use crate::capi::{self, ClusterView};
use crate::cluster::Path;
use crate::management::{Context, Management};
use crate::problem::Problem;
use crate::rollout::{self, AddonFacts, Catalog, Namespace, Position};

/// Returns the reason to deny the change of a Cluster, if there is one.
pub async fn validate_wave(
    management: &Management,
    old: &Json,
    new: &Json,
) -> Result<Option<String>, Problem> {
    let (before, after) = (ClusterView::of(old), ClusterView::of(new));
    let home = (before.release.as_ref().map(|it| &*it.namespace))
        .filter(|it| Position::of(&before) != Position::of(&after) && management.watches(it));
    let Some(home) = home else {
        return Ok(None);
    };
    let rollouts = list::<ClusterStackRollout>(management, home).await?;
    if (rollouts.iter()).all(|it| it.spec.cluster_writes != ClusterWrites::External) {
        return Ok(None);
    }
    let key = key_for(&capi::key_of(old));
    let addon = management.read_addon(&key);
    let (stacks, releases, addon) =
        tokio::try_join!(list(management, home), list(management, home), addon)?;
    let namespace = Namespace::new(Arc::new(Catalog::new(&stacks, &releases)), rollouts);
    let facts = addon.as_ref().map(AddonFacts::of).unwrap_or_default();
    Ok(rollout::refuse_write(&namespace, (&before, &after), &facts))
}

async fn list<K: Resource<DynamicType = ()> + DeserializeOwned>(
    management: &Management,
    namespace: &str,
) -> Result<Vec<Arc<K>>, Problem> {
    let (path, read) = (Path::all::<K>(Some(namespace)), |it| {
        serde_json::from_value(it).ok()
    });
    (management.list(&path, read).await).context(format!("listing {}s", K::kind(&())))
}
