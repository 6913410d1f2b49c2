//! The commands of the migration guide, with real Helm, and then the Deployment's own arguments.

use serde_json::{Value, json};

use super::{assert_second_release, two_releases};
use crate::operator::decoded;
use crate::operator::life::Life;
use crate::support::installation::{HOME, Installation};
use crate::support::kube::{Kube, items, text};
use crate::support::management::{any_fields_crd, shared_workload};
use crate::support::registry::{Registry, USER};
use crate::support::site::{ADDON, RELEASE, SECRET, STACK, Site, cluster_stack};
use crate::support::stack::Stack;
use crate::support::status::is_ready;
use crate::support::steps_of;

#[test]
fn the_guide_swaps_the_operators_and_back_and_no_stack_is_lost() {
    let [_, prepare, swap, back] = &steps_of("migrate.md");
    let registry = Registry::with_tokens();
    let installation = Installation::empty();
    let run = |script: &str| {
        installation.shell(&format!(
            "RELEASE=cso NAMESPACE={HOME} IMAGE=clusterstack\n{script}"
        ))
    };
    let (server, kube) = (
        &installation.management.server,
        installation.management.server.kube(HOME),
    );
    let mut extensions = any_fields_crd("runtime.cluster.x-k8s.io", "v1alpha1", "ExtensionConfig");
    extensions["spec"]["scope"] = "Cluster".into();
    kube.install(&[extensions]);
    run(&format!(
        "helm install $RELEASE testdata/previous-operator -n $NAMESPACE --create-namespace \\
         --set repository={},username={USER},password={SECRET}",
        registry.repository()
    ));
    let mut old = cluster_stack(&Stack::multi_stage().named("old"));
    old["spec"]["versions"] = json!([]);
    let uid = kube.apply(&old)["metadata"]["uid"].clone();
    let remains = || {
        [
            "Deployment",
            "ValidatingWebhookConfiguration",
            "ExtensionConfig",
        ]
        .map(|kind| kube.names(kind).join(","))
    };

    run(&format!("{prepare}{swap}"));
    assert_eq!(remains(), ["clusterstack", "", ""]);
    assert!(
        run("kubectl get crd clusterstacks.clusterstack.x-k8s.io -o yaml").contains("addonValues")
    );

    installation.start_controllers();
    let mut site = installation.site();
    let deployment = kube.get("Deployment", "clusterstack");
    run_as_pod(&mut site, &kube, &deployment["spec"]["template"]["spec"]);
    assert_default_source_serves(&site, &registry);
    let mut life = Life::on(shared_workload(), site);
    let [first, second] = two_releases(&mut life);
    life.install(&first);
    life.upgrade(&second);
    life.upgrade(&first);
    // Checked before the restart: a starting server refuses everyone until it has read its roles.
    assert!(!life.site.operator.log().contains("forbidden"));

    // The API server restarts under it. It may lose its Lease meanwhile, and is then restarted, as its pod would be.
    server.kill();
    server.revive();
    life.move_to(&second);
    crate::support::wait::eventually("the upgrade", || {
        if life.site.operator.process().exit_status().is_some() {
            life.site.operator.restart();
        }
        life.kube.find("ConfigMap", "comes").ok_or(String::new())
    });
    life.settled();
    assert_second_release(&life);
    assert!(life.site.operator.terminate().success());

    run(back);
    assert_eq!(remains(), ["previous"; 3]);
    assert_eq!(kube.get(STACK, "old")["metadata"]["uid"], uid);
    assert_eq!(life.site.kube.names(RELEASE).len(), 2);
    assert_eq!(life.site.kube.names(ADDON).len(), 1);
    assert_eq!(
        life.site.kube.names("Secret"),
        [format!("{}-kubeconfig", life.cluster.name)]
    );

    // With our chart, even an uninstall keeps them.
    run(&format!(
        "{prepare}{swap}helm uninstall $RELEASE -n $NAMESPACE"
    ));
    assert_eq!(kube.get(STACK, "old")["metadata"]["uid"], uid);
}

/// Starts the operator with the arguments and variables that a kubelet would give it.
fn run_as_pod(site: &mut Site, home: &Kube, pod: &Value) {
    assert_eq!(
        pod["tolerations"][0]["key"],
        "node-role.kubernetes.io/control-plane"
    );
    let container = &pod["containers"][0];
    let arguments = items(&container["args"]);
    assert_eq!(arguments[0], "run");
    (site.operator.remove_flag("--namespace")).remove_flag("--leader-elect");
    for (name, value) in arguments[1..]
        .iter()
        .map(|flag| text(flag).split_once('=').unwrap())
    {
        // That one names the pod's volume.
        if name != "--cache-dir" {
            site.operator.flag(name, value);
        }
    }
    let variables = home.get(
        "Secret",
        text(&container["envFrom"][0]["secretRef"]["name"]),
    );
    for (name, value) in variables["data"].as_object().unwrap() {
        site.operator.env(name, decoded(value));
    }
    site.operator.start();
}

/// A stack without a source of its own gets its release from the old operator's private registry.
fn assert_default_source_serves(site: &Site, registry: &Registry) {
    let stack = Stack::multi_stage().named("default");
    let address = format!("oci://{}", registry.repository());
    let (status, text) = site.operator.command_on("publish", &stack, &[&address]);
    assert_eq!(status, Some(0), "{text}");
    let (mut subscription, elsewhere) = (cluster_stack(&stack), site.kube.in_namespace("default"));
    subscription["spec"]
        .as_object_mut()
        .unwrap()
        .remove("source");
    elsewhere.apply(&subscription);
    elsewhere.wait_until(STACK, "default", is_ready);
}
