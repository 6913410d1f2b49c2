//! A view of Cluster API's Clusters, in v1beta1 and v1beta2. It does no I/O.

use std::collections::BTreeMap;

use kube::core::Version;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::digest::digest;
use crate::key::Key;
use crate::release::ReleaseName;

pub const GROUP: &str = "cluster.x-k8s.io";
pub const CLUSTER_CRD: &str = "clusters.cluster.x-k8s.io";
pub const KUBECONFIG_SUFFIX: &str = "-kubeconfig";
/// The labels by which a CRD says which of its versions Cluster API may read, the newer contract first.
pub const CONTRACT_LABELS: [&str; 2] = ["cluster.x-k8s.io/v1beta2", "cluster.x-k8s.io/v1beta1"];

/// What the controllers decide by. Two views are equal if a reconcile would do the same for both.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterView {
    /// The ClusterStackRelease that its class belongs to, if the class is named like one.
    pub release: Option<Key>,
    pub labels: BTreeMap<String, String>,
    pub initialized: bool,
    pub paused: bool,
    pub deleting: bool,
    /// Changes with whatever a values template may read.
    content: String,
}

impl ClusterView {
    pub fn of(cluster: &Json) -> Self {
        let (metadata, spec, status) = (&cluster["metadata"], &cluster["spec"], &cluster["status"]);
        let topology = &spec["topology"];
        let class = text(&topology["classRef"]["name"]).or(text(&topology["class"]));
        let namespace = text(&topology["classRef"]["namespace"])
            .or(text(&topology["classNamespace"]))
            .or(text(&metadata["namespace"]));
        let release = class.and_then(|class| {
            ReleaseName::parse(class)
                .ok()
                .filter(|name| name.class_name() == class)
        });
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        Self {
            release: release
                .zip(namespace)
                .map(|(name, namespace)| Key::new(namespace, name.object_name())),
            labels: labels_of(cluster),
            initialized: status["initialization"]["controlPlaneInitialized"] == true
                || conditions.any(|found| {
                    found["type"] == "ControlPlaneInitialized" && found["status"] == "True"
                }),
            paused: spec["paused"] == true
                || !metadata["annotations"]["cluster.x-k8s.io/paused"].is_null(),
            deleting: !metadata["deletionTimestamp"].is_null(),
            content: content_digest(cluster),
        }
    }
}

/// The namespace and name of a Cluster.
pub fn key_of(cluster: &Json) -> Key {
    let [namespace, name] = ["namespace", "name"].map(|field| text(&cluster["metadata"][field]));
    Key::new(namespace.unwrap_or_default(), name.unwrap_or_default())
}

pub fn labels_of(object: &Json) -> BTreeMap<String, String> {
    BTreeMap::deserialize(&object["metadata"]["labels"]).unwrap_or_default()
}

/// A digest of all of an object but the server's bookkeeping.
pub fn content_digest(object: &Json) -> String {
    let metadata = ["uid", "labels", "annotations"].map(|field| &object["metadata"][field]);
    digest(&(metadata, &object["spec"], &object["status"]))
}

/// A string that is not empty.
pub fn text(value: &Json) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// Sets the class and the Kubernetes version, in whichever fields the Cluster has.
pub fn set_topology(cluster: &mut Json, class: &str, version: &str) {
    for (field, value) in [
        ("class", class),
        ("classRef/name", class),
        ("version", version),
    ] {
        if let Some(old) = cluster.pointer_mut(&format!("/spec/topology/{field}")) {
            *old = value.into();
        }
    }
}

/// The version of a provider's kind that Cluster API reads, by the contract labels of its CRD.
pub fn contract_version(labels: &BTreeMap<String, String>) -> Option<&str> {
    newest(
        CONTRACT_LABELS
            .iter()
            .find_map(|label| labels.get(*label))?,
    )
}

/// The newest of the versions in a contract label, such as `v1alpha1_v1beta1`.
fn newest(versions: &str) -> Option<&str> {
    (versions.split('_')).max_by_key(|version| Version::parse(version).priority())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn release_of(topology: &Json) -> Option<String> {
        let cluster = json!({"metadata": {"namespace": "home"}, "spec": {"topology": topology}});
        ClusterView::of(&cluster).release.map(|key| key.to_string())
    }

    #[test]
    fn the_class_names_the_release_in_both_api_versions() {
        for (topology, release) in [
            (json!({"class": "a-b-1-32-v1"}), Some("home/a-b-1-32-v1")),
            (
                json!({"class": "a-b-1-32-v1", "classNamespace": "shared"}),
                Some("shared/a-b-1-32-v1"),
            ),
            (
                json!({"classRef": {"name": "a-b-1-32-v0-sha.abc", "namespace": "shared"}}),
                Some("shared/a-b-1-32-v0-sha-abc"),
            ),
            (json!({"class": "a-b-1-32-v0-sha-abc"}), None),
            (json!({"class": "quick-start"}), None),
            (json!(null), None),
        ] {
            assert_eq!(release_of(&topology).as_deref(), release, "{topology}");
        }
    }

    #[test]
    fn the_latched_ready_flag_is_not_initialization() {
        let initialized = |status: Json| ClusterView::of(&json!({"status": status})).initialized;
        assert!(initialized(
            json!({"conditions": [{"type": "ControlPlaneInitialized", "status": "True"}]})
        ));
        assert!(initialized(
            json!({"initialization": {"controlPlaneInitialized": true}})
        ));
        assert!(!initialized(json!({"controlPlaneReady": true})));
    }

    #[test]
    fn contract_versions_are_ordered_as_kubernetes_orders_them() {
        assert_eq!(newest("v1beta10_v1_v1beta2_v2alpha1"), Some("v1"));
    }
}
