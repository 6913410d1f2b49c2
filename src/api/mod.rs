//! The resources of `clusterstack.x-k8s.io/v1alpha1`.
//!
//! Doc comments on these types become the descriptions that `kubectl explain` shows.

#![allow(
    clippy::duplicated_attributes,
    reason = "printer columns repeat their type"
)]

mod addon;
mod condition;
mod crds;
mod drift;
mod interval;
mod release;
mod revision;
mod shared;
mod stack;
mod values;

pub use addon::{ClusterAddon, ClusterAddonSpec, ClusterAddonStatus, StagePhase, StageStatus};
pub use condition::{Condition, ConditionType};
pub use crds::crds_yaml;
pub use drift::{Drift, DriftIgnore, DriftMode};
pub use interval::Interval;
pub use release::{ClusterStackRelease, ClusterStackReleaseSpec, ClusterStackReleaseStatus};
pub use revision::{FullClusterAddon, FullClusterAddonStatus, RevisionOutcome, RevisionRecord};
pub use shared::{
    GitHubSource, ObjectReference, OciSource, ResourceStatus, SecretRef, SourceSpec, Verify,
};
pub use stack::{Channel, ClusterStack, ClusterStackSpec, ClusterStackStatus, ReleaseSummary};
pub use values::{Values, ValuesFrom, ValuesKind};

/// Annotations that people and the operator put on the resources.
pub mod annotation {
    /// On any of the kinds: a new value asks for a reconcile now, with a fresh look at the source.
    pub const REQUESTED_AT: &str = "reconcile.clusterstack.x-k8s.io/requested-at";
    /// On a ClusterStackRelease: replace the pinned content with what the source has now.
    /// The operator removes the annotation when it has done so.
    pub const ACCEPT_CONTENT: &str = "clusterstack.x-k8s.io/accept-content";
    /// On a ClusterStackRelease, written by the operator: the digests of its content.
    pub const PINS: &str = "clusterstack.x-k8s.io/pins";
    /// On a ClusterStackRelease, written by the operator: the objects of its class chart.
    pub const INVENTORY: &str = "clusterstack.x-k8s.io/inventory";
    /// On a ClusterAddon, written by the operator: the UID of its cluster's `kube-system` Namespace.
    pub const WORKLOAD_UID: &str = "clusterstack.x-k8s.io/workload-uid";
}

/// Finalizers, named as the Go operator names them.
pub mod finalizer {
    /// Holds a ClusterStackRelease until its class is removed.
    pub const RELEASE: &str = "clusterstackrelease.clusterstack.x-k8s.io";
    /// Never added, since addons are not uninstalled, but removed where it is found.
    pub const ADDON: &str = "clusteraddon.clusterstack.x-k8s.io";
}
