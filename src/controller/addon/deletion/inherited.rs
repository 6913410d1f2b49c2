//! The `cleanupOnDelete` that a release's Clusters inherit.
//!
//! A suspended or paused stack does not update its releases, so the stack itself counts while it exists.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::{Resource, ResourceExt};

use crate::api::{CleanupOnDelete, ClusterStack, ClusterStackRelease};
use crate::cluster::Path;
use crate::controller::operator::Operator;
use crate::controller::release::{owners_of_original, read_release_or_copy};
use crate::key::Key;
use crate::management::{Context, Management};
use crate::problem::Problem;

/// From fresh reads. None if the release does not exist.
pub async fn read(management: &Management, key: &Key) -> Result<Option<CleanupOnDelete>, Problem> {
    match read_release_or_copy(management, key).await? {
        Some(release) => read_for(management, &release).await.map(Some),
        None => Ok(None),
    }
}

/// From a fresh read of the release's stack.
pub async fn read_for(
    management: &Management,
    release: &ClusterStackRelease,
) -> Result<CleanupOnDelete, Problem> {
    let Some((key, uid)) = controller_of(release) else {
        return Ok(choose(release, None));
    };
    let path = Path::of::<ClusterStack>(&key.namespace, &key.name);
    let stack = management.get::<ClusterStack>(&path).await;
    let stack = stack.context(format!("reading ClusterStack {}", key.name))?;
    let stack = stack.filter(|it| it.metadata.uid.as_ref() == Some(&uid));
    Ok(choose(release, stack.as_ref()))
}

/// From the release's stack as the watch has last seen it.
pub fn cached_for(operator: &Operator, release: &ClusterStackRelease) -> CleanupOnDelete {
    let stack: Option<Arc<ClusterStack>> = controller_of(release).and_then(|(key, uid)| {
        (operator.stacks.get(&key)).filter(|it| it.metadata.uid.as_ref() == Some(&uid))
    });
    choose(release, stack.as_deref())
}

fn choose(release: &ClusterStackRelease, stack: Option<&ClusterStack>) -> CleanupOnDelete {
    let setting = stack.map_or(&release.spec.cleanup_on_delete, |it| {
        &it.spec.cleanup_on_delete
    });
    setting.clone().unwrap_or_default()
}

/// The key and the UID of the stack that controls the release.
fn controller_of(release: &ClusterStackRelease) -> Option<(Key, String)> {
    let owners = owners_of_original(release).unwrap_or_else(|| release.owner_references().to_vec());
    let controls =
        |it: &OwnerReference| it.controller == Some(true) && it.kind == ClusterStack::kind(&());
    let owner = owners.into_iter().find(controls)?;
    Some((Key::new(release.namespace()?, owner.name), owner.uid))
}
