//! A file that holds a Cluster, and the objects that it refers to.

use std::path::Path;

use serde_json::Value as Json;

use crate::helm::yaml;
use crate::limits::Limits;
use crate::release::Fault;
use crate::release::load::disk;

/// What the operator would read from the management cluster.
pub struct ClusterFile {
    /// What messages call it.
    pub name: String,
    /// The Cluster itself.
    pub cluster: Json,
    /// The object of `spec.controlPlaneRef`.
    pub control_plane: Option<Json>,
    /// The object of `spec.infrastructureRef`.
    pub infra_cluster: Option<Json>,
}

/// Why a Cluster could not be read from a file.
#[derive(Debug, thiserror::Error)]
pub enum ClusterFileError {
    /// The file itself.
    #[error(transparent)]
    Unreadable(#[from] disk::Error),
    /// Its content.
    #[error(transparent)]
    Invalid(#[from] Fault),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
enum Error {
    #[error("holds no object of kind Cluster in the group cluster.x-k8s.io")]
    NoCluster,
    #[error("holds {0} Clusters; keep the one to render for")]
    SeveralClusters(usize),
    #[error("holds several objects that could be the Cluster's {0}; name one in spec.{0}")]
    Ambiguous(&'static str),
    #[error("the Cluster has no metadata.name")]
    Unnamed,
    #[error("the Cluster's spec.topology.version must be a string such as v1.32.5")]
    Version,
}

impl ClusterFile {
    /// Reads the documents of a file, or the items of a `List` as `kubectl get` prints it.
    ///
    /// Objects without a namespace get `namespace`, as they would from `kubectl apply`.
    pub fn read(path: &Path, namespace: &str, limits: &Limits) -> Result<Self, ClusterFileError> {
        let file = path.to_string_lossy();
        let bytes = disk::read_file(path, limits)?;
        let text = yaml::decode(&bytes).map_err(|error| Fault::of_yaml(&file, "", &error))?;
        let documents =
            yaml::parse_all(&text, limits).map_err(|error| Fault::of_yaml(&file, &text, &error))?;
        let selected =
            Self::select(documents, namespace).map_err(|error| Fault::new(&*file, error))?;
        Ok(Self {
            name: file.into_owned(),
            ..selected
        })
    }

    fn select(documents: Vec<Json>, namespace: &str) -> Result<Self, Error> {
        let mut objects: Vec<Json> = documents.into_iter().flat_map(items).collect();
        for object in &mut objects {
            if let Some(Json::Object(metadata)) = object.get_mut("metadata") {
                metadata.entry("namespace").or_insert(namespace.into());
            }
        }
        let (clusters, others): (Vec<_>, Vec<_>) = objects.into_iter().partition(is_cluster);
        let [cluster] = clusters
            .try_into()
            .map_err(|found: Vec<_>| match found.len() {
                0 => Error::NoCluster,
                count => Error::SeveralClusters(count),
            })?;
        if !cluster["metadata"]["name"].is_string() {
            return Err(Error::Unnamed);
        }
        let version = &cluster["spec"]["topology"]["version"];
        if !version.is_string() && !version.is_null() {
            return Err(Error::Version);
        }
        Ok(Self {
            name: String::new(),
            control_plane: referred(&cluster, "controlPlaneRef", "ControlPlane", &others)?,
            infra_cluster: referred(&cluster, "infrastructureRef", "Cluster", &others)?,
            cluster,
        })
    }

    /// The Kubernetes version that the Cluster asks for.
    pub fn version(&self) -> Option<&str> {
        self.cluster["spec"]["topology"]["version"].as_str()
    }

    /// The Cluster API version that the Cluster is written in.
    pub fn api_version(&self) -> Option<&str> {
        cluster_api_version(&self.cluster)
    }
}

fn items(mut document: Json) -> Vec<Json> {
    let is_list = document["kind"]
        .as_str()
        .is_some_and(|kind| kind.ends_with("List"));
    match document.get_mut("items") {
        Some(Json::Array(items)) if is_list => std::mem::take(items),
        _ => vec![document],
    }
}

fn cluster_api_version(object: &Json) -> Option<&str> {
    object["apiVersion"]
        .as_str()?
        .strip_prefix("cluster.x-k8s.io/")
}

fn is_cluster(object: &Json) -> bool {
    object["kind"] == "Cluster" && cluster_api_version(object).is_some()
}

/// The object that `spec.<field>` names.
///
/// Cluster API fills that field in, so a hand-written Cluster lacks it. The end of the kind,
/// which providers choose by convention, decides then.
fn referred(
    cluster: &Json,
    field: &'static str,
    kind_suffix: &str,
    objects: &[Json],
) -> Result<Option<Json>, Error> {
    let reference = &cluster["spec"][field];
    let mut matching = objects.iter().filter(|object| {
        if reference.is_null() {
            object["kind"]
                .as_str()
                .is_some_and(|kind| kind.ends_with(kind_suffix))
        } else {
            object["kind"] == reference["kind"] && object["metadata"]["name"] == reference["name"]
        }
    });
    match (matching.next(), matching.next()) {
        (_, Some(_)) => Err(Error::Ambiguous(field)),
        (found, None) => Ok(found.cloned()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn cluster(spec: &Json) -> Json {
        let api_version = "cluster.x-k8s.io/v1beta2";
        json!({"apiVersion": api_version, "kind": "Cluster", "metadata": {"name": "a"}, "spec": spec})
    }

    fn object(kind: &str, name: &str) -> Json {
        json!({"kind": kind, "metadata": {"name": name, "namespace": "team"}})
    }

    #[test]
    fn a_reference_decides_and_without_one_the_kind_does() {
        let documents = vec![
            object("Hosted", "other"),
            json!({"kind": "List", "items": [object("Hosted", "a"), object("DemoCluster", "a")]}),
            Json::Null,
            cluster(&json!({"controlPlaneRef": {"kind": "Hosted", "name": "a"}})),
        ];
        let file = ClusterFile::select(documents, "team").unwrap();
        assert_eq!(file.control_plane, Some(object("Hosted", "a")));
        assert_eq!(file.infra_cluster, Some(object("DemoCluster", "a")));
        assert_eq!(file.cluster["metadata"]["namespace"], "team");
    }

    #[test]
    fn nothing_is_guessed() {
        let plain = cluster(&json!({}));
        for (documents, error) in [
            (
                vec![json!("text"), object("Cluster", "a")],
                Error::NoCluster,
            ),
            (
                vec![plain.clone(), plain.clone()],
                Error::SeveralClusters(2),
            ),
            (
                vec![plain, object("ACluster", "a"), object("BCluster", "a")],
                Error::Ambiguous("infrastructureRef"),
            ),
            (
                vec![cluster(&json!({"topology": {"version": 1.3}}))],
                Error::Version,
            ),
        ] {
            assert_eq!(ClusterFile::select(documents, "team").err(), Some(error));
        }
    }
}
