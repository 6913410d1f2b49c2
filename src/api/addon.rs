//! The ClusterAddon kind.

use std::collections::BTreeMap;

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    CleanupOnDelete, Condition, Drift, ObjectReference, ResourceStatus, RevisionRecord, Software,
    Tailoring, Values, ValuesFrom, Window,
};
use crate::text::enumerate;

/// Which Cluster gets addons, and how they differ from the release's.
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
        name = "Healthy",
        type_ = "string",
        json_path = ".status.conditions[?(@.type=='Healthy')].status"
    ),
    printcolumn(
        name = "Age",
        type_ = "date",
        json_path = ".metadata.creationTimestamp"
    ),
    // A column shows the first match. `Ready` comes first, and while it is true, `Healthy` gets its turn.
    printcolumn(
        name = "Reason",
        type_ = "string",
        json_path = ".status.conditions[?(@.status=='False')].reason"
    ),
    printcolumn(
        name = "Message",
        type_ = "string",
        json_path = ".status.conditions[?(@.status=='False')].message"
    )
)]
pub struct ClusterAddonSpec {
    /// The Cluster, in this namespace.
    #[x_kube(
        validation = Rule::new("has(self.name) && self.name != ''").message("clusterRef needs a name"),
        validation = Rule::new("!has(self.kind) || self.kind == 'Cluster'").message("clusterRef must refer to a Cluster"),
        validation = Rule::new("!has(oldSelf.name) || has(self.name) && self.name == oldSelf.name").message("clusterRef.name is immutable")
    )]
    // The operator owns the fields that it has set here. If the map were atomic, a server-side apply
    // would conflict unless it repeated every one of them.
    #[schemars(extend("x-kubernetes-map-type" = "granular"))]
    pub cluster_ref: ObjectReference,
    /// Values by chart folder; `cluster-addon` in a single-chart release. They outrank all others.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub values: BTreeMap<String, Values>,
    /// Values from Secrets and ConfigMaps. A later entry outranks an earlier one, and all outrank the stack's `addonValues`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub values_from: Vec<ValuesFrom>,
    /// Chart folders to leave out. What they have installed is pruned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub disabled_charts: Vec<String>,
    /// What to do when someone changes an applied object. Without it, the object is repaired.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift: Option<Drift>,
    /// Delete and create an object whose only fault is a change to an immutable field.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub recreate_on_immutable_change: bool,
    /// Leave the workload cluster alone.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
    /// Written by the operator: the ClusterClass whose addons were last applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_stack: Option<String>,
    /// Written by the operator: the version of the addons that were last applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Written by the operator: the stage that is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hook: Option<String>,
    /// Charts to turn on, patches and image mirrors. They apply after the stack's overrides.
    #[serde(flatten)]
    pub tailoring: Tailoring,
    /// When a rollout may start this cluster. It replaces the wave's window.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<Window>,
    /// Keep the cluster at its revision, whatever a rollout does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hold_rollouts: bool,
    /// The checks of the cluster's tenants that a rollout's preflight leaves out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8))]
    pub skip_checks: Vec<PreflightCheck>,
    /// Charts that are removed without their Helm delete hooks, as with `helm uninstall --no-hooks`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skip_delete_hooks: Vec<String>,
    /// Whether each chart takes over the Helm release that has its `releaseName` and namespace. Without it, the stack decides.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adopt_helm_releases: Option<bool>,
    /// What to delete in the workload cluster when the Cluster is deleted. It replaces the stack's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cleanup_on_delete: Option<CleanupOnDelete>,
}

/// Something that keeps a rollout from replacing a cluster's machines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum PreflightCheck {
    /// A `PodDisruptionBudget` allows no disruption.
    DisruptionBudgets,
    /// A client uses an API that the next Kubernetes version removes.
    RemovedApis,
}

/// What the operator found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterAddonStatus {
    /// Whether every addon is applied.
    #[serde(default)]
    pub ready: bool,
    /// The steps of the install, or of the last upgrade.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<StageStatus>,
    /// The objects of the addon charts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<ResourceStatus>,
    /// What looks wrong and stops nothing, such as a key that a values template misses.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// `Ready`, `Healthy`, `Stalled`, `Suspended`, `ClusterReady`, `HelmChartApplied`, `EvaluatedCEL`, `InSync`, `ReleaseAllowed` and `SettingsHeld`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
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
    /// The charts and images that the cluster has. `clusterstack inventory` shows them for all clusters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub software: Option<Software>,
    /// Charts that a change of the Cluster's labels would remove, and that stay until a rollout updates the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub held_removal: Option<HeldRemoval>,
    /// The `--shard-selector` of the operator that wrote this status. Absent without shards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shard: Option<String>,
}

/// A removal of charts that waits for the cluster's wave.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HeldRemoval {
    /// The charts, and each copy as `Secret namespace/name`.
    pub charts: Vec<String>,
    /// The wave. Absent if no rollout selects the cluster any more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wave: Option<String>,
    /// The approval that the wave had when the labels changed. The removal needs a later one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier_approval: Option<String>,
}

impl HeldRemoval {
    /// The charts, and then the copied Secrets. No chart has a slash in its name.
    fn parts(&self) -> (Vec<&String>, Vec<&String>) {
        self.charts.iter().partition(|it| !it.contains('/'))
    }

    /// Whether `spec.disabledCharts` could remove all of it.
    pub fn has_only_charts(&self) -> bool {
        self.parts().1.is_empty()
    }

    /// What would be removed, for messages.
    pub fn describe(&self) -> String {
        let (charts, copies) = self.parts();
        let parts = [("chart", charts), ("the copied", copies)].into_iter();
        let parts = parts.filter(|(_, names)| !names.is_empty());
        enumerate(
            parts.map(|(what, names)| format!("{what} {}", enumerate(names, ", "))),
            " and ",
        )
    }
}

/// One step of a stage.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct StageStatus {
    /// The stage that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    /// The chart's folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// `apply` or `delete`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// `Pending`, `waitingForPreCondition`, `applyingOrDeleting`, `waitingForPostCondition`, `done` or `disabled`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
}

/// How far a step has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StagePhase {
    /// Not begun.
    Pending,
    /// Held by its `waitForPreCondition`.
    WaitingBefore,
    /// Begun, and held by a hook or a failure.
    Working,
    /// Held by its `waitForPostCondition`.
    WaitingAfter,
    /// Finished.
    Done,
    /// Left out by `spec.disabledCharts`.
    Disabled,
}

impl StagePhase {
    /// The name in `phase`, which is the Go operator's where it has one.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "Pending",
            Self::Working => "applyingOrDeleting",
            Self::WaitingBefore => "waitingForPreCondition",
            Self::WaitingAfter => "waitingForPostCondition",
            Self::Done => "done",
            Self::Disabled => "disabled",
        }
    }
}
