//! Reading Cluster API's Clusters, in v1beta1 and v1beta2.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::core::Version;
use serde::Deserialize;
use serde_json::Value as Json;

use super::Operator;
use super::interests::Party;
use super::problem::{Context, Problem};
use super::queue::Key;
use crate::cluster::{Discovery, Kind, Path, digest};
use crate::release::ReleaseName;

pub const GROUP: &str = "cluster.x-k8s.io";
pub const CLUSTER_CRD: &str = "clusters.cluster.x-k8s.io";
pub const KUBECONFIG_SUFFIX: &str = "-kubeconfig";
/// The API server's bound on an object's name.
pub const MAX_NAME_LENGTH: usize = 253;
/// The labels by which a CRD says which of its versions Cluster API may read, the newer contract first.
pub const CONTRACT_LABELS: [&str; 2] = ["cluster.x-k8s.io/v1beta2", "cluster.x-k8s.io/v1beta1"];
/// The CRD watch refreshes discovery when Cluster API changes, so a pass may use an old answer.
pub const DISCOVERY_MAX_AGE: Duration = Duration::from_mins(5);

/// What the controllers decide by. Two views are equal if a pass would do the same for both.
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

fn text(value: &Json) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// The Cluster kind in the `wanted` version where that is served, or else in the newest one that is understood.
pub fn cluster_kind<'a>(discovery: &'a Discovery, wanted: Option<&str>) -> Option<&'a Kind> {
    let in_version = |version: &str| {
        discovery
            .versions_of(GROUP, "Cluster")
            .find(|kind| kind.version == version)
    };
    wanted
        .into_iter()
        .chain(["v1beta2", "v1beta1"])
        .find_map(in_version)
}

/// Reads a Cluster from the server.
pub async fn read_cluster(
    operator: &Operator,
    key: &Key,
    version: Option<&str>,
) -> Result<Option<Json>, Problem> {
    let discovery = operator.discovery(DISCOVERY_MAX_AGE).await?;
    let Some(kind) = cluster_kind(&discovery, version) else {
        return Ok(None);
    };
    let path = kind.collection(Some(&key.namespace)).join(&key.name);
    operator
        .management
        .get(&path)
        .await
        .doing(format!("reading Cluster {key}"))
}

/// The Clusters that use a release, from a fresh read, as a delete needs it.
pub async fn users_of(operator: &Operator, release: &Key) -> Result<Vec<Key>, Problem> {
    let discovery = operator.discovery(Duration::ZERO).await?;
    let Some(kind) = cluster_kind(&discovery, None) else {
        let path = Path::all::<CustomResourceDefinition>(None).join(CLUSTER_CRD);
        let crd = operator.management.metadata(&path).await;
        let is_installed = crd
            .doing(format!("reading the CRD {CLUSTER_CRD}"))?
            .is_some();
        let unknown = Problem::retry(
            "ApiMissing",
            "Clusters are served neither as v1beta2 nor as v1beta1",
        );
        return if is_installed {
            Err(unknown)
        } else {
            Ok(Vec::new())
        };
    };
    let if_user = |cluster: Json| {
        let metadata = &cluster["metadata"];
        let key = Key::new(text(&metadata["namespace"])?, text(&metadata["name"])?);
        (ClusterView::of(&cluster).release.as_ref() == Some(release)).then_some(key)
    };
    let path = kind.collection(operator.settings.namespace.as_deref());
    operator
        .management
        .list(&path, if_user)
        .await
        .doing("listing Clusters")
}

/// What to call a Cluster in a message about a release. Other tenants' names are not its to know.
pub fn name_for(cluster: &Key, release: &Key) -> String {
    if cluster.namespace == release.namespace {
        format!("Cluster {}", cluster.name)
    } else {
        format!("a Cluster in namespace {}", cluster.namespace)
    }
}

/// Reads the object that a field of the Cluster's spec refers to, if the field is set.
///
/// It is looked for in the Cluster's namespace only, whatever the reference says.
/// `reader` gets a pass when it changes.
pub async fn read_referenced(
    operator: &Operator,
    cluster: &Json,
    field: &str,
    reader: Option<&Party>,
) -> Result<Option<Json>, Problem> {
    let reference = &cluster["spec"][field];
    let (Some(kind), Some(name)) = (text(&reference["kind"]), text(&reference["name"])) else {
        return Ok(None);
    };
    let unusable = |why: &str| {
        Problem::retry(
            "ReferenceUnreadable",
            format!("spec.{field} of the Cluster names {kind} {name}, {why}"),
        )
    };

    let mut found = referenced_kind(operator, DISCOVERY_MAX_AGE, reference).await?;
    if found.is_none() {
        found = referenced_kind(operator, Duration::from_secs(1), reference).await?;
    }
    let kind = found.ok_or_else(|| {
        unusable("whose CRD is not installed or has no Cluster API contract label")
    })?;
    if !kind.namespaced || kind.group.is_empty() {
        return Err(unusable("which is no provider's object"));
    }
    let namespace = text(&cluster["metadata"]["namespace"]).unwrap_or_default();
    if let Some(reader) = reader {
        operator
            .interests
            .note(reader, &kind, Key::new(namespace, name));
    }
    let path = kind.collection(Some(namespace)).join(name);
    match operator.management.get(&path).await {
        Ok(None) => Err(unusable("which does not exist")),
        Ok(found) => Ok(found),
        Err(error) => Err(unusable(&format!("which cannot be read: {error}"))),
    }
}

async fn referenced_kind(
    operator: &Operator,
    max_age: Duration,
    reference: &Json,
) -> Result<Option<Kind>, Problem> {
    let discovery = operator.discovery(max_age).await?;
    let name = text(&reference["kind"]).unwrap_or_default();
    if let Some(api_version) = text(&reference["apiVersion"]) {
        return Ok(discovery.find(api_version, name).cloned());
    }
    let group = text(&reference["apiGroup"]).unwrap_or_default();
    let Some(any) = discovery.versions_of(group, name).next() else {
        return Ok(None);
    };
    let crd = format!("{}.{group}", any.plural);
    let labels = if let Some(known) = operator.crds.get(&Key::new("", &crd)) {
        known.contracts.clone()
    } else {
        let path = Path::all::<CustomResourceDefinition>(None).join(&crd);
        let read = operator.management.metadata(&path).await;
        let read = read.doing(format!("reading the CRD {crd}"))?;
        read.and_then(|crd| crd.labels).unwrap_or_default()
    };
    let versions = CONTRACT_LABELS.iter().find_map(|label| labels.get(*label));
    let version = versions.and_then(|versions| newest(versions));
    let mut served = discovery.versions_of(group, name);
    Ok(served
        .find(|kind| Some(kind.version.as_str()) == version)
        .cloned())
}

/// The newest of the versions in a contract label, such as `v1alpha1_v1beta1`.
fn newest(versions: &str) -> Option<&str> {
    versions
        .split('_')
        .max_by_key(|version| Version::parse(version).priority())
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
