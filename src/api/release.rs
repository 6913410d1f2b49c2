//! The ClusterStackRelease kind.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    AddonOverride, CleanupOnDelete, ClusterStackSpec, Condition, Interval, ObjectReference,
    ResourceStatus, SourceSpec, Values, Verify,
};

/// What the release takes over from its ClusterStack, so that it can outlive the stack while Clusters use it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[serde(rename_all = "camelCase")]
#[kube(
    group = "clusterstack.x-k8s.io",
    version = "v1alpha1",
    kind = "ClusterStackRelease",
    doc = "One release of a cluster stack, named as its tag. A ClusterStack makes and owns it.",
    namespaced,
    shortname = "cskr",
    status = "ClusterStackReleaseStatus",
    derive = "PartialEq",
    printcolumn(
        name = "K8s Version",
        type_ = "string",
        json_path = ".status.kubernetesVersion"
    ),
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
pub struct ClusterStackReleaseSpec {
    /// The provider object that must be ready before the class is applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider_ref: Option<ObjectReference>,
    /// Where the release is. Without it, the operator's default source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceSpec>,
    /// Use only what is signed with one of these keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verify>,
    /// How often to compare the pinned content with the source. Without it, hourly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<Interval>,
    /// Values for the class chart. They do not change a class that Clusters use.
    #[serde(default, skip_serializing_if = "Values::is_empty")]
    pub class_values: Values,
    /// Values for the addon charts of every Cluster, by chart folder.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub addon_values: BTreeMap<String, Values>,
    /// What differs for some Clusters, in order. A later one wins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub addon_overrides: Vec<AddonOverride>,
    /// Let each addon chart take over the Helm release that has its `releaseName` and namespace.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopt_helm_releases: bool,
    /// What to delete in a workload cluster when its Cluster is deleted. Without it, nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cleanup_on_delete: Option<CleanupOnDelete>,
}

impl ClusterStackReleaseSpec {
    /// What a stack hands down, apart from its provider object.
    pub fn of(stack: &ClusterStackSpec) -> Self {
        Self {
            provider_ref: None,
            source: stack.source.clone(),
            verify: stack.verify.clone(),
            interval: stack.interval.clone(),
            class_values: stack.class_values.clone(),
            addon_values: stack.addon_values.clone(),
            addon_overrides: stack.addon_overrides.clone(),
            adopt_helm_releases: stack.adopt_helm_releases,
            cleanup_on_delete: stack.cleanup_on_delete.clone(),
        }
    }
}

/// What the operator found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterStackReleaseStatus {
    /// Whether the class is applied.
    #[serde(default)]
    pub ready: bool,
    /// The ClusterClass to name in a Cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_class: Option<String>,
    /// The Kubernetes version in the release's `metadata.yaml`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubernetes_version: Option<String>,
    /// The objects of the class chart.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<ResourceStatus>,
    /// `Ready`, `Stalled`, `ClusterStackReleaseDownloaded`, `ProviderClusterStackReleaseReady`, `HelmChartApplied`, `ClassValuesApplied`, `MatchesSource` and `WarningFree`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}
