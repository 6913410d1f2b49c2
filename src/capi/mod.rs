//! A view of Cluster API's objects, in v1beta1 and v1beta2. It does no I/O.

pub mod class;
mod json;
pub mod machines;
pub mod status;

use std::collections::BTreeMap;

use kube::core::Version;
use serde::Deserialize;
use serde_json::Value as Json;

use crate::digest::digest;
use crate::key::Key;
use crate::release::{Release, ReleaseName};
pub use json::{items, text};

pub const GROUP: &str = "cluster.x-k8s.io";
pub const CLUSTER_CRD: &str = "clusters.cluster.x-k8s.io";
pub const CLASS_CRD: &str = "clusterclasses.cluster.x-k8s.io";
pub const KUBECONFIG_SUFFIX: &str = "-kubeconfig";
/// The labels by which a CRD says which of its versions Cluster API may read, the newer contract first.
pub const CONTRACT_LABELS: [&str; 2] = ["cluster.x-k8s.io/v1beta2", "cluster.x-k8s.io/v1beta1"];
/// On the CRDs of a Cluster API that was installed with its controllers.
pub const PROVIDER_LABEL: &str = "cluster.x-k8s.io/provider";
/// Makes `clusterctl move` take an object that nothing else leads it to.
pub const MOVE_LABEL: &str = "clusterctl.cluster.x-k8s.io/move";

/// Annotations of Cluster API and clusterctl.
pub mod annotation {
    pub const PAUSED: &str = "cluster.x-k8s.io/paused";
    /// `clusterctl move` is about to delete the object, which it has copied. It drops all other annotations.
    pub const DELETE_FOR_MOVE: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";
    /// What the annotations start with that keep a new version from the control plane.
    pub const BEFORE_UPGRADE: &str = "before-upgrade.hook.cluster.cluster.x-k8s.io";
    /// On the topology of a deployment or a pool, these keep a new version from its machines.
    pub const DEFERRING: [&str; 2] = [
        "topology.cluster.x-k8s.io/defer-upgrade",
        "topology.cluster.x-k8s.io/hold-upgrade-sequence",
    ];
    pub const NO_VERSION_CHECK: &str =
        "unsafe.topology.cluster.x-k8s.io/disable-update-version-check";
}

/// What the controllers decide by. Two views are equal if a reconcile would do the same for both.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterView {
    /// The ClusterStackRelease that its class belongs to, if the class is named like one.
    pub release: Option<Key>,
    /// The Kubernetes version that it asks for.
    pub version: String,
    /// Says which annotation keeps a new version from its control plane or its workers.
    pub upgrade_hold: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub initialized: bool,
    pub paused: bool,
    pub deleting: bool,
    /// Changes with all but the status, and with the parts of that which every ClusterAddon depends on.
    pub intent: String,
    status: String,
}

impl ClusterView {
    pub fn of(cluster: &Json) -> Self {
        let (metadata, spec, status) = (&cluster["metadata"], &cluster["spec"], &cluster["status"]);
        let release = class_of(cluster).and_then(|class| {
            let name = ReleaseName::parse(&class.name).ok()?;
            (name.class_name() == class.name).then(|| Key::new(class.namespace, name.object_name()))
        });
        let mut conditions = items(&status["conditions"]).iter();
        let initialized = status["initialization"]["controlPlaneInitialized"] == true
            || conditions.any(|found| {
                found["type"] == "ControlPlaneInitialized" && found["status"] == "True"
            });
        let written =
            ["uid", "labels", "annotations", "deletionTimestamp"].map(|field| &metadata[field]);
        let topology = status::topology(cluster).map(|it| (it.reason, it.message));
        Self {
            release,
            version: version_of(cluster).unwrap_or_default().into(),
            upgrade_hold: (upgrade_hold(cluster))
                .map(|it| format!("the Cluster's annotation {it} holds it"))
                .or_else(|| deferred_workers(cluster)),
            labels: labels_of(cluster),
            initialized,
            paused: spec["paused"] == true || has_annotation(cluster, annotation::PAUSED),
            deleting: !metadata["deletionTimestamp"].is_null(),
            intent: digest(&(written, spec, initialized, topology)),
            status: digest(status),
        }
    }
}

/// The namespace and name of a Cluster.
pub fn key_of(cluster: &Json) -> Key {
    let [namespace, name] = ["namespace", "name"].map(|field| text(&cluster["metadata"][field]));
    Key::new(namespace.unwrap_or_default(), name.unwrap_or_default())
}

/// The Cluster's ClusterClass, if it has one.
pub fn class_of(cluster: &Json) -> Option<Key> {
    let topology = &cluster["spec"]["topology"];
    let name = text(&topology["classRef"]["name"]).or(text(&topology["class"]))?;
    let namespace = text(&topology["classRef"]["namespace"])
        .or(text(&topology["classNamespace"]))
        .or(text(&cluster["metadata"]["namespace"]))?;
    Some(Key::new(namespace, name))
}

pub fn labels_of(object: &Json) -> BTreeMap<String, String> {
    BTreeMap::deserialize(&object["metadata"]["labels"]).unwrap_or_default()
}

pub fn has_annotation(object: &Json, name: &str) -> bool {
    !object["metadata"]["annotations"][name].is_null()
}

/// The first of the Cluster's annotations that hold an upgrade back.
pub fn upgrade_hold(cluster: &Json) -> Option<&str> {
    let mut names = cluster["metadata"]["annotations"].as_object()?.keys();
    (names.find(|name| name.starts_with(annotation::BEFORE_UPGRADE))).map(String::as_str)
}

/// Names the first workers of the topology whose upgrade is deferred.
pub fn deferred_workers(cluster: &Json) -> Option<String> {
    let lists = cluster["spec"]["topology"]["workers"].as_object()?.values();
    lists.flat_map(items).find_map(|workers| {
        let mut names = annotation::DEFERRING.into_iter();
        let annotation = names.find(|it| has_annotation(workers, it))?;
        let name = text(&workers["name"])?;
        Some(format!(
            "the annotation {annotation} holds its workers {name}"
        ))
    })
}

/// The Kubernetes version that the Cluster asks for.
pub fn version_of(cluster: &Json) -> Option<&str> {
    text(&cluster["spec"]["topology"]["version"])
}

/// A digest of all of an object but the server's bookkeeping.
pub fn content_digest(object: &Json) -> String {
    let metadata = ["uid", "labels", "annotations"].map(|field| &object["metadata"][field]);
    digest(&(metadata, &object["spec"], &object["status"]))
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

/// Gives the Cluster the release's class, and its Kubernetes version if the minor version differs.
pub fn move_to(cluster: &mut Json, release: &Release) {
    let minor = release.name().series.kubernetes();
    let own = version_of(cluster).filter(|it| it.parse().ok() == Some(minor));
    let version = own
        .unwrap_or(&release.metadata().versions.kubernetes)
        .to_owned();
    set_topology(cluster, &release.name().class_name(), &version);
}

/// The version of a provider's kind that Cluster API reads, by the contract labels of its CRD.
pub fn contract_version(labels: &BTreeMap<String, String>) -> Option<&str> {
    preferred_api_version(
        CONTRACT_LABELS
            .iter()
            .find_map(|label| labels.get(*label))?,
    )
}

/// The newest of the versions in a contract label, such as `v1alpha1_v1beta1`.
fn preferred_api_version(versions: &str) -> Option<&str> {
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
        assert_eq!(
            preferred_api_version("v1beta10_v1_v1beta2_v2alpha1"),
            Some("v1")
        );
    }
}
