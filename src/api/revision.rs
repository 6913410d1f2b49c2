//! The fields of a ClusterAddon that tell of revisions and rollouts.
//!
//! Programs build [`ClusterAddonSpec`] and [`ClusterAddonStatus`] with literals, so those cannot gain
//! a field. The types here embed them, and can.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kube::Resource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::addon::{ClusterAddon, ClusterAddonSpec, ClusterAddonStatus};
use super::tailoring::Tailoring;
use super::window::Window;

/// A [`ClusterAddon`] with every field that the API has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Resource)]
#[resource(inherit = ClusterAddon)]
#[non_exhaustive]
pub struct FullClusterAddon {
    /// Its name, owners and annotations.
    pub metadata: ObjectMeta,
    /// What is wanted.
    pub spec: FullClusterAddonSpec,
    /// What the operator found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<FullClusterAddonStatus>,
}

/// Which Cluster gets addons, and how they differ from the release's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FullClusterAddonSpec {
    /// The fields that every version has.
    #[serde(flatten)]
    pub base: ClusterAddonSpec,
    /// It comes after that of the stack's overrides.
    #[serde(flatten)]
    pub tailoring: Tailoring,
    /// When a rollout may start this cluster. It replaces the wave's window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<Window>,
    /// Keep the cluster at its revision, whatever a rollout does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hold_rollouts: bool,
}

/// What the operator found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FullClusterAddonStatus {
    /// The fields that every version has.
    #[serde(flatten)]
    pub base: ClusterAddonStatus,
    /// The revision that was last applied whole: the digest of a release's content and the stack's `addonValues` and `addonOverrides`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The revision that is wanted. `Ready` and `Healthy` speak of this one only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_revision: Option<String>,
    /// The stack's `addonOverrides` that apply, each as its place and its selector.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<String>,
    /// The last five revisions that were wanted, the latest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<RevisionRecord>,
}

/// One attempt to bring a cluster to a revision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RevisionRecord {
    /// The revision.
    pub revision: String,
    /// Its ClusterStackRelease.
    pub release: String,
    /// What became of it.
    pub outcome: RevisionOutcome,
    /// When it became the target.
    pub started_at: Time,
    /// When it got its outcome, unless that is `Progressing`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Time>,
}

/// What became of an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum RevisionOutcome {
    /// It is under way.
    Progressing,
    /// It was applied whole.
    Succeeded,
    /// It stalled.
    Failed,
    /// Another revision was wanted before it ended.
    Superseded,
    /// A rollout took it back, and the cluster is healthy again.
    Reverted,
    /// A rollout took it back, and the cluster did not become healthy.
    RevertFailed,
}
