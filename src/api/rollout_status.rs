//! The status of a ClusterStackRollout. Its size does not depend on the number of clusters.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Condition;

/// What the operator found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClusterStackRolloutStatus {
    /// Whether every cluster is healthy at the target, or has a later release.
    #[serde(default)]
    pub ready: bool,
    /// What the clusters are to have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<RolloutTarget>,
    /// The wave that is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wave: Option<String>,
    /// How many Clusters the waves select.
    #[serde(default)]
    pub clusters: u32,
    /// How many of them are healthy at the target.
    #[serde(default)]
    pub updated: u32,
    /// How many have a later release, and keep it.
    #[serde(default)]
    pub ahead: u32,
    /// The same for each wave.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waves: Vec<WaveStatus>,
    /// Up to 100 of the Clusters that move or soak, as `namespace/name`. Those that move come first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub moving: Vec<String>,
    /// Up to 20 of the clusters that hold the rollout up or are left out, failures first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blockers: Vec<Blocker>,
    /// How many more there are, apart from those whose own ClusterAddon gives the cause.
    #[serde(default, rename = "moreBlockers")]
    pub more_blockers: u32,
    /// `Ready`, `Progressing`, `Stalled`, `Suspended` and `WarningFree`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

/// A release with the stack's settings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RolloutTarget {
    /// The ClusterStackRelease.
    pub release: String,
    /// The revision, as a ClusterAddon's status has it. An approval names it.
    pub revision: String,
}

/// How far one wave has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct WaveStatus {
    /// Its name.
    pub name: String,
    /// What it is doing, or waiting for.
    pub phase: WavePhase,
    /// How many Clusters it has.
    pub clusters: u32,
    /// Those that are healthy at the target.
    pub updated: u32,
    /// Those that have a later release, and keep it.
    #[serde(default)]
    pub ahead: u32,
    /// Those that are between two revisions.
    pub moving: u32,
    /// Those that are at the target, and whose soak has not ended.
    pub soaking: u32,
    /// Those that have failed.
    pub failed: u32,
    /// Those that cannot move now, and are tried again later.
    pub skipped: u32,
}

/// What a wave is doing, or waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum WavePhase {
    /// An earlier wave has not passed, or the rollout is stopped.
    Pending,
    /// It needs an approval for this target.
    AwaitingApproval,
    /// Its next clusters wait for their window.
    OutsideWindow,
    /// Clusters are moving.
    Moving,
    /// Clusters have proven their addons, and wait for someone to write their Cluster.
    AwaitingCommit,
    /// Its clusters have moved, and must stay healthy.
    Soaking,
    /// It cannot pass, because of the clusters in `blockers`.
    Blocked,
    /// It holds no later wave up.
    Passed,
}

/// A cluster that is not at the target for a cause of its own.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Blocker {
    /// The Cluster, as `namespace/name`.
    pub cluster: String,
    /// Its wave.
    pub wave: String,
    /// The cause, as one word for programs.
    pub reason: String,
    /// The cause, for people.
    pub message: String,
}
