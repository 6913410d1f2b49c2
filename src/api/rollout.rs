//! The ClusterStackRollout kind.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::{CustomResource, KubeSchema};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::{ClusterSelector, ClusterStackRolloutStatus, Interval, Window, release_types};
use crate::release::Wait;

/// A duration that may be zero.
const DURATION: &str = r"^(0|([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+)$";

/// Which Clusters move to which release, in which order, and what stops them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, KubeSchema, CustomResource)]
#[serde(rename_all = "camelCase")]
#[kube(
    group = "clusterstack.x-k8s.io",
    version = "v1alpha1",
    kind = "ClusterStackRollout",
    doc = "Moves Clusters to a stack's release and settings, wave by wave.",
    namespaced,
    shortname = "cskro",
    status = "ClusterStackRolloutStatus",
    derive = "PartialEq",
    printcolumn(name = "Stack", type_ = "string", json_path = ".spec.stack"),
    printcolumn(
        name = "Target",
        type_ = "string",
        json_path = ".status.target.release"
    ),
    printcolumn(name = "Wave", type_ = "string", json_path = ".status.wave"),
    printcolumn(name = "Updated", type_ = "integer", json_path = ".status.updated"),
    printcolumn(name = "Clusters", type_ = "integer", json_path = ".status.clusters"),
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
        priority = 1,
        json_path = ".status.conditions[?(@.type=='Ready')].message"
    )
)]
pub struct ClusterStackRolloutSpec {
    /// A ClusterStack in this namespace.
    #[schemars(length(min = 1, max = 253))]
    pub stack: String,
    /// One of its versions, such as `v4`. Without it, its newest ready release, now and later; on the `stable` channel only a stable one.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(r"^v[0-9]+(-[a-z0-9]+[.-][a-z0-9]+)?$"))]
    pub version: Option<String>,
    /// Take the clusters that have a later release of the same minor version back to the target. They keep their Kubernetes version.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_rollback: bool,
    /// Who gives a Cluster its new class and version.
    #[serde(default)]
    pub cluster_writes: ClusterWrites,
    /// In order. A Cluster belongs to the first that selects it.
    #[schemars(length(min = 1, max = 32))]
    #[x_kube(validation = Rule::new("self.all(a, self.exists_one(b, a.name == b.name))").message("two waves have one name"))]
    pub waves: Vec<Wave>,
    /// The time for each step of one cluster. Without it, an hour.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub progress_deadline: Option<Interval>,
    /// How long the pods that have changed must run without a restart before the Cluster is written. Without it, 2 minutes.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), pattern(DURATION))]
    pub stable_for: Option<String>,
    /// How long a soak bears with a cluster that is catching up or out of reach. Without it, 5 minutes.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), pattern(DURATION))]
    pub grace_period: Option<String>,
    /// Whether the first cluster evicts one pod of each workload whose change no new pod would show. Without it, true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replace_pods: Option<bool>,
    /// How many clusters may fail before the rollout stalls: a number, or a share such as `5%`. Without it, none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "amount::<0>")]
    pub max_failures: Option<IntOrString>,
    /// What becomes of a cluster whose addons fail.
    #[serde(default)]
    pub on_failure: OnFailure,
    /// Start no cluster, and write no Cluster.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
}

/// Clusters that move together.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Wave {
    /// Lower-case letters, digits and dashes.
    #[schemars(length(max = 63), pattern(r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$"))]
    pub name: String,
    /// Its Clusters. `{}` selects all that are left.
    pub selector: ClusterSelector,
    /// How many move at once: a number, or a share of the wave such as `25%`. Without it, one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "amount::<1>")]
    pub max_concurrent: Option<IntOrString>,
    /// How long each cluster must stay healthy before the next wave, such as `30m`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), pattern(DURATION))]
    pub soak: Option<String>,
    /// Wait for `clusterstack rollout approve`, for each target.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub require_approval: bool,
    /// When its clusters may start. Without it, at any time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<Window>,
    /// What must hold in each cluster at the target, and through the soak.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    #[serde(deserialize_with = "release_types::lenient")]
    #[schemars(transform = release_types::checks_schema)]
    pub checks: Vec<Wait>,
    /// Run the charts' test hooks before each Cluster is written, and again after its machines have arrived.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub helm_tests: bool,
    /// What each cluster's Prometheus must say at the same two points, and through the soak.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub metrics: Vec<Metric>,
}

/// A condition on the result of a Prometheus query.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Metric {
    /// What messages call it.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// The Prometheus, in the workload cluster. It is reached through the API server's service proxy.
    pub service: ServicePort,
    /// An instant query in `PromQL`.
    #[schemars(length(max = 4096))]
    pub query: String,
    /// A CEL expression over `value`, such as `value < 0.01`. It must hold for every series of the result.
    #[schemars(length(max = 1024))]
    pub condition: String,
}

/// A port of a Service.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ServicePort {
    /// The Service's namespace.
    #[schemars(length(max = 63))]
    pub namespace: String,
    /// Its name.
    #[schemars(length(max = 63))]
    pub name: String,
    /// The port's number or name.
    pub port: IntOrString,
}

/// What becomes of a cluster whose addons fail before its Cluster is written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnFailure {
    /// It gets its earlier revision back.
    #[default]
    Revert,
    /// It stays as it is.
    Halt,
}

/// Who gives a Cluster its new class and version, once its addons are proven.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ClusterWrites {
    /// The operator does.
    #[default]
    Operator,
    /// Someone else does, such as a tool that applies Clusters from Git. `clusterstack rollout next` says when.
    External,
}

/// A number from `LEAST` on, or a share.
fn amount<const LEAST: u8>(_: &mut SchemaGenerator) -> Schema {
    let pattern = format!("^([{LEAST}-9]|[1-9][0-9]|100)%$");
    json_schema!({"x-kubernetes-int-or-string": true, "minimum": LEAST, "maximum": i32::MAX, "pattern": pattern})
}
