//! The work of the Docker and kubeadm providers, without any container.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::api_server::User;
use super::kube::{Kube, Refusal, text};
use super::management::shared_workload;

/// Brings up whatever Cluster API asks for in one namespace, on the shared workload cluster.
pub struct Providers {
    switches: Arc<Switches>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Switches {
    is_stopped: AtomicBool,
    holds_control_plane: AtomicBool,
    holds_workers: AtomicBool,
}

impl Providers {
    pub fn start(kube: &Kube) -> Self {
        let (kube, switches) = (kube.clone(), Arc::<Switches>::default());
        let own = switches.clone();
        let thread = thread::spawn(move || {
            while !own.is_stopped.load(Relaxed) {
                for cluster in kube.list("Cluster") {
                    let is_left = cluster["spec"]["paused"] == true
                        || !cluster["metadata"]["deletionTimestamp"].is_null();
                    // An object may go at any moment, and the next round tries again.
                    if !is_left && let Err(refusal) = provide(&kube, &cluster, &own) {
                        println!("providers: {}", refusal.message);
                    }
                }
                thread::sleep(Duration::from_millis(300));
            }
        });
        let thread = Some(thread);
        Self { switches, thread }
    }

    /// Whether the control plane stays at the version that it has.
    pub fn hold_control_plane(&self, is_held: bool) {
        self.switches.holds_control_plane.store(is_held, Relaxed);
    }

    /// Whether new workers fail to come up, so that the old ones stay.
    pub fn hold_workers(&self, is_held: bool) {
        self.switches.holds_workers.store(is_held, Relaxed);
    }
}

impl Drop for Providers {
    fn drop(&mut self) {
        self.switches.is_stopped.store(true, Relaxed);
        self.thread.take().map(JoinHandle::join);
    }
}

fn provide(kube: &Kube, cluster: &Value, switches: &Switches) -> Result<(), Refusal> {
    let name = text(&cluster["metadata"]["name"]);
    let Some(infrastructure) = find(kube, &cluster["spec"]["infrastructureRef"]) else {
        return Ok(());
    };
    let endpoint = json!({"controlPlaneEndpoint": {"host": "127.0.0.1", "port": 6443}});
    provision(kube, &infrastructure, &endpoint)?;

    if let Some(control_plane) = find(kube, &cluster["spec"]["controlPlaneRef"])
        && control_plane["status"]["version"] != control_plane["spec"]["version"]
        && !switches.holds_control_plane.load(Relaxed)
    {
        let kubeconfig = shared_workload().kubeconfig(User::Operator).to_string();
        let secret = format!("{name}-kubeconfig");
        if kube.find("Secret", &secret).is_none() {
            kube.try_apply(&json!({
                "apiVersion": "v1",
                "kind": "Secret",
                "type": "cluster.x-k8s.io/secret",
                "metadata": {"name": secret, "labels": {"cluster.x-k8s.io/cluster-name": name}},
                "data": {"value": BASE64_STANDARD.encode(kubeconfig)},
            }))?;
        }
        let status = json!({
            "initialization": {"controlPlaneInitialized": true},
            "version": control_plane["spec"]["version"],
            "replicas": 1, "readyReplicas": 1, "availableReplicas": 1, "upToDateReplicas": 1,
        });
        set_status(kube, &control_plane, &status)?;
    }
    let mut machines = kube.list("Machine");
    machines.retain(|it| it["spec"]["clusterName"] == name && it["status"]["nodeRef"].is_null());
    for machine in machines
        .iter()
        .filter(|_| !switches.holds_workers.load(Relaxed))
    {
        boot(kube, machine)?;
    }
    Ok(())
}

fn boot(kube: &Kube, machine: &Value) -> Result<(), Refusal> {
    let (spec, name) = (&machine["spec"], text(&machine["metadata"]["name"]));
    let parts = [&spec["bootstrap"]["configRef"], &spec["infrastructureRef"]];
    let [Some(bootstrap), Some(infrastructure)] = parts.map(|it| find(kube, it)) else {
        return Ok(());
    };
    let created = json!({"initialization": {"dataSecretCreated": true}, "dataSecretName": name});
    set_status(kube, &bootstrap, &created)?;
    let id = json!({"providerID": format!("docker:////{name}")});
    provision(kube, &infrastructure, &id)?;

    let nodes = shared_workload().kube("");
    if nodes.find("Node", name).is_none() {
        nodes.try_apply(
            &json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": id}),
        )?;
        let conditions = ["Ready", "MemoryPressure", "DiskPressure", "PIDPressure"].map(|type_| {
            json!({"type": type_, "status": if type_ == "Ready" { "True" } else { "False" }})
        });
        let status =
            json!({"conditions": conditions, "nodeInfo": {"kubeletVersion": spec["version"]}});
        nodes.try_patch_status("Node", name, &status)?;
    }
    Ok(())
}

fn find(kube: &Kube, reference: &Value) -> Option<Value> {
    kube.find(reference["kind"].as_str()?, reference["name"].as_str()?)
}

fn provision(kube: &Kube, object: &Value, spec: &Value) -> Result<(), Refusal> {
    if object["status"]["initialization"]["provisioned"] == true {
        return Ok(());
    }
    let (kind, name) = (text(&object["kind"]), text(&object["metadata"]["name"]));
    kube.try_patch(kind, name, &json!({"spec": spec}))?;
    set_status(
        kube,
        object,
        &json!({"initialization": {"provisioned": true}}),
    )
}

fn set_status(kube: &Kube, object: &Value, status: &Value) -> Result<(), Refusal> {
    kube.try_patch_status(
        text(&object["kind"]),
        text(&object["metadata"]["name"]),
        status,
    )
}
