//! The finalizer of a ClusterAddon whose Cluster's deletion will need work.
//!
//! Git tools and `kubectl delete -f` delete a Cluster and its ClusterAddon together. Without the
//! finalizer, the settings and the state would be gone before the work begins.

use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;

use crate::api::finalizer::CLEANUP;
use crate::api::{CleanupOnDelete, ClusterAddon, annotation};
use crate::controller::pause;

/// How long a deleted ClusterAddon waits for the deletion of its Cluster to follow.
const GRACE: Duration = Duration::from_secs(5);

fn is_set(addon: &ClusterAddon) -> bool {
    addon.finalizers().iter().any(|it| it == CLEANUP)
}

pub fn remove(addon: &mut ClusterAddon) {
    if is_set(addon) {
        addon.finalizers_mut().retain(|it| it != CLEANUP);
    }
}

/// Sets or removes it. `has_stage` is None if it is not known whether the cluster's release has the stage.
///
/// The stage is noted in an annotation, because a suspension takes the finalizer away.
pub fn update(
    addon: &mut ClusterAddon,
    inherited: Option<&CleanupOnDelete>,
    has_stage: Option<bool>,
) {
    let name = annotation::DELETION_STAGE;
    let was_noted = addon.annotations().contains_key(name);
    let has_stage = has_stage.unwrap_or(was_noted);
    if has_stage {
        addon.annotations_mut().insert(name.into(), "true".into());
    } else if was_noted {
        addon.annotations_mut().remove(name);
    }
    let cleanup = addon.spec.cleanup_on_delete.as_ref().or(inherited);
    if !has_stage && !cleanup.is_some_and(CleanupOnDelete::deletes_anything) {
        remove(addon);
    } else if !is_set(addon) {
        addon.finalizers_mut().push(CLEANUP.into());
    }
}

/// For how much longer a deleted ClusterAddon stays, while its Cluster is not being deleted.
pub fn grace_left(addon: &ClusterAddon, now: Timestamp) -> Option<Duration> {
    let deleted = addon.metadata.deletion_timestamp.as_ref()?.0;
    let age = now.duration_since(deleted).try_into().unwrap_or_default();
    let is_active = !addon.spec.suspend && pause::by_annotation(addon).is_none();
    (GRACE.checked_sub(age)).filter(|_| is_set(addon) && is_active)
}
