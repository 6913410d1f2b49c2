//! A few Clusters under a rollout. Each has a namespace of its own on one workload API server.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::api_server::{ApiServer, User};
use super::cluster::Cluster;
use super::kube::{Kube, items};
use super::site::{ADDON, RELEASE, ROLLOUT, STACK, Site, cluster_stack};
use super::stack::Stack;
use super::status::{condition, is_true};

/// The name of the rollout.
pub const NAME: &str = "fleet";

const CNI: &str = "
apiVersion: v1
kind: ConfigMap
metadata: {name: cni, namespace: HOME}
data: {value: 'RELEASE {{ .Values.kubernetes }} {{ .Values.mtu }}'}
---
apiVersion: v1
kind: Secret
metadata: {name: key, namespace: HOME}
stringData: {value: '{{ randAlphaNum 24 }}'}
{{- if .Values.agent }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: agent, namespace: HOME}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {containers: [{name: main, image: 'agent:RELEASE'}]}
{{- end }}
";

/// A release for Kubernetes `1.<minor>` whose chart `cni` has a ConfigMap that names it, and a key.
pub fn release(minor: u32, version: &str) -> Stack {
    let stack = Stack::multi_stage()
        .for_kubernetes(&format!("v1.{minor}.1"))
        .version(version);
    let stages = "addonStages:\n  AfterControlPlaneInitialized: [{name: cni, action: apply}]\n  BeforeClusterUpgrade: [{name: cni, action: apply}]\n";
    let stack = stack
        .without("cluster-addon/")
        .with("clusteraddon.yaml", stages);
    with_chart(
        stack,
        "cni",
        &CNI.replace("RELEASE", &format!("{minor}-{version}")),
    )
}

/// Adds a chart. In its objects, `HOME` is the cluster's namespace.
pub fn with_chart(stack: Stack, chart: &str, objects: &str) -> Stack {
    let file = |name| format!("cluster-addon/{chart}/{name}");
    let values =
        "home: {{ .Cluster.metadata.name }}\nkubernetes: {{ .Cluster.spec.topology.version }}";
    let stack = stack
        .with(
            &file("Chart.yaml"),
            format!("apiVersion: v2\nname: {chart}\nversion: v1"),
        )
        .with(&file("values.yaml"), "mtu: 1500\nagent: false")
        .with(&file("overwrite.yaml"), values);
    stack.with(
        &file("templates/all.yaml"),
        objects.replace("HOME", "'{{ .Values.home }}'"),
    )
}

/// Adds objects to the chart `cni`.
pub fn with_objects(stack: Stack, objects: &str) -> Stack {
    stack.with(
        "cluster-addon/cni/templates/more.yaml",
        objects.replace("HOME", "'{{ .Values.home }}'"),
    )
}

/// Adds the Deployment `agent`, which is unhealthy until someone runs its pods.
pub fn with_agent(stack: Stack) -> Stack {
    stack.replace(
        "cluster-addon/cni/values.yaml",
        "agent: false",
        "agent: true",
    )
}

/// A wave for the Clusters whose label `env` is its name, with further fields.
pub fn wave(name: &str, mut fields: Value) -> Value {
    fields["name"] = name.into();
    fields["selector"] = json!({"matchLabels": {"env": name}});
    fields
}

pub struct Fleet<'a> {
    pub site: Site,
    workload: &'a ApiServer,
    /// What the operator reaches the workload clusters with.
    pub kubeconfig: Value,
    /// The versions that each minor version's ClusterStack asks for.
    versions: BTreeMap<String, Vec<String>>,
}

impl<'a> Fleet<'a> {
    pub fn on(site: Site, workload: &'a ApiServer) -> Self {
        Self {
            site,
            workload,
            kubeconfig: workload.kubeconfig(User::Operator),
            versions: BTreeMap::new(),
        }
    }

    /// Publishes a release beside the earlier ones, and waits for its class.
    #[track_caller]
    pub fn offer(&mut self, stack: Stack) -> Stack {
        self.site.publish(&stack);
        let versions = self.versions.entry(stack.series()).or_default();
        versions.push(stack.version.clone());
        let mut subscription = cluster_stack(&stack);
        subscription["metadata"]["name"] = stack.series().into();
        subscription["spec"]["versions"] = json!(versions);
        self.site.kube.apply(&subscription);
        self.site.wait_ready(RELEASE, &stack.tag());
        stack
    }

    /// Sets the stack's `addonValues` for the chart `cni`.
    pub fn set_values(&self, stack: &Stack, values: &Value) {
        (self.site.kube).patch(
            STACK,
            &stack.series(),
            &json!({"spec": {"addonValues": {"cni": values}}}),
        );
    }

    /// Creates a Cluster whose label `env` is `name` without its digits.
    pub fn create(&self, name: &str, stack: &Stack) -> Cluster {
        let mut cluster = self.site.cluster(stack);
        cluster.name = format!("{}-{name}", self.site.name());
        cluster.version = format!("v{}.1", stack.kubernetes);
        self.workload
            .kube("default")
            .create_namespace(&cluster.name);
        cluster.create();
        self.label(&cluster, "env", name.trim_end_matches(char::is_numeric));
        cluster.write_kubeconfig(&self.kubeconfig);
        cluster.initialize();
        cluster
    }

    /// The same for several, and waits for their addons.
    #[track_caller]
    pub fn bring_up<const N: usize>(&self, names: [&str; N], stack: &Stack) -> [Cluster; N] {
        let clusters = names.map(|name| self.create(name, stack));
        for cluster in &clusters {
            self.site.wait_ready(ADDON, &cluster.addon());
        }
        clusters
    }

    pub fn label(&self, cluster: &Cluster, key: &str, value: &str) {
        (self.site.kube).patch(
            "Cluster",
            &cluster.name,
            &json!({"metadata": {"labels": {key: value}}}),
        );
    }

    /// Merges into the spec of a cluster's ClusterAddon.
    pub fn set(&self, cluster: &Cluster, spec: &Value) {
        (self.site.kube).patch(ADDON, &cluster.addon(), &json!({"spec": spec}));
    }

    /// Creates the rollout for the release's stack. Unless the spec has a `stableFor`, there is none.
    pub fn roll_out(&self, stack: &Stack, mut spec: Value) {
        if spec.get("stableFor").is_none() {
            spec["stableFor"] = "0".into();
        }
        self.site.kube.apply(&rollout(NAME, stack, spec));
    }

    /// The cluster's namespace on the workload server.
    pub fn kube(&self, cluster: &Cluster) -> Kube {
        self.workload.kube(&cluster.name)
    }

    /// The release, the Kubernetes version and the MTU that the chart `cni` was last applied with.
    pub fn applied(&self, cluster: &Cluster) -> Value {
        self.kube(cluster).get("ConfigMap", "cni")["data"]["value"].take()
    }

    #[track_caller]
    pub fn await_applied(&self, cluster: &Cluster, value: &str) {
        (self.kube(cluster)).wait_until("ConfigMap", "cni", |it| it["data"]["value"] == value);
    }

    pub fn class_of(&self, cluster: &Cluster) -> Value {
        self.site.kube.get("Cluster", &cluster.name)["spec"]["topology"]["classRef"]["name"].take()
    }

    /// The cluster's last update, or null.
    pub fn update(&self, cluster: &Cluster) -> Value {
        update_of(&self.site.kube.get(ADDON, &cluster.addon()))
    }

    #[track_caller]
    pub fn await_step(&self, cluster: &Cluster, step: &str) -> Value {
        update_of(
            &(self.site.kube)
                .wait_until(ADDON, &cluster.addon(), |it| update_of(it)["step"] == step),
        )
    }

    /// Waits until the rollout is not ready for this reason.
    #[track_caller]
    pub fn await_reason(&self, reason: &str) -> Value {
        (self.site.kube).wait_until(ROLLOUT, NAME, |it| {
            condition(it, "Ready").is_some_and(|it| it["reason"] == reason)
        })
    }

    #[track_caller]
    pub fn await_done(&self, stack: &Stack) -> Value {
        (self.site.kube).wait_until(ROLLOUT, NAME, |it| {
            is_true(it, "Ready") && it["status"]["target"]["release"] == stack.tag()
        })
    }

    /// Waits until the rollout names the cluster with this reason.
    #[track_caller]
    pub fn await_blocker(&self, cluster: &Cluster, reason: &str) -> Value {
        let name = format!("{}/{}", self.site.name(), cluster.name);
        self.site.kube.wait_until(ROLLOUT, NAME, |it| {
            (items(&it["status"]["blockers"]).iter())
                .any(|it| it["cluster"] == name && it["reason"] == reason)
        })
    }

    /// Runs `clusterstack rollout`. Gives its exit status and all that it printed.
    pub fn command(&self, arguments: &str) -> (i32, String) {
        let words = format!("rollout {arguments} -n {}", self.site.name());
        let output = self
            .site
            .operator
            .command(&words.split_whitespace().collect::<Vec<_>>());
        let printed =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        (output.status.code().expect("an exit status"), printed)
    }

    /// The same for a command that must succeed.
    #[track_caller]
    pub fn steer(&self, verb: &str) {
        let (status, printed) = self.command(&format!("{verb} {NAME}"));
        assert_eq!(status, 0, "{printed}");
    }
}

pub fn rollout(name: &str, stack: &Stack, mut spec: Value) -> Value {
    spec["stack"] = stack.series().into();
    json!({
        "apiVersion": "clusterstack.x-k8s.io/v1alpha1",
        "kind": ROLLOUT,
        "metadata": {"name": name},
        "spec": spec,
    })
}

pub fn update_of(addon: &Value) -> Value {
    let text = addon["metadata"]["annotations"]["clusterstack.x-k8s.io/turn"].as_str();
    text.map_or(Value::Null, |it| it.parse().expect("JSON"))
}
