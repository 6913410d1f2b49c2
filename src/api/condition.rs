//! Conditions, in the shape that Cluster API v1beta1 gave them.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One aspect of an object's state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// The aspect, such as `Ready`.
    #[serde(rename = "type")]
    pub type_: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    /// When `status` last changed.
    pub last_transition_time: Time,
    /// The `metadata.generation` that this was found for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The cause, as one word for programs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The cause and what to do about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// For a false condition: `Info` while waiting, `Warning` while retrying, `Error` when stalled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub severity: Option<String>,
}

impl Condition {
    /// Whether `status` is `True`.
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    /// Whether it is false for another cause than a wait.
    pub fn is_fault(&self) -> bool {
        self.is_error() || (self.status == "False" && self.severity.as_deref() == Some("Warning"))
    }

    /// Whether it is false for a cause that no retry cures.
    pub fn is_error(&self) -> bool {
        self.status == "False" && self.severity.as_deref() == Some("Error")
    }
}

/// The conditions that the operator writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConditionType {
    /// All kinds: everything is applied.
    Ready,
    /// All kinds: only a person can help. Present only while true.
    Stalled,
    /// ClusterStack: the source's releases were listed.
    ReleasesSynced,
    /// ClusterStack: at least one release is ready.
    ClusterStackReleaseAvailable,
    /// ClusterStackRelease: its content is at hand and valid.
    ClusterStackReleaseDownloaded,
    /// ClusterStackRelease: the source still offers the pinned content. Does not affect `Ready`.
    MatchesSource,
    /// ClusterStackRelease and ClusterAddon: every rendered object is applied.
    HelmChartApplied,
    /// ClusterAddon: the workload cluster is initialized and answers.
    ClusterReady,
    /// ClusterAddon: no stage is held by a CEL wait.
    EvaluatedCel,
    /// ClusterAddon: what is applied runs. Does not affect `Ready`.
    Healthy,
    /// ClusterAddon: every object was seen, and no drift was left. Absent if drift is not checked.
    InSync,
    /// All kinds but ClusterStackRelease: `spec.suspend` is obeyed. Present only while true.
    Suspended,
    /// ClusterStackRelease: its provider object is ready. Absent without one.
    ProviderClusterStackReleaseReady,
    /// ClusterStack and ClusterStackRelease: classes have the current `classValues`. Does not affect `Ready`.
    ClassValuesApplied,
    /// All kinds but ClusterAddon: something that was written has no effect. Present only while false. Does not affect `Ready`.
    WarningFree,
    /// All kinds: nothing is done, because of an annotation or a `clusterctl move`. Present only while true.
    Paused,
    /// ClusterAddon: repeats the Cluster's condition. Present only while false. Does not affect `Ready`.
    TopologyReconciled,
    /// ClusterAddon: a rollout has kept settings of the stack, or a change of labels, from the cluster. Present only while true. Does not affect `Ready`.
    SettingsHeld,
    /// ClusterAddon: the Cluster's release is blocked or withdrawn. Present only while false. Does not affect `Ready`.
    ReleaseAllowed,
    /// ClusterStackRollout: clusters are moving or soaking.
    Progressing,
}

impl ConditionType {
    /// The name in `type`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ready => "Ready",
            Self::Stalled => "Stalled",
            Self::ReleasesSynced => "ReleasesSynced",
            Self::ClusterStackReleaseAvailable => "ClusterStackReleaseAvailable",
            Self::ClusterStackReleaseDownloaded => "ClusterStackReleaseDownloaded",
            Self::MatchesSource => "MatchesSource",
            Self::HelmChartApplied => "HelmChartApplied",
            Self::ClusterReady => "ClusterReady",
            Self::EvaluatedCel => "EvaluatedCEL",
            Self::Healthy => "Healthy",
            Self::InSync => "InSync",
            Self::Suspended => "Suspended",
            Self::ProviderClusterStackReleaseReady => "ProviderClusterStackReleaseReady",
            Self::ClassValuesApplied => "ClassValuesApplied",
            Self::WarningFree => "WarningFree",
            Self::Paused => "Paused",
            Self::TopologyReconciled => "TopologyReconciled",
            Self::SettingsHeld => "SettingsHeld",
            Self::ReleaseAllowed => "ReleaseAllowed",
            Self::Progressing => "Progressing",
        }
    }

    /// The condition of this type, if there is one.
    pub fn find(self, conditions: &[Condition]) -> Option<&Condition> {
        conditions.iter().find(|found| found.type_ == self.as_str())
    }
}
