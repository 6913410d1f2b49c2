//! The operator end to end: the real binary, on real API servers.

mod addons;
mod archives;
mod bad_input;
mod capi;
mod class;
mod class_stability;
mod class_values;
mod content;
mod corpus;
mod crd_check;
mod crds;
mod credentials;
mod harm;
mod helm_releases;
mod import;
mod lagging;
mod late_leader;
mod life;
mod long_names;
mod networks;
mod no_effect;
mod node;
mod overview;
mod pausing;
mod production;
mod provider;
mod reapplied;
mod released;
mod rollouts;
mod running;
mod server_side_apply;
mod shared_class;
mod sources;
mod tailoring;
mod topology;
mod trust;
mod versions;
mod watching;
mod workload;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::support::cluster::Cluster;
use crate::support::kube::{Kube, items, text};
use crate::support::management::shared_workload;
use crate::support::site::{ADDON, Site};
use crate::support::stack::Stack;
use crate::support::status::condition;
use crate::support::wait::eventually;

const CLASS: &str = "ClusterClass";
const NONE: [&str; 0] = [];

/// `kube-system` on the shared workload cluster, where addons go.
fn workload() -> Kube {
    shared_workload().kube("kube-system")
}

/// Installs a release, and brings up a Cluster of its class on the shared workload cluster.
#[track_caller]
fn provision(site: &Site, stack: &Stack) -> Cluster {
    site.install(stack);
    let cluster = site.cluster(stack);
    cluster.provision(shared_workload());
    cluster
}

/// The same, and waits for the addons.
#[track_caller]
fn provision_ready(site: &Site, stack: &Stack) -> Cluster {
    let cluster = provision(site, stack);
    site.wait_ready(ADDON, &cluster.addon());
    cluster
}

/// Makes the operator go over a cluster's addons again. The return of a deleted ConfigMap proves
/// that it has.
#[track_caller]
fn force_addon_reconcile(site: &Site, cluster: &Cluster, workload: &Kube, config_map: &str) {
    workload.delete("ConfigMap", config_map);
    site.request_reconcile(ADDON, &cluster.addon());
    workload.wait_for("ConfigMap", config_map);
    site.wait_ready(ADDON, &cluster.addon());
}

/// No object of the release's class chart exists.
#[track_caller]
fn assert_no_class(site: &Site, stack: &Stack) {
    for kind in [CLASS, "DemoClusterTemplate", "DemoControlPlaneTemplate"] {
        assert_eq!(site.kube.find(kind, &stack.class_name()), None);
    }
}

/// The region in a release's `DemoClusterTemplate`, by which tests tell contents apart.
#[track_caller]
fn class_region(site: &Site, stack: &Stack) -> String {
    let template = site.kube.get("DemoClusterTemplate", &stack.class_name());
    text(&template["spec"]["template"]["spec"]["region"]).to_owned()
}

fn in_region(stack: Stack, region: &str) -> Stack {
    stack.replace("cluster-class/values.yaml", "north", region)
}

fn config_map(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n")
}

#[track_caller]
fn reason<'a>(object: &'a Value, kind: &str) -> &'a str {
    text(&condition(object, kind).expect("the condition")["reason"])
}

/// The entries of `status.resources`, as sorted `Kind namespace/name`.
fn resources(object: &Value) -> Vec<String> {
    let mut listed: Vec<_> = (items(&object["status"]["resources"]).iter())
        .map(|entry| {
            let namespace = entry["namespace"].as_str().unwrap_or_default();
            format!(
                "{} {namespace}/{}",
                text(&entry["kind"]),
                text(&entry["name"])
            )
        })
        .collect();
    listed.sort();
    listed
}

fn decoded(value: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(text(value)).expect("base64")).expect("text")
}

/// Waits for an event of a type on an object, whose message has all of `words`.
#[track_caller]
fn wait_event(site: &Site, kind: &str, name: &str, severity: &str, words: &[&str]) {
    eventually(
        &format!("a {severity} event on {name} with {words:?}"),
        || {
            let events = site.kube.list("Event");
            let found = events.iter().any(|event| {
                let (object, message) = (&event["involvedObject"], event["message"].to_string());
                (object["kind"] == kind && object["name"] == name && event["type"] == severity)
                    && words.iter().all(|word| message.contains(word))
            });
            let line = |event: &Value| {
                let object = &event["involvedObject"]["name"];
                format!("{} on {object}: {}", event["type"], event["message"])
            };
            (found.then_some(()))
                .ok_or_else(|| events.iter().map(line).collect::<Vec<_>>().join("\n"))
        },
    );
}
