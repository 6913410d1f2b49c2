//! Beside real Cluster API, under the chart's RBAC. `make test-capi` runs these.

mod classes;
mod clusterctl;
mod machines;
mod moves;
mod outage;
mod rollouts;
mod upgrades;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::capi::RealCapi;
use crate::support::https::TlsEndpoint;
use crate::support::kube::{Kube, items};
use crate::support::management::shared_workload;
use crate::support::providers::Providers;
use crate::support::site::{ADDON, RELEASE, Site, cluster_stack};
use crate::support::stack::Stack;
use crate::support::status::{false_condition_message, is_ready, is_true};
use crate::support::wait::eventually;

/// A namespace with an operator that serves admission and hooks. Its methods are for one Cluster.
struct Team {
    providers: Providers,
    site: Site,
    /// The namespace of the same name in the workload cluster.
    workload: Kube,
    /// The versions that each minor version's ClusterStack asks for.
    versions: BTreeMap<String, Vec<String>>,
    _endpoints: [TlsEndpoint; 2],
}

impl Team {
    fn new() -> Self {
        let capi = RealCapi::shared();
        Self::on(capi, capi.installation.site(), "Fail")
    }

    /// `policy` is that of the hooks.
    fn on(capi: &RealCapi, mut site: Site, policy: &str) -> Self {
        let [hooks, admission] = [(); 2].map(|()| TlsEndpoint::new());
        (site.operator)
            .flag("--hook-cert-dir", &hooks.folder())
            .flag("--hook-port", &hooks.port.to_string())
            .flag("--hook-failure-policy", policy)
            .flag("--webhook-cert-dir", &admission.folder())
            .flag("--webhook-port", &admission.port.to_string())
            .start();
        let values =
            "--set runtimeHooks.enabled=true,admission.enabled=true,admission.failurePolicy=Fail";
        let installation = &capi.installation;
        installation.register(&site, "ExtensionConfig", &hooks, values);
        installation.register(&site, "ValidatingWebhookConfiguration", &admission, values);
        (site.kube).wait_until("ExtensionConfig", site.name(), |it| {
            items(&it["status"]["handlers"]).len() == 4
        });
        Self {
            providers: Providers::start(&site.kube),
            workload: shared_workload().kube("").create_namespace(site.name()),
            site,
            versions: BTreeMap::new(),
            _endpoints: [hooks, admission],
        }
    }

    /// Publishes a release, and asks for it beside the earlier ones.
    fn ask_for(&mut self, stack: &Stack) {
        self.site.publish(stack);
        let versions = self.versions.entry(stack.series()).or_default();
        versions.push(stack.version.clone());
        let mut subscription = cluster_stack(stack);
        subscription["metadata"]["name"] = stack.series().into();
        subscription["spec"]["versions"] = json!(versions);
        self.site.kube.apply(&subscription);
    }

    #[track_caller]
    fn offer(&mut self, stack: Stack) -> Stack {
        self.ask_for(&stack);
        self.site.wait_ready(RELEASE, &stack.tag());
        stack
    }

    /// Creates the Cluster, and waits for its machines and addons.
    #[track_caller]
    fn bring_up(&self, stack: &Stack, version: &str) {
        (self.site.kube).apply(&cluster(self.site.name(), &stack.class_name(), version));
        self.await_end(stack);
    }

    fn try_move(&self, stack: &Stack, version: &str) -> Result<(), String> {
        let topology = json!({"classRef": {"name": stack.class_name()}, "version": version});
        let patch = json!({"spec": {"topology": topology}});
        (self
            .site
            .kube
            .try_patch("Cluster", self.site.name(), &patch))
        .map_err(|it| it.message)
    }

    /// Cluster API's webhook reads a cache, which may not know yet that the last upgrade has ended.
    #[track_caller]
    fn move_to(&self, stack: &Stack, version: &str) {
        eventually("the Cluster's change", || self.try_move(stack, version));
    }

    /// Waits until the addons and the machines are those of the Cluster's topology, and no hook is pending.
    #[track_caller]
    fn await_end(&self, stack: &Stack) {
        let (kube, name) = (&self.site.kube, self.site.name());
        kube.wait_until(ADDON, &self.addon(), |addon| {
            is_ready(addon) && addon["spec"]["clusterStack"] == stack.class_name()
        });
        let cluster = kube.wait_until("Cluster", name, |it| is_true(it, "TopologyReconciled"));
        await_worker(kube, &cluster["spec"]["topology"]["version"]);
    }

    fn addon(&self) -> String {
        format!("cluster-addon-{}", self.site.name())
    }

    #[track_caller]
    fn not_ready(&self, words: &[&str]) -> Value {
        self.site.wait_not_ready(ADDON, &self.addon(), words)
    }

    /// Waits until Cluster API names a cause for which the topology is not reconciled.
    #[track_caller]
    fn await_topology(&self, words: &str) {
        self.site
            .kube
            .wait_until("Cluster", self.site.name(), |it| {
                false_condition_message(it, "TopologyReconciled")
                    .is_some_and(|it| it.contains(words))
            });
    }

    /// The release and the Kubernetes version that `network` and `storage` were last rendered for.
    fn applied(&self) -> [Value; 2] {
        ["network", "storage"].map(|it| self.workload.get("ConfigMap", it)["data"]["value"].take())
    }

    fn control_plane_version(&self) -> Value {
        self.site.kube.list("KubeadmControlPlane")[0]["spec"]["version"].take()
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        assert!(std::thread::panicking() || !self.site.operator.log().contains("forbidden"));
    }
}

/// A release whose addons print `name`.
fn release(kubernetes: &str, version: &str, name: &str) -> Stack {
    let stack = Stack::docker().for_kubernetes(kubernetes).version(version);
    ["network", "storage"].iter().fold(stack, |stack, chart| {
        stack.replace(&format!("cluster-addon/{chart}/values.yaml"), "first", name)
    })
}

/// The same with further fields in its class's spec, given as YAML.
fn with_class_spec(stack: Stack, spec: &str) -> Stack {
    stack.replace(
        "cluster-class/values.yaml",
        "spec: {}",
        &format!("spec: {spec}"),
    )
}

/// A Cluster with one worker.
fn cluster(name: &str, class: &str, version: &str) -> Value {
    json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": "Cluster",
        "metadata": {"name": name},
        "spec": {"topology": {
            "classRef": {"name": class},
            "version": version,
            "controlPlane": {"replicas": 1},
            "workers": {"machineDeployments": [{"name": "pool", "class": "default-worker", "replicas": 1}]},
        }},
    })
}

/// Waits until the namespace's one Machine has this version and a Node.
#[track_caller]
fn await_worker(kube: &Kube, version: &Value) {
    eventually("the worker", || match &kube.list("Machine")[..] {
        [one] if one["spec"]["version"] == *version && is_true(one, "Available") => Ok(()),
        others => Err(json!(others).to_string()),
    });
}
