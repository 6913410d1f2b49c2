//! What a ClusterAddon says about its Cluster's deletion. It is small enough to cache for a whole fleet.

use jiff::Timestamp;
use kube::ResourceExt;

use crate::api::{CleanupOnDelete, ClusterAddon, annotation};
use crate::capi::annotation::DELETE_FOR_MOVE;
use crate::controller::pause;

#[derive(Clone, Default)]
pub struct Terms {
    /// Its own `cleanupOnDelete`.
    pub cleanup: Option<CleanupOnDelete>,
    /// Whether the cluster's release has the stage `BeforeClusterDelete`.
    pub has_stage: bool,
    pub halt: Option<Halted>,
    /// The UID of the Cluster whose deletion needs no more work.
    pub finished_for: Option<String>,
    /// The UID of the Cluster for which the operator has created it again, and when.
    pub recreated: Option<(String, Timestamp)>,
}

/// Why no work may be done for a ClusterAddon.
#[derive(Clone, Copy, PartialEq)]
pub enum Halted {
    Moved,
    Suspended,
    Paused,
}

impl Terms {
    pub fn of(addon: &ClusterAddon) -> Self {
        let annotated = |name: &str| addon.annotations().get(name).cloned();
        let halt = if annotated(DELETE_FOR_MOVE).is_some() {
            Some(Halted::Moved)
        } else if addon.spec.suspend {
            Some(Halted::Suspended)
        } else {
            pause::by_annotation(addon).map(|_| Halted::Paused)
        };
        let created = addon.creation_timestamp().map(|it| it.0);
        Self {
            cleanup: addon.spec.cleanup_on_delete.clone(),
            has_stage: annotated(annotation::DELETION_STAGE).is_some(),
            halt,
            finished_for: annotated(annotation::CLEANUP_FINISHED),
            recreated: annotated(annotation::RECREATED).zip(created),
        }
    }
}
