//! The resources of `clusterstack.x-k8s.io/v1alpha1`.
//!
//! Doc comments on these types become the descriptions that `kubectl explain` shows.

#![allow(
    clippy::duplicated_attributes,
    reason = "printer columns repeat their type"
)]

mod addon;
mod cleanup;
mod condition;
mod crds;
mod drift;

mod interval;
mod release;
mod release_types;
mod revision;
mod rollout;
mod rollout_status;
mod secrets;
mod selector;
mod shared;
mod software;
mod stack;
mod tailoring;
mod unknown_keys;
mod values;
mod window;

pub use addon::{
    ClusterAddon, ClusterAddonSpec, ClusterAddonStatus, HeldRemoval, PreflightCheck, StagePhase,
    StageStatus,
};
pub use cleanup::CleanupOnDelete;
pub use condition::{Condition, ConditionType};
pub(crate) use crds::{CRDS_YAML, crds, missing_from, validate_object};
pub use drift::{Drift, DriftMode};

pub use interval::Interval;
pub use release::{ClusterStackRelease, ClusterStackReleaseSpec, ClusterStackReleaseStatus};
pub use revision::{RevisionOutcome, RevisionRecord};
pub use rollout::{
    ClusterStackRollout, ClusterStackRolloutSpec, ClusterWrites, Metric, OnFailure, ServicePort,
    Wave,
};
pub use rollout_status::{
    Blocker, ClusterStackRolloutStatus, RolloutTarget, WavePhase, WaveStatus,
};
pub(crate) use secrets::with_cluster_name;
pub use secrets::{SHARE_LABEL, SecretCopy};
pub use selector::{ClusterSelector, LabelOperator, LabelRequirement};
pub use shared::{
    GitHubSource, ObjectReference, OciSource, ResourceStatus, SecretRef, SourceSpec, Verify,
};
pub use software::{ChartVersion, InstalledChart, Software};
pub use stack::{
    BlockedVersion, Channel, ClusterStack, ClusterStackSpec, ClusterStackStatus, ReleaseSummary,
};
pub use tailoring::{
    AddonOverride, DriftRules, ExtraChart, ImageMirror, Patch, PatchTarget, Tailoring,
};

pub(crate) use values::value_at;
pub use values::{Values, ValuesFrom, ValuesKind};
pub use window::{Day, Window};

/// Annotations that people and the operator put on the resources. They are stored, so changing a name needs a migration.
pub mod annotation {
    /// On any of the kinds: a new value asks for a reconcile now, with a fresh look at the source.
    pub const REQUESTED_AT: &str = "reconcile.clusterstack.x-k8s.io/requested-at";
    /// On a ClusterStackRelease: replace the pinned content with what the source has now.
    /// The operator removes the annotation when it has done so.
    pub const ACCEPT_CONTENT: &str = "clusterstack.x-k8s.io/accept-content";
    /// On a ClusterStackRelease, written by the operator: the digests of its content.
    pub const PINS: &str = "clusterstack.x-k8s.io/pins";
    /// On a ClusterStackRelease, written by the operator: the digests of its stack's extra charts.
    pub const CHART_PINS: &str = "clusterstack.x-k8s.io/chart-pins";
    /// On a ClusterStackRelease, written by the operator: the objects of its class chart.
    pub const INVENTORY: &str = "clusterstack.x-k8s.io/inventory";
    /// On the short-lived copy of a ClusterStackRelease that the operator replaces: the release's name.
    pub const HANDOVER_OF: &str = "clusterstack.x-k8s.io/handover-of";
    /// On that copy: the release's owner references.
    pub const HANDOVER_OWNERS: &str = "clusterstack.x-k8s.io/handover-owners";
    /// On a ClusterAddon, written by the operator: the UID of its cluster's `kube-system` Namespace.
    pub const WORKLOAD_UID: &str = "clusterstack.x-k8s.io/workload-uid";
    /// On a ClusterAddon, written by the operator: the UID of the Cluster whose deletion needs no more work.
    pub const CLEANUP_FINISHED: &str = "clusterstack.x-k8s.io/cleanup-finished";
    /// On a ClusterAddon, written by the operator: its cluster's release has the stage `BeforeClusterDelete`.
    pub const DELETION_STAGE: &str = "clusterstack.x-k8s.io/deletion-stage";
    /// On a ClusterAddon that the operator has created in place of a deleted one: the UID of its Cluster.
    pub const RECREATED: &str = "clusterstack.x-k8s.io/recreated";
    /// On a ClusterAddon, written by the operator: its cluster's last update in a rollout.
    pub const UPDATE: &str = "clusterstack.x-k8s.io/turn";
    /// Beside that annotation: the proof that the operator has written it.
    pub const UPDATE_SIGNATURE: &str = "clusterstack.x-k8s.io/turn-signature";
    /// On a ClusterAddon, written by the operator: a rollout selects the cluster or did so, and holds the stack's settings back.
    pub const SETTINGS_GUARD: &str = "clusterstack.x-k8s.io/settings-guard";
    /// On a Secret in a workload cluster, written by the operator: the name of the Secret that it is a copy of.
    pub const COPIED_FROM: &str = "clusterstack.x-k8s.io/copied-from";
    /// On a ClusterStackRollout, written by the operator: its target, the waves that have passed and the targets that have failed.
    pub const PROGRESS: &str = "clusterstack.x-k8s.io/progress";
    /// On a ClusterStackRollout: a new value forgets the failures of the target.
    pub const RETRY: &str = "clusterstack.x-k8s.io/retry";
    /// On a ClusterStackRollout, with a wave's name after it: approves the revision that is its value.
    pub const APPROVE: &str = "approve.clusterstack.x-k8s.io/";
}

/// Finalizers. Those that the Go operator has too are named as it names them.
pub mod finalizer {
    /// Holds a ClusterStackRelease until its class is removed.
    pub const RELEASE: &str = "clusterstackrelease.clusterstack.x-k8s.io";
    /// Never added, since addons are not uninstalled, but removed where it is found.
    pub const ADDON: &str = "clusteraddon.clusterstack.x-k8s.io";
    /// Holds a ClusterAddon that is deleted together with its Cluster, until the cleanup has ended.
    pub const CLEANUP: &str = "clusterstack.x-k8s.io/cleanup";
}
