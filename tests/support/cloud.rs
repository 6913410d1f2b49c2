//! Load balancers and volumes in a workload cluster.
//!
//! Kubernetes' own controllers bind, protect and count them. There is no cloud, so a test says when
//! one is released: it lifts the cloud controller's finalizer, or deletes the volume as a driver would.

use serde_json::{Value, json};

use super::api_server::ApiServer;
use super::controllers::Controllers;
use super::kube::Kube;

const LOAD_BALANCER_FINALIZER: &str = "service.kubernetes.io/load-balancer-cleanup";

/// A Service that the cloud controller has not seen yet.
pub fn load_balancer(name: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": name},
        "spec": {"type": "LoadBalancer", "ports": [{"port": 443}]},
    })
}

/// Creates a Service with the finalizer and the address that a cloud controller would give it.
#[track_caller]
pub fn create_load_balancer(kube: &Kube, name: &str) {
    let mut service = load_balancer(name);
    service["metadata"]["finalizers"] = json!([LOAD_BALANCER_FINALIZER]);
    kube.create(&service);
    let ingress = json!([{"hostname": format!("{name}.lb.example.org")}]);
    kube.patch_status(
        "Service",
        name,
        &json!({"loadBalancer": {"ingress": ingress}}),
    );
}

pub fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// Waits until someone has deleted the Service, and lets it go.
#[track_caller]
pub fn release_load_balancer(kube: &Kube, name: &str) {
    kube.wait_until("Service", name, is_deleting);
    kube.patch("Service", name, &json!({"metadata": {"finalizers": null}}));
}

/// Creates a driver's volume that is reserved for a claim in the client's namespace.
#[track_caller]
pub fn create_volume(kube: &Kube, name: &str, claim: &str, reclaim_policy: &str) {
    kube.create(&json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": "disks.example.org"}},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "claimRef": {"namespace": kube.namespace(), "name": claim},
            "csi": {"driver": "disks.example.org", "volumeHandle": format!("disk-{name}")},
            "persistentVolumeReclaimPolicy": reclaim_policy,
        },
    }));
}

pub fn claim(name: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": name},
        "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
    })
}

/// Waits until the volume has lost its claim, and deletes it.
#[track_caller]
pub fn release_volume(kube: &Kube, name: &str) {
    kube.wait_until("PersistentVolume", name, |it| {
        it["status"]["phase"] == "Released"
    });
    kube.delete("PersistentVolume", name);
}

/// Starts the controllers of claims, volumes, quotas and stateful sets.
pub fn storage_controllers(server: &ApiServer) -> Controllers {
    let names = "persistentvolume-binder,pv-protection,pvc-protection,resourcequota,serviceaccount,statefulset";
    Controllers::start(server, names)
}
