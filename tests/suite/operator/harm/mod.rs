//! What reaches a running cluster: what Helm would apply, and nothing that damages it.

mod adoption;
mod advice;
mod blocked_writes;
mod borrowing;
mod contested;
mod edits;
mod emptying;
mod helm_4;
mod hooks;
mod in_sync;
mod large_class;
mod lenient_input;
mod newlines;
mod outgoing;
mod owners;
mod parity;
mod placeholders;
mod pruning;
mod restores;
mod slow_webhooks;
mod stale_reads;

use serde_json::{Value, json};

use super::life::Life;
use crate::support::api_server::User;
use crate::support::helm::{Helm, shared_helm_server};
use crate::support::kube::{Kube, describe, documents};
use crate::support::live::{Live, describe_all};
use crate::support::management::{any_fields_crd, shared_workload};
use crate::support::relay::Relay;
use crate::support::site::Site;
use crate::support::stack::Stack;
use crate::support::status::{is_ready, is_true};

/// The one addon chart of most releases here.
const INSTANCE_LABEL: &str = "clusterstack.x-k8s.io/instance";
const CHART: &str = "main";

/// A cluster that the operator looks after, and one in which Helm installs the same charts.
struct Pair {
    life: Life,
    helm: Helm<'static>,
}

impl Pair {
    fn new() -> Self {
        let life = Life::new();
        let helm = Helm::new(shared_helm_server(), "cluster-addon", life.site.name());
        Self { life, helm }
    }

    /// Does something in both clusters.
    fn in_both(&self, action: impl Fn(&Kube)) {
        action(&self.life.kube);
        action(&self.helm.kube);
    }

    /// Installs `v1`, or upgrades to a later version, in both clusters.
    #[track_caller]
    fn deploy(&mut self, version: &str, objects: &[String]) -> Value {
        let stack = release(&mut self.life, version, objects);
        self.deploy_stack(&stack)
    }

    #[track_caller]
    fn deploy_stack(&mut self, stack: &Stack) -> Value {
        let chart = stack.folder(&format!("cluster-addon/{CHART}"));
        self.helm.deploy(&chart, "").expect("Helm's success");
        if stack.version == "v1" {
            self.life.install(stack)
        } else {
            self.life.upgrade(stack)
        }
    }

    #[track_caller]
    fn assert_equal(&self) {
        let home = self.life.site.name();
        let [ours, helms] = [&self.life.kube, &self.helm.kube].map(|kube| {
            Live::read(kube, |(kind, namespace, name)| {
                kind != "Namespace" && (namespace == home || name.contains(home))
            })
        });
        assert_same(&ours, &helms);
    }
}

#[track_caller]
fn assert_same(ours: &Live, helms: &Live) {
    assert!(!helms.0.is_empty(), "Helm has left nothing to compare");
    let differences = ours.differences(helms);
    assert!(differences.is_empty(), "{}", describe_all(&differences));
}

/// Installs a class that has these objects too, and compares it with what Helm makes of its chart.
#[track_caller]
fn install_class_beside_helm(site: &Site, objects: &[String]) -> Stack {
    let stack = class_with(site, objects);
    let helm = Helm::new(shared_helm_server(), &stack.series(), site.name());
    (helm.deploy(&stack.folder("cluster-class"), "")).expect("Helm's success");
    site.install(&stack);
    let helms = Live::read(&helm.kube, |(_, namespace, _)| namespace == site.name());
    let mut ours = site.kube.everything();
    ours.retain(|it| {
        let metadata = &it["metadata"];
        metadata["namespace"] == site.name() && metadata["labels"][INSTANCE_LABEL].is_string()
    });
    assert_same(&Live::of(ours), &helms);
    stack
}

fn class_with(site: &Site, objects: &[String]) -> Stack {
    let extra = objects.join("\n---\n").replace("HOME", site.name());
    Stack::multi_stage().with("cluster-class/templates/extra.yaml", extra)
}

/// Publishes a release with one chart.
#[track_caller]
fn release(life: &mut Life, version: &str, objects: &[String]) -> Stack {
    let objects: Vec<_> = objects.iter().map(String::as_str).collect();
    life.plain(version, &[(CHART, &objects)])
}

/// A cluster on which such a release is installed as `v1`.
#[track_caller]
fn installed(objects: &[String]) -> Life {
    let mut life = Life::new();
    let v1 = release(&mut life, "v1", objects);
    life.install(&v1);
    life
}

/// The same, which the operator reaches through a relay.
#[track_caller]
fn installed_behind(relay: &Relay, objects: &[String]) -> Life {
    let mut life = Life::new();
    life.cluster.class = release(&mut life, "v1", objects).class_name();
    life.cluster.create();
    (life.cluster).write_kubeconfig(&relay.before(&shared_workload().kubeconfig(User::Operator)));
    life.cluster.initialize();
    life.settled();
    life
}

#[track_caller]
fn upgrade_to(life: &mut Life, version: &str, objects: &[String]) -> Value {
    let stack = release(life, version, objects);
    life.upgrade(&stack)
}

/// The operator's writes to the test's objects on the shared workload cluster.
fn workload_writes(life: &Life) -> Vec<String> {
    let mut writes = shared_workload().writes();
    writes.retain(|write| write.contains(life.site.name()));
    writes
}

/// Neither a drift check nor a restart writes to the workload cluster. Returns the ClusterAddon.
#[track_caller]
fn assert_left_alone(life: &mut Life) -> Value {
    let before = workload_writes(life).len();
    life.reconcile();
    life.site.operator.restart();
    life.reconcile();
    assert_eq!(workload_writes(life)[before..], [""; 0]);
    life.settled()
}

#[track_caller]
fn assert_in_sync(addon: &Value) {
    assert!(
        is_ready(addon) && is_true(addon, "InSync"),
        "{}",
        describe(addon)
    );
}

/// An object in the test's namespace. `rest` is YAML that may begin inside `metadata`.
fn object(api_version: &str, kind: &str, name: &str, rest: &str) -> String {
    super::life::core(kind, name, rest).replacen("v1", api_version, 1)
}

/// Each argument after the name holds further entries of a YAML map in flow style.
fn deployment(name: &str, spec: &str, pod: &str, container: &str) -> String {
    let rest = format!(
        "spec: {{selector: {{matchLabels: {{app: {name}}} }}, template: {{
          metadata: {{labels: {{app: {name}}} }},
          spec: {{containers: [{{name: main, image: example.org/app, {container} }}], {pod} }} }}, {spec} }}"
    );
    object("apps/v1", "Deployment", name, &rest)
}

/// A `Validating` or `Mutating` webhook configuration, named for the test, that matches no request.
fn webhooks(kind: &str, client: &str, webhook: &str) -> String {
    format!(
        "apiVersion: admissionregistration.k8s.io/v1
kind: {kind}WebhookConfiguration
metadata: {{name: HOME}}
webhooks:
  - {{name: check.example.org, admissionReviewVersions: [v1], sideEffects: None,
     clientConfig: {{service: {{name: none, namespace: HOME}}, {client} }}, {webhook} }}"
    )
}

/// A CRD of the group `HOME.example.org`. Each version comes with the properties of its `spec`, and
/// the last is stored. Clients here find a kind by its name alone, so no two tests may share one.
fn crd(kind: &str, versions: &[(&str, &str)]) -> Value {
    let mut crd = any_fields_crd("HOME.example.org", "v1", kind);
    let version = |(index, (name, properties)): (usize, &(&str, &str))| {
        let spec = json!({"type": "object", "properties": yaml(&format!("{{ {properties} }}"))});
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
        json!({"name": name, "served": true, "storage": index + 1 == versions.len(), "schema": schema})
    };
    crd["spec"]["versions"] = versions.iter().enumerate().map(version).collect();
    crd
}

/// Installs a [`crd`] for the client's namespace.
fn install_crd(kube: &Kube, crd: &Value) {
    kube.install(&[yaml(&crd.to_string().replace("HOME", kube.namespace()))]);
}

fn yaml(text: &str) -> Value {
    documents(text).remove(0)
}

fn pod(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]
}

fn container(workload: &Value) -> &Value {
    &pod(workload)["containers"][0]
}

fn container_mut(workload: &mut Value) -> &mut Value {
    &mut workload["spec"]["template"]["spec"]["containers"][0]
}
