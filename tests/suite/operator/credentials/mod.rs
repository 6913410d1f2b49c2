//! Secrets and values that reach a workload cluster from its Cluster's namespace.

mod copies;
mod helm;
mod labels;
mod occupied;
mod previews;
mod rollouts;
mod sharing;
mod values;

use serde_json::{Value, json};

use super::decoded;
use super::life::Life;
use crate::support::kube::Kube;
use crate::support::process::scratch;
use crate::support::site::{RELEASE, SECRET, STACK, Site};
use crate::support::stack::Stack;

/// A value that nothing may show.
fn token(suffix: &str) -> String {
    format!("{SECRET}-{suffix}")
}

fn secret(name: &str, data: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
}

/// Writes a Secret whose key `token` has the [`token`] with this suffix.
fn write_token(kube: &Kube, name: &str, suffix: &str) {
    kube.apply(&secret(name, &json!({"token": token(suffix)})));
}

#[track_caller]
fn await_token(kube: &Kube, name: &str, suffix: &str) -> Value {
    kube.wait_until("Secret", name, |it| {
        it["data"]["token"].is_string() && decoded(&it["data"]["token"]) == token(suffix)
    })
}

/// An entry of `secrets` whose copy is in the workload namespace that is named after the Cluster.
fn copy(name: &str, target: &str) -> Value {
    json!({"name": name, "targetName": target, "targetNamespace": "$(CLUSTER_NAME)"})
}

/// An entry of `valuesFrom` that sets the value `cloud.token` of the chart `cni`.
fn token_from(name: &str) -> Value {
    json!({"chart": "cni", "kind": "Secret", "name": name, "key": "token", "targetPath": "cloud.token"})
}

/// Sets the overrides of the ClusterStack with this name, and waits until the release has them.
#[track_caller]
fn set_overrides(site: &Site, (name, release): (&str, &Stack), overrides: &Value) {
    let patch = json!({"spec": {"addonOverrides": overrides}});
    let stored = site.kube.patch(STACK, name, &patch);
    site.kube.wait_until(RELEASE, &release.tag(), |it| {
        it["spec"]["addonOverrides"] == stored["spec"]["addonOverrides"]
    });
}

/// Runs `diff` for the cluster, with this ClusterStack in place of the installed one.
fn diff_with(life: &Life, release: &Stack, stack: &Value) -> (Option<i32>, String) {
    let (folder, home) = (scratch("diff"), life.site.name());
    let file = folder.path().join("stack.json");
    std::fs::write(&file, stack.to_string()).unwrap();
    let flags = [
        "--cluster",
        home,
        "-n",
        home,
        "--stack",
        file.to_str().unwrap(),
    ];
    life.site.operator.command_on("diff", release, &flags)
}

/// Whether `clusterctl move` takes the object along.
fn moves(object: &Value) -> bool {
    object["metadata"]["labels"]["clusterctl.cluster.x-k8s.io/move"] == ""
}
