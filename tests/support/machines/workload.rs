//! A workload cluster with one control-plane Machine and one worker.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::proxy::Proxy;
use crate::support::api_server::ApiServer;
use crate::support::kube::{Kube, text};
use crate::support::stack::Stack;
use crate::support::status::is_true;

pub struct Workload {
    /// The name of its Cluster.
    pub name: String,
    /// Holds its addons, pods and disruption budgets.
    pub server: ApiServer,
    proxy: Proxy,
    /// The Cluster's namespace on the management cluster.
    management: Kube,
}

impl Workload {
    /// Creates the Cluster, and does not wait for its Machines.
    pub(super) fn create(management: &Kube, name: &str, stack: &Stack) -> Self {
        Self::create_with(management, name, |workload| workload.manifest(stack))
    }

    /// The same, for a Cluster that is written in another way.
    pub fn create_with(
        management: &Kube,
        name: &str,
        manifest: impl FnOnce(&Self) -> Value,
    ) -> Self {
        let server = ApiServer::start();
        // The addons go there.
        server.kube("").create_namespace(management.namespace());
        let workload = Self {
            name: name.to_owned(),
            proxy: Proxy::start(&server),
            server,
            management: management.clone(),
        };
        workload.write_kubeconfig();
        management.apply(&manifest(&workload));
        let port = |cluster: &Value| cluster["spec"]["controlPlaneEndpoint"]["port"].as_u64();
        let cluster = management.wait_until("Cluster", name, |it| port(it).is_some());
        let port = port(&cluster).and_then(|it| it.try_into().ok());
        workload.proxy.set_in_memory_port(port.expect("a port"));
        workload
    }

    /// Its Cluster, as someone would write that for the release.
    pub fn manifest(&self, stack: &Stack) -> Value {
        json!({
            "apiVersion": "cluster.x-k8s.io/v1beta2",
            "kind": "Cluster",
            "metadata": {"name": self.name, "namespace": self.management.namespace()},
            "spec": {"topology": {
                "classRef": {"name": stack.class_name()},
                "version": format!("v{}.1", stack.kubernetes),
                "controlPlane": {"replicas": 1},
                "workers": {"machineDeployments": [{"name": "pool", "class": "default-worker", "replicas": 1}]},
            }},
        })
    }

    /// The control plane's manager leaves a Secret of the type `Opaque` alone.
    fn write_kubeconfig(&self) {
        self.management.apply(&json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "type": "Opaque",
            "metadata": {
                "name": format!("{}-kubeconfig", self.name),
                "labels": {"cluster.x-k8s.io/cluster-name": self.name},
            },
            "data": {"value": BASE64_STANDARD.encode(self.proxy.kubeconfig().to_string())},
        }));
    }

    /// The name of its ClusterAddon.
    pub fn addon(&self) -> String {
        format!("cluster-addon-{}", self.name)
    }

    pub fn cluster(&self) -> Value {
        self.management.get("Cluster", &self.name)
    }

    pub fn machines(&self) -> Vec<Value> {
        let mut machines = self.management.list("Machine");
        machines.retain(|it| it["spec"]["clusterName"] == self.name);
        machines
    }

    /// The Node of its only worker.
    #[track_caller]
    pub fn worker_node(&self) -> String {
        let mut workers = self.machines();
        workers.retain(is_worker);
        assert_eq!(workers.len(), 1);
        text(&workers[0]["status"]["nodeRef"]["name"]).to_owned()
    }

    /// Fails unless both Machines are available, and Cluster API has nothing left to do.
    pub fn check_at_rest(&self) -> Result<(), String> {
        let (cluster, machines) = (self.cluster(), self.machines());
        let conditions = [
            "Available",
            "TopologyReconciled",
            "ControlPlaneMachinesUpToDate",
            "WorkerMachinesUpToDate",
        ];
        let is_at_rest = conditions.iter().all(|it| is_true(&cluster, it))
            && machines.len() == 2
            && machines.iter().all(|it| is_true(it, "Available"));
        (is_at_rest.then_some(())).ok_or_else(|| format!("{}: {:#}", self.name, cluster["status"]))
    }
}

pub fn is_worker(machine: &Value) -> bool {
    machine["metadata"]["labels"]["cluster.x-k8s.io/control-plane"].is_null()
}
