//! Management clusters: an API server with Cluster API's kinds and ours.

use std::path::Path;
use std::process::Command;
use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};

use super::api_server::ApiServer;
use super::kube::{documents, items};
use super::stack::read_folder;
use super::{operator, package_dir};

/// The version in which Cluster API stores its objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClusterApi {
    V1beta1,
    V1beta2,
}

impl ClusterApi {
    pub fn version(self) -> &'static str {
        match self {
            Self::V1beta1 => "v1beta1",
            Self::V1beta2 => "v1beta2",
        }
    }

    /// Our stand-ins for Cluster API's CRDs, and those of the provider `demo`.
    pub fn stand_in_crds(self) -> Vec<Value> {
        let files = read_folder(&package_dir().join("testdata/crds"));
        let core = format!("cluster-api-{}.yaml", self.version());
        [&*core, "demo-provider.yaml"]
            .iter()
            .flat_map(|name| documents(&String::from_utf8_lossy(&files[*name])))
            .collect()
    }

    /// The real CRDs of Cluster API and its Docker and OpenStack providers.
    pub fn real_crds(self, corpus: &Path) -> Vec<Value> {
        let core = match self {
            Self::V1beta1 => "capi-v1.10",
            Self::V1beta2 => "capi-v1.14",
        };
        let mut crds = crds_in(&corpus.join("crds").join(core));
        crds.extend(crds_in(&corpus.join("crds/openstack")));
        // A provider's build adds these labels; its source files lack them.
        for crd in &mut crds {
            let mut versions = items(&crd["spec"]["versions"]).iter();
            let stored = versions.find(|version| version["storage"] == true);
            let stored = stored.expect("a stored version")["name"].clone();
            crd["metadata"]["labels"] =
                json!({format!("cluster.x-k8s.io/{}", self.version()): stored});
        }
        crds
    }
}

pub struct Management {
    pub server: ApiServer,
    pub cluster_api: ClusterApi,
}

impl Management {
    /// Installs `crds` and ours on `server`.
    pub fn on(server: ApiServer, cluster_api: ClusterApi, crds: Vec<Value>) -> Arc<Self> {
        server.kube("default").install(&[crds, our_crds()].concat());
        Arc::new(Self {
            server,
            cluster_api,
        })
    }

    /// A cluster with the stand-in CRDs, for whoever needs all of it.
    pub fn fresh(cluster_api: ClusterApi) -> Arc<Self> {
        Self::on(ApiServer::start(), cluster_api, cluster_api.stand_in_crds())
    }

    /// The audited cluster with the stand-in CRDs, in which each test keeps to a namespace.
    pub fn shared(cluster_api: ClusterApi) -> Arc<Self> {
        fn start(cluster_api: ClusterApi) -> Arc<Management> {
            let crds = cluster_api.stand_in_crds();
            Management::on(ApiServer::audited(), cluster_api, crds)
        }
        static V1BETA1: LazyLock<Arc<Management>> = LazyLock::new(|| start(ClusterApi::V1beta1));
        static V1BETA2: LazyLock<Arc<Management>> = LazyLock::new(|| start(ClusterApi::V1beta2));
        Arc::clone(match cluster_api {
            ClusterApi::V1beta1 => &V1BETA1,
            ClusterApi::V1beta2 => &V1BETA2,
        })
    }
}

/// The audited workload cluster, in which each test keeps to names of its own.
pub fn shared_workload() -> &'static ApiServer {
    static SERVER: LazyLock<ApiServer> = LazyLock::new(ApiServer::audited);
    &SERVER
}

/// What `clusterstack crds` prints.
pub fn our_crds() -> Vec<Value> {
    let output = (Command::new(operator::binary()).arg("crds").output()).expect("run clusterstack");
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "clusterstack crds: {errors}");
    documents(&String::from_utf8_lossy(&output.stdout))
}

pub fn crds_in(folder: &Path) -> Vec<Value> {
    (read_folder(folder).values())
        .flat_map(|file| documents(&String::from_utf8_lossy(file)))
        .collect()
}

/// A CRD of a namespaced kind that takes any fields.
pub fn any_fields_crd(group: &str, version: &str, kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": {
                    "type": "object",
                    "x-kubernetes-preserve-unknown-fields": true,
                }},
            }],
        },
    })
}
