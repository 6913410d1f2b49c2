//! The ClusterAddon kind.

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, ObjectReference, ResourceStatus};

/// Which Cluster gets addons.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, KubeSchema, CustomResource)]
#[serde(rename_all = "camelCase")]
#[kube(
    group = "clusterstack.x-k8s.io",
    version = "v1alpha1",
    kind = "ClusterAddon",
    doc = "The addons of one Cluster, named cluster-addon-<cluster>. The operator makes it unless it exists.",
    namespaced,
    shortname = "caddon",
    status = "ClusterAddonStatus",
    derive = "PartialEq",
    printcolumn(
        name = "Cluster",
        type_ = "string",
        json_path = ".metadata.ownerReferences[?(@.kind==\"Cluster\")].name"
    ),
    printcolumn(name = "Hook", type_ = "string", json_path = ".spec.hook"),
    printcolumn(name = "Ready", type_ = "boolean", json_path = ".status.ready"),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    ),
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].reason"
    ),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Ready')].message"
    )
)]
pub struct ClusterAddonSpec {
    /// The Cluster, in this namespace.
    #[x_kube(
        validation = Rule::new("has(self.name) && self.name != ''").message("clusterRef needs a name"),
        validation = Rule::new("!has(self.kind) || self.kind == 'Cluster'").message("clusterRef must refer to a Cluster"),
        validation = Rule::new("!has(oldSelf.name) || has(self.name) && self.name == oldSelf.name").message("clusterRef.name is immutable")
    )]
    pub cluster_ref: ObjectReference,
    /// Written by the operator: the ClusterClass whose addons were last applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_stack: Option<String>,
    /// Written by the operator: the version of the addons that were last applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Written by the operator: the stage that is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hook: Option<String>,
}

/// What the operator found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterAddonStatus {
    /// Whether every addon is applied.
    #[serde(default)]
    pub ready: bool,
    /// The steps of the current stage.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<StageStatus>,
    /// The objects of the addon charts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<ResourceStatus>,
    /// What looks wrong and stops nothing, such as a key that a values template misses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// `Ready`, `Stalled`, `ClusterReady`, `HelmChartApplied` and `EvaluatedCEL`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

/// One step of a stage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StageStatus {
    /// The chart's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// `apply` or `delete`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// `Pending`, `applyingOrDeleting` or `done`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
}

/// How far a step has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StagePhase {
    /// Not begun.
    Pending,
    /// Begun, and something has failed.
    Working,
    /// Finished.
    Done,
}

impl StagePhase {
    /// The Go operator's name for the phase.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "Pending",
            Self::Working => "applyingOrDeleting",
            Self::Done => "done",
        }
    }
}
