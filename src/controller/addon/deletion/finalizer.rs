//! The finalizer of a ClusterAddon whose Cluster's deletion will need work.
//!
//! Git tools and `kubectl delete -f` delete a Cluster and its ClusterAddon together. Without the
//! finalizer, the settings and the state would be gone before the work begins.

use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;

use crate::api::finalizer::CLEANUP;
use crate::api::{ClusterAddon, ClusterStackRelease};
use crate::controller::pause;

/// How long a deleted ClusterAddon waits for the deletion of its Cluster to follow.
const GRACE: Duration = Duration::from_secs(5);

pub fn is_set(addon: &ClusterAddon) -> bool {
    addon.finalizers().iter().any(|it| it == CLEANUP)
}

pub fn remove(addon: &mut ClusterAddon) {
    if is_set(addon) {
        addon.finalizers_mut().retain(|it| it != CLEANUP);
    }
}

/// Sets or removes it. `has_stage` is None if it is not known whether the cluster's release has the stage.
pub fn update(
    addon: &mut ClusterAddon,
    release: Option<&ClusterStackRelease>,
    has_stage: Option<bool>,
) {
    let was_set = is_set(addon);
    if !addon.cleanup_on_delete(release).deletes_anything() && !has_stage.unwrap_or(was_set) {
        remove(addon);
    } else if !was_set {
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
