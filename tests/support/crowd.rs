//! Many Clusters with a small addon. They share API servers, and each has a namespace of its own there.

use std::thread::scope;

use serde_json::{Value, json};

use super::api_server::ApiServer;
use super::cluster::Cluster;
use super::kube::Kube;
use super::site::Site;
use super::stack::Stack;

const OBJECTS: &str = "
apiVersion: v1
kind: ServiceAccount
metadata: {name: agent, namespace: HOME}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: agent, namespace: HOME}
data: {value: rendered}
---
apiVersion: v1
kind: Secret
metadata: {name: agent, namespace: HOME}
stringData: {password: '{{ randAlphaNum 24 }}'}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: agent, namespace: HOME}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {containers: [{name: main, image: agent}]}
";

/// Four objects that are all called `agent`, in the namespace that has the Cluster's name.
pub fn small_stack() -> Stack {
    Stack::single_chart()
        .without("cluster-addon/")
        .with(
            "cluster-addon/Chart.yaml",
            "apiVersion: v2\nname: small\nversion: v1",
        )
        .with(
            "cluster-addon/templates/all.yaml",
            OBJECTS.replace("HOME", "'{{ .Values.name }}'"),
        )
        .with(
            "cluster-addon-values.yaml",
            "name: {{ .Cluster.metadata.name }}",
        )
}

/// Creates initialized Clusters. `place` gives each number its server and its kubeconfig.
pub fn gather<'a>(
    site: &Site,
    stack: &Stack,
    count: u32,
    place: impl Fn(u32) -> (&'a ApiServer, Value) + Sync,
) -> Vec<Cluster> {
    let numbered = |number| {
        let mut cluster = site.cluster(stack);
        cluster.name = format!("{}-{number:05}", site.name());
        (number, cluster)
    };
    let clusters: Vec<_> = (0..count).map(numbered).collect();
    let (kube, place) = (&site.kube, &place);
    scope(|scope| {
        for share in clusters.chunks(clusters.len().div_ceil(8)) {
            scope.spawn(move || {
                for (number, cluster) in share {
                    let (server, kubeconfig) = place(*number);
                    server.kube("default").create_namespace(&cluster.name);
                    cluster.write_kubeconfig(&kubeconfig);
                    kube.create(&cluster.object());
                    cluster.initialize();
                }
            });
        }
    });
    clusters.into_iter().map(|(_, cluster)| cluster).collect()
}

/// Plays the controller of a Deployment, with so many of its pods running.
pub fn run_pods(kube: &Kube, deployment: &str, running: u64) {
    let live = kube.get("Deployment", deployment);
    let wanted = &live["spec"]["replicas"];
    let status = json!({
        "observedGeneration": live["metadata"]["generation"],
        "replicas": wanted,
        "updatedReplicas": wanted,
        "readyReplicas": running,
        "availableReplicas": running,
    });
    kube.patch_status("Deployment", deployment, &status);
}
