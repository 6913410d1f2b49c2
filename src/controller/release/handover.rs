//! Replacing a ClusterStackRelease that is being deleted, although Clusters use it and its stack wants it.
//!
//! Kubernetes cannot take a deletion back, so the release goes and is created again with its pins
//! and inventory. Its class is not touched. In between, a copy under another name holds all of
//! that, so that the operator may be killed at any point.

use kube::api::ObjectMeta;
use kube::{Resource, ResourceExt};
use serde_json::json;

use super::handover_copy::{copy_key, original_of, owners_of_original, read_copy};
use super::inventory::ClassInventory;
use super::provider;
use super::removal::let_go;
use crate::api::{ClusterStack, ClusterStackRelease, annotation, finalizer};
use crate::cluster::Path;
use crate::controller::pause;
use crate::controller::runtime::{Reported, edit};
use crate::key::Key;
use crate::management::{Context, Management};
use crate::problem::Problem;
use crate::reason::Reason;

/// Replaces a release that is being deleted, if that is due. Returns whether it has.
pub async fn replace_if_wanted(
    management: &Management,
    release: &mut ClusterStackRelease,
) -> Result<bool, Problem> {
    let key = Key::of(&release.metadata);
    if !is_claimed(management, release).await? || !management.is_in_use(&key).await? {
        clean_up(management, release).await?;
        return Ok(false);
    }
    // Our finalizer must be the last one, or nothing would signal when the name is free.
    let mut finalizers = release.finalizers().iter();
    if let Some(other) = finalizers.find(|name| *name != finalizer::RELEASE) {
        let message = format!(
            "the release is being deleted, and is created again for its Clusters once the finalizer {other} is gone"
        );
        return Err(Problem::retry(Reason::WaitingForDeletion, message));
    }
    let copy = store_copy(management, release).await?;
    provider::change_owner(management, release, copy.owner_ref(&())).await?;
    let_go(management, release).await?;
    restore(management, &copy).await.map(|()| true)
}

/// Whether an active stack owns the release. A recreated stack has a new UID, which it writes into
/// the releases that it adopts.
async fn is_claimed(
    management: &Management,
    release: &ClusterStackRelease,
) -> Result<bool, Problem> {
    let owners = release.owner_references().iter();
    for owner in owners.filter(|it| it.kind == ClusterStack::kind(&())) {
        let path = Path::of::<ClusterStack>(release.namespace_name(), &owner.name);
        let stack = management.get::<ClusterStack>(&path).await;
        let stack = stack.context(format!("reading ClusterStack {}", owner.name))?;
        if stack.is_some_and(|it| {
            it.metadata.uid.as_ref() == Some(&owner.uid)
                && it.metadata.deletion_timestamp.is_none()
                && !it.spec.suspend
                && pause::by_annotation(&it).is_none()
        }) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The copy has no owner, so that the garbage collector leaves it alone.
async fn store_copy(
    management: &Management,
    release: &mut ClusterStackRelease,
) -> Result<ClusterStackRelease, Problem> {
    let mut record = ClassInventory::of(release)?;
    if record.is_inherited {
        // The inventory may exist only in the status, which is not copied.
        record.store(management, release).await?;
    }
    let key = Key::of(&release.metadata);
    let mut copy = duplicate(release, &copy_key(&key).name);
    let owners = json!(release.owner_references()).to_string();
    copy.annotations_mut().extend([
        (annotation::HANDOVER_OF.into(), key.name.clone()),
        (annotation::HANDOVER_OWNERS.into(), owners),
    ]);
    let Some(mut earlier) = read_copy(management, &key).await? else {
        return create(management, copy).await;
    };
    edit(management, &mut earlier, |earlier| {
        earlier.metadata.labels = copy.metadata.labels;
        earlier.metadata.annotations = copy.metadata.annotations;
        earlier.spec = copy.spec;
    })
    .await?;
    Ok(earlier)
}

/// Recreates the deleted release from its copy.
pub async fn restore(management: &Management, copy: &ClusterStackRelease) -> Result<(), Problem> {
    let Some(key) = original_of(copy) else {
        return Ok(());
    };
    let mut release = duplicate(copy, &key.name);
    release.annotations_mut().remove(annotation::HANDOVER_OF);
    release
        .annotations_mut()
        .remove(annotation::HANDOVER_OWNERS);
    // Even without owner references, the stack that wants the release claims it.
    release.metadata.owner_references = owners_of_original(copy);
    release.finalizers_mut().push(finalizer::RELEASE.into());
    let release = create(management, release).await?;
    tracing::info!("created the release again: it was deleted while Clusters use it");
    clean_up(management, &release).await
}

/// Gives the release its provider object back and deletes its copy, if it has one.
pub async fn clean_up(
    management: &Management,
    release: &ClusterStackRelease,
) -> Result<(), Problem> {
    let Some(copy) = read_copy(management, &Key::of(&release.metadata)).await? else {
        return Ok(());
    };
    provider::change_owner(management, &copy, release.controller_owner_ref(&())).await?;
    let deleted = management.delete(&copy.path(), &copy.metadata).await;
    deleted.context(format!("deleting ClusterStackRelease {}", copy.name_any()))
}

fn duplicate(release: &ClusterStackRelease, name: &str) -> ClusterStackRelease {
    ClusterStackRelease {
        metadata: ObjectMeta {
            name: Some(name.into()),
            namespace: release.namespace(),
            labels: release.metadata.labels.clone(),
            annotations: release.metadata.annotations.clone(),
            ..ObjectMeta::default()
        },
        spec: release.spec.clone(),
        status: None,
    }
}

async fn create(
    management: &Management,
    mut release: ClusterStackRelease,
) -> Result<ClusterStackRelease, Problem> {
    let mut object = json!(release);
    object["apiVersion"] = ClusterStackRelease::api_version(&()).into();
    object["kind"] = ClusterStackRelease::kind(&()).into();
    let collection = Path::all::<ClusterStackRelease>(Some(release.namespace_name()));
    let created = management.create(&collection, &object).await;
    release.metadata = created.context(format!(
        "creating ClusterStackRelease {}",
        release.name_any()
    ))?;
    Ok(release)
}
