//! Building a Cluster of a release's class.

use serde_json::{Map, Value as Json, json};

use super::variable::Variable;
use super::worker_class::{WorkerClass, worker_classes};
use crate::release::{KubernetesMinor, KubernetesVersion, Release};
use crate::text::enumerate;

/// What a user chooses about a new Cluster, besides its variables.
pub struct NewCluster<'a> {
    pub name: &'a str,
    pub namespace: Option<&'a str>,
    /// The Kubernetes version. The default is the release's.
    pub version: Option<&'a KubernetesVersion>,
    pub control_plane_replicas: i32,
    pub worker_replicas: i32,
    /// The worker class. The default is the first one.
    pub worker_class: Option<&'a str>,
    pub pod_cidrs: &'a [String],
    pub service_cidrs: &'a [String],
}

/// A choice that the release does not offer.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{release} is for Kubernetes {minor}; give --kubernetes-version as v{minor}.<patch>")]
    Version {
        release: String,
        minor: KubernetesMinor,
    },
    #[error("the class has no worker class {wanted:?}; its worker classes: {known}")]
    WorkerClass { wanted: String, known: String },
}

impl NewCluster<'_> {
    /// The Cluster, in the API version of `class`, which is the release's ClusterClass.
    pub fn build(&self, release: &Release, class: &Json) -> Result<Json, Error> {
        let mut topology = json!({
            "version": self.version_for(release)?.to_string(),
            "controlPlane": {"replicas": self.control_plane_replicas},
        });
        let class_name = release.name().class_name();
        if class["apiVersion"] == "cluster.x-k8s.io/v1beta1" {
            topology["class"] = class_name.into();
        } else {
            topology["classRef"] = json!({"name": class_name});
        }
        if let Some(WorkerClass { name, list }) = self.workers(class)? {
            topology["workers"][list] =
                json!([{"name": "workers", "class": name, "replicas": self.worker_replicas}]);
        }
        let network = json!({
            "pods": {"cidrBlocks": self.pod_cidrs},
            "services": {"cidrBlocks": self.service_cidrs},
            "serviceDomain": "cluster.local",
        });
        let mut cluster = json!({
            "apiVersion": class["apiVersion"],
            "kind": "Cluster",
            "metadata": {"name": self.name},
            "spec": {"clusterNetwork": network, "topology": topology},
        });
        if let Some(namespace) = self.namespace {
            cluster["metadata"]["namespace"] = namespace.into();
        }
        Ok(cluster)
    }

    fn version_for(&self, release: &Release) -> Result<KubernetesVersion, Error> {
        let minor = release.name().series.kubernetes();
        let own = || release.metadata().versions.kubernetes.parse().ok();
        let version = self.version.cloned().or_else(own);
        version
            .filter(|it| it.minor() == minor)
            .ok_or_else(|| Error::Version {
                release: release.name().to_string(),
                minor,
            })
    }

    fn workers<'c>(&self, class: &'c Json) -> Result<Option<WorkerClass<'c>>, Error> {
        let classes = worker_classes(class);
        let Some(wanted) = self.worker_class else {
            return Ok(classes.into_iter().next());
        };
        let known = enumerate(classes.iter().map(|it| it.name), ", ");
        match classes.into_iter().find(|it| it.name == wanted) {
            None => Err(Error::WorkerClass {
                wanted: wanted.into(),
                known,
            }),
            found => Ok(found),
        }
    }
}

/// All that is wrong with a Cluster's variables.
#[derive(Default)]
pub struct VariableCheck<'a> {
    /// The variables whose value is missing or invalid, each with the cause.
    pub invalid: Vec<(Variable<'a>, String)>,
    /// A message for each given name that the class does not define.
    pub unknown: Vec<String>,
    /// Whether an extension defines further variables, which only the management cluster knows.
    pub has_external_variables: bool,
}

/// Gives the Cluster these variables, with the types of their schemas in `class`.
pub fn set_variables<'a>(
    cluster: &mut Json,
    class: &'a Json,
    mut given: Map<String, Json>,
) -> VariableCheck<'a> {
    let (known, mut check) = (Variable::all(class), VariableCheck::default());
    let names = enumerate(known.iter().map(|it| &it.name), ", ");
    check.unknown = (given.keys())
        .filter(|name| known.iter().all(|it| it.name != **name))
        .map(|name| format!("the class defines no variable {name:?}; its variables: {names}"))
        .collect();
    let patches = class["spec"]["patches"].as_array().into_iter().flatten();
    check.has_external_variables =
        (patches.map(|it| &it["external"]["discoverVariablesExtension"])).any(Json::is_string);
    for variable in known {
        if let Some(value) = given.get_mut(&variable.name) {
            variable.give_types(value);
        }
        if let Err(why) = variable.check(given.get(&variable.name)) {
            check.invalid.push((variable, why));
        }
    }
    if !given.is_empty() {
        cluster["spec"]["topology"]["variables"] = (given.into_iter())
            .map(|(name, value)| json!({"name": name, "value": value}))
            .collect();
    }
    check
}
