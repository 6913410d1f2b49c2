//! The ClusterStack kind.

#![expect(clippy::struct_excessive_bools, reason = "each is a field of the API")]

use std::collections::BTreeMap;

use kube::{CustomResource, KubeSchema};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    AddonOverride, CleanupOnDelete, Condition, Interval, ObjectReference, SourceSpec, Values,
    Verify,
};
use crate::release::{NameError, Series};

/// Which stack to take from which source, and in which versions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema, CustomResource)]
#[serde(rename_all = "camelCase")]
#[kube(
    group = "clusterstack.x-k8s.io",
    version = "v1alpha1",
    kind = "ClusterStack",
    doc = "A subscription to the releases of one cluster stack for one Kubernetes minor version.",
    namespaced,
    shortname = "csk",
    status = "ClusterStackStatus",
    derive = "PartialEq",
    printcolumn(name = "Provider", type_ = "string", json_path = ".spec.provider"),
    printcolumn(name = "ClusterStack", type_ = "string", json_path = ".spec.name"),
    printcolumn(name = "K8s", type_ = "string", json_path = ".spec.kubernetesVersion"),
    printcolumn(name = "Channel", type_ = "string", json_path = ".spec.channel"),
    printcolumn(
        name = "Autosubscribe",
        type_ = "string",
        json_path = ".spec.autoSubscribe"
    ),
    printcolumn(
        name = "Usable",
        type_ = "string",
        json_path = ".status.usableVersions"
    ),
    printcolumn(name = "Latest", type_ = "string", json_path = ".status.latestRelease"),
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
pub struct ClusterStackSpec {
    /// The first part of the releases' names, such as `openstack`.
    #[schemars(length(min = 1, max = 100))]
    #[x_kube(
        validation = Rule::new("self == oldSelf").message("provider is immutable"),
        validation = Rule::new("self.matches('^[a-z0-9]([a-z0-9-]*[a-z0-9])?$')").message("provider takes lower-case letters, digits and dashes")
    )]
    pub provider: String,
    /// The second part of the releases' names, such as `scs`.
    #[schemars(length(min = 1, max = 100))]
    #[x_kube(
        validation = Rule::new("self == oldSelf").message("name is immutable"),
        validation = Rule::new("self.matches('^[a-z0-9]([a-z0-9-]*[a-z0-9])?$')").message("name takes lower-case letters, digits and dashes")
    )]
    pub name: String,
    /// The Kubernetes version: `1.32`, `v1.32` or `1.32.3`. Its minor version names the releases.
    #[schemars(length(max = 32), pattern(r"^v?\d+\.\d+(\.\d+)?$"))]
    #[x_kube(validation = Rule::new("self == oldSelf").message("kubernetesVersion is immutable"))]
    pub kubernetes_version: String,
    /// `stable` for versions like `v3`; `custom` for versions like `v1-alpha.2` and `v0-sha.abc1234` too.
    #[serde(default)]
    #[x_kube(validation = Rule::new("self == oldSelf").message("channel is immutable"))]
    pub channel: Channel,
    /// The versions to keep installed, such as `v1`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256), inner(length(max = 63)))]
    #[x_kube(validation = Rule::new("self.all(v, v.matches('^v[0-9]+(-[a-z0-9]+[.-][a-z0-9]+)?$'))").message("versions look like v3, v1-alpha.2 or v0-sha.abc1234"))]
    pub versions: Vec<String>,
    /// Versions that no rollout moves a cluster to, and that never count as the newest. Clusters that have one keep it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub blocked_versions: Vec<BlockedVersion>,
    /// On the stable channel, also install the newest release that the source has.
    #[serde(default = "yes")]
    pub auto_subscribe: bool,
    /// Ignore `providerRef`.
    #[serde(default)]
    pub no_provider: bool,
    /// An object of some kind `XTemplate` in this namespace, from which each release gets an object of kind `X`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider_ref: Option<ObjectReference>,
    /// Where the releases are. Without it, the operator's default source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<SourceSpec>,
    /// Use only what is signed with one of these keys.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<Verify>,
    /// How often to look at the source. Without it, every 10 minutes for new releases and hourly for changed ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<Interval>,
    /// Values for the class chart. They reach only releases that no Cluster uses.
    #[serde(default, skip_serializing_if = "Values::is_empty")]
    pub class_values: Values,
    /// Values for the addon charts of every Cluster, by chart folder; `cluster-addon` in a single-chart release.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub addon_values: BTreeMap<String, Values>,
    /// Neither make, change nor delete releases. Those that exist stay in service.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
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

impl ClusterStackSpec {
    /// The series of its releases.
    pub fn series(&self) -> Result<Series, NameError> {
        Series::new(&self.provider, &self.name, &self.kubernetes_version)
    }
}

fn yes() -> bool {
    true
}

/// A version that is known to be bad.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct BlockedVersion {
    /// The version, such as `v3`.
    #[schemars(length(max = 63), pattern(r"^v[0-9]+(-[a-z0-9]+[.-][a-z0-9]+)?$"))]
    pub version: String,
    /// What is wrong with it. The conditions of its clusters repeat this.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 256))]
    pub reason: Option<String>,
}

/// Which releases a stack follows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Channel {
    /// Published releases with a plain version.
    #[default]
    Stable,
    /// Only the versions that the spec names.
    Custom,
}

/// What the operator found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterStackStatus {
    /// The newest ready release that is neither blocked nor withdrawn, as `<class name> | <Kubernetes version>`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latest_release: Option<String>,
    /// The ready versions that are not blocked, as `v1, v2`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usable_versions: Option<String>,
    /// The versions that the source offers on this channel, oldest first; at most the last 100.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub available_versions: Vec<String>,
    /// The state of each release.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub summary: Vec<ReleaseSummary>,
    /// `Ready`, `Stalled`, `Suspended`, `ReleasesSynced`, `ClusterStackReleaseAvailable`, `ClassValuesApplied` and `WarningFree`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

/// The state of one release.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseSummary {
    /// Its version.
    pub name: String,
    /// The ClusterClass to name in a Cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_class: Option<String>,
    /// How far it has come.
    pub phase: String,
    /// Whether its class is applied.
    pub ready: bool,
    /// Why it is not ready, or that it is blocked or withdrawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}
