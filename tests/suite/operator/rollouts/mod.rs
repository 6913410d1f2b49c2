//! Staged rollouts: one test for each mechanism. The tables in `src/rollout` have the cases of the decisions.

mod commands;
mod failed_reverts;
mod failures;
mod git;
mod input;
mod machines;
mod membership;
mod patience;
mod preview;
mod refusals;
mod restarts;
mod retries;
mod returns;
pub mod reverts;
mod revisions;
mod steps;
mod tenants;

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::operator::life::{core, map, workload};
use crate::support::api_server::ApiServer;
use crate::support::cluster::Cluster;
use crate::support::fleet::{Fleet, release, wave, with_objects};
use crate::support::kube::{Kube, documents, text};
use crate::support::management::{ClusterApi, Management, any_fields_crd, shared_workload};
use crate::support::site::Site;
use crate::support::stack::Stack;

/// A fleet whose stack has the release `v1` for Kubernetes 1.34.
fn fleet() -> (Fleet<'static>, Stack) {
    let mut fleet = Fleet::on(Site::start(), shared_workload());
    let first = fleet.offer(release(34, "v1"));
    (fleet, first)
}

/// The spec for the waves `dev` and `prod`, with further fields for each.
fn two_waves(dev: Value, prod: Value) -> Value {
    json!({"waves": [wave("dev", dev), wave("prod", prod)]})
}

fn plain() -> Value {
    two_waves(json!({}), json!({}))
}

fn with(mut spec: Value, field: &str, value: impl Into<Value>) -> Value {
    spec[field] = value.into();
    spec
}

fn time(value: &Value) -> Timestamp {
    text(value).parse().unwrap()
}

/// Plays a control plane that runs this version, which holds the last step unless it is the Cluster's.
pub fn run_control_plane(fleet: &Fleet, cluster: &Cluster, version: &str) {
    let patch = json!({"spec": {"version": version}});
    fleet
        .site
        .kube
        .patch("DemoControlPlane", &cluster.name, &patch);
}

/// Makes Services, by name, that all want one node port. The server picks a port that no other test has.
fn services_on_one_port(kube: &Kube) -> impl Fn(&str) -> String + use<> {
    let probe = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "probe"}, "spec": {"type": "NodePort", "ports": [{"port": 80}]}});
    let port = kube.create(&probe)["spec"]["ports"][0]["nodePort"].take();
    kube.delete("Service", "probe");
    let spec = format!("spec: {{type: NodePort, ports: [{{port: 80, nodePort: {port} }}]}}");
    move |name| core("Service", name, &spec)
}

/// The patches of Clusters that the operator has sent, other than dry runs.
fn cluster_writes(fleet: &Fleet) -> usize {
    let requests = fleet.site.requests().into_iter();
    requests
        .filter(|it| {
            it.verb == "patch" && it.uri.contains("/clusters/") && !it.uri.contains("dryRun")
        })
        .count()
}

fn set_node(kube: &Kube, name: &str, is_ready: bool) {
    kube.apply(&json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}}));
    let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }, "reason": "NoNetwork"});
    kube.patch_status("Node", name, &json!({"conditions": [ready]}));
}

/// Adds the Deployment `kube-system/dns`, which no chart renders, and which mounts the ConfigMap `dns`.
fn add_dns(system: &Kube) {
    let dns = workload("Deployment", "dns", "dns", "dns:1").replace(
        "containers:",
        "volumes: [{name: a, configMap: {name: dns}}], containers:",
    );
    system.apply(&documents(&dns.replace("HOME", "kube-system"))[0]);
}

/// Adds that ConfigMap to a release.
fn with_dns_config(stack: Stack) -> Stack {
    with_objects(stack, &map("dns", "new").replace("HOME", "kube-system"))
}

/// A management cluster of its own, which also serves these kinds of Cluster API, with any fields.
fn management_with(kinds: &[&str]) -> Arc<Management> {
    let api = ClusterApi::V1beta2;
    let mut crds = api.stand_in_crds();
    crds.extend((kinds.iter()).map(|it| any_fields_crd("cluster.x-k8s.io", api.version(), it)));
    Management::on(ApiServer::start(), api, crds)
}

/// Gives the Cluster's topology workers at this version.
fn run_workers(fleet: &Fleet, cluster: &Cluster, name: &str, version: &str) {
    let labels = json!({"cluster.x-k8s.io/cluster-name": cluster.name, "topology.cluster.x-k8s.io/owned": ""});
    fleet.site.kube.apply(&json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": "MachineDeployment",
        "metadata": {"name": name, "labels": labels},
        "spec": {"template": {"spec": {"version": version}}},
    }));
}
