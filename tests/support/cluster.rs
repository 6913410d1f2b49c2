//! Clusters, with the part that Cluster API's controllers would play.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::api_server::{ApiServer, User};
use super::kube::{Kube, text};
use super::management::ClusterApi;

/// A Cluster of the provider `demo`, to be adjusted and then created.
pub struct Cluster {
    kube: Kube,
    api: ClusterApi,
    pub name: String,
    pub class: String,
    pub class_namespace: Option<String>,
    pub version: String,
    /// The objects that the Cluster refers to, without their metadata.
    pub control_plane: Value,
    pub infrastructure: Value,
}

impl Cluster {
    pub fn new(kube: &Kube, api: ClusterApi, name: &str, class: &str) -> Self {
        Self {
            kube: kube.clone(),
            api,
            name: name.to_owned(),
            class: class.to_owned(),
            class_namespace: None,
            version: "v1.34.1".to_owned(),
            control_plane: json!({
                "apiVersion": "controlplane.cluster.x-k8s.io/v1alpha1",
                "kind": "DemoControlPlane",
                "spec": {"replicas": 3},
            }),
            infrastructure: json!({
                "apiVersion": "infrastructure.cluster.x-k8s.io/v1alpha1",
                "kind": "DemoCluster",
                "spec": {"region": "north"},
            }),
        }
    }

    /// The name of its ClusterAddon.
    pub fn addon(&self) -> String {
        format!("cluster-addon-{}", self.name)
    }

    /// The name of one of the objects that the `testdata` stacks install on it.
    pub fn object_name(&self, suffix: &str) -> String {
        format!("{}-{suffix}", self.name)
    }

    pub fn object(&self) -> Value {
        let mut topology = json!({"version": self.version});
        match self.api {
            ClusterApi::V1beta1 => {
                topology["class"] = json!(self.class);
                if let Some(namespace) = &self.class_namespace {
                    topology["classNamespace"] = json!(namespace);
                }
            }
            ClusterApi::V1beta2 => {
                topology["classRef"] = json!({"name": self.class});
                if let Some(namespace) = &self.class_namespace {
                    topology["classRef"]["namespace"] = json!(namespace);
                }
            }
        }
        json!({
            "apiVersion": format!("cluster.x-k8s.io/{}", self.api.version()),
            "kind": "Cluster",
            "metadata": {"name": self.name, "namespace": self.kube.namespace()},
            "spec": {
                "topology": topology,
                "clusterNetwork": {"pods": {"cidrBlocks": ["192.168.0.0/16"]}},
                "controlPlaneEndpoint": {"host": "api.example.org", "port": 6443},
                "controlPlaneRef": self.reference(&self.control_plane),
                "infrastructureRef": self.reference(&self.infrastructure),
            },
        })
    }

    fn reference(&self, object: &Value) -> Value {
        let mut reference = json!({"kind": object["kind"], "name": self.name});
        match self.api {
            ClusterApi::V1beta1 => {
                reference["apiVersion"] = object["apiVersion"].clone();
                reference["namespace"] = json!(self.kube.namespace());
            }
            ClusterApi::V1beta2 => {
                reference["apiGroup"] = json!(text(&object["apiVersion"]).split('/').next());
            }
        }
        reference
    }

    /// Creates the Cluster and what it refers to. It has no control plane yet.
    pub fn create(&self) {
        for mut part in [self.control_plane.clone(), self.infrastructure.clone()] {
            part["metadata"] = json!({"name": self.name});
            self.kube.apply(&part);
        }
        self.kube.apply(&self.object());
    }

    /// Writes the Secret through which the operator reaches the workload cluster.
    pub fn write_kubeconfig(&self, kubeconfig: &Value) {
        self.kube.apply(&json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "cluster.x-k8s.io/secret",
            "metadata": {
                "name": format!("{}-kubeconfig", self.name),
                "labels": {"cluster.x-k8s.io/cluster-name": format!("{:.63}", self.name)},
            },
            "data": {"value": BASE64_STANDARD.encode(kubeconfig.to_string())},
        }));
    }

    /// Reports in the Cluster's status that its control plane is initialized.
    pub fn initialize(&self) {
        let mut status = json!({"conditions": [{
            "type": "ControlPlaneInitialized",
            "status": "True",
            "reason": "Initialized",
            "message": "The control plane answers",
            "lastTransitionTime": jiff::Timestamp::now().strftime("%FT%TZ").to_string(),
        }]});
        if self.api == ClusterApi::V1beta2 {
            status["initialization"] = json!({"controlPlaneInitialized": true});
        }
        self.kube.patch_status("Cluster", &self.name, &status);
    }

    /// Creates the Cluster, with `workload` as its initialized control plane.
    pub fn provision(&self, workload: &ApiServer) {
        self.create();
        self.write_kubeconfig(&workload.kubeconfig(User::Operator));
        self.initialize();
    }
}
