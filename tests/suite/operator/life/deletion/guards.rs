//! What stops a cleanup that would reach the wrong cluster, or is no longer wanted.

use std::fs;

use serde_json::json;

use super::{FINALIZER, Scene};
use crate::operator::wait_event;
use crate::support::api_server::{ApiServer, User};
use crate::support::cloud::{claim, create_load_balancer, is_deleting};
use crate::support::installation::{HOME, Installation};
use crate::support::package_dir;
use crate::support::relay::Relay;
use crate::support::site::{ADDON, Site};
use crate::support::stack::Stack;

#[test]
fn a_cluster_that_the_kubeconfig_was_turned_to_is_not_cleaned() {
    let mut scene = Scene::new();
    let stack = scene.stack_with(&json!({"loadBalancers": true}));
    scene.bring_up("prod", &stack);
    let other = ApiServer::start();
    let home = other.kube("").create_namespace(scene.life.site.name());
    create_load_balancer(&home, "other");
    (scene.life.cluster).write_kubeconfig(&other.kubeconfig(User::Operator));
    home.wait_for("ConfigMap", "controller");
    scene.life.reconcile();
    scene.delete_cluster();
    scene.wait_warning(&["has led to more than one workload cluster"]);
    scene.await_release();
    assert!(!is_deleting(&home.get("Service", "other")));
}

/// The page's command that removes the finalizer from every ClusterAddon.
fn removal_in(page: &str) -> String {
    let page = fs::read_to_string(package_dir().join("docs").join(page)).unwrap();
    let mut blocks = (page.split("```bash\n").skip(1)).filter_map(|it| it.split_once("```"));
    let (command, _) = blocks.find(|(it, _)| it.contains(FINALIZER)).unwrap();
    command.into()
}

#[test]
fn the_management_cluster_is_not_cleaned_and_the_guides_remove_the_finalizer() {
    let installation = Installation::empty();
    let mut site = Site::prepare(installation.management.clone());
    installation.shell(&format!(
        "helm install clusterstack deploy/chart --namespace {HOME} --create-namespace --set watchNamespace={}",
        site.name()
    ));
    installation.start_controllers();
    site.operator.use_kubeconfig(&installation.kubeconfig());
    site.operator.start();
    let (stack, kube) = (Stack::multi_stage(), site.kube.clone());
    site.install(&stack);
    create_load_balancer(&kube, "front");
    let cluster = site.cluster(&stack);
    cluster.create();
    cluster.write_kubeconfig(&installation.management.server.kubeconfig(User::Admin));
    cluster.initialize();
    let addon = cluster.addon();
    site.wait_ready(ADDON, &addon);
    kube.patch(
        ADDON,
        &addon,
        &json!({"spec": {"cleanupOnDelete": {"loadBalancers": true}}}),
    );
    let finalizers = |all: &[&str]| json!({"metadata": {"finalizers": all}});
    kube.patch(
        "Cluster",
        &cluster.name,
        &finalizers(&["cluster.cluster.x-k8s.io"]),
    );
    kube.delete("Cluster", &cluster.name);
    wait_event(
        &site,
        "Cluster",
        &cluster.name,
        "Warning",
        &["the management cluster itself"],
    );
    assert!(!is_deleting(&kube.get("Service", "front")));

    site.operator.kill();
    for page in ["install.md", "migrate.md"] {
        kube.patch(
            ADDON,
            &addon,
            &finalizers(&["example.org/other", FINALIZER]),
        );
        installation.shell(&removal_in(page));
        let left = &kube.get(ADDON, &addon)["metadata"]["finalizers"];
        assert_eq!(*left, json!(["example.org/other"]));
    }
    site.operator.start();
}

#[test]
fn a_change_of_mind_or_of_the_cluster_stops_an_attempt_after_its_chunk() {
    const CLAIMS: usize = 40;
    let (mut scene, relay) = (Scene::new(), Relay::new());
    let stack = scene.stack_with(&json!({"volumes": true}));
    scene.bring_up("prod", &stack);
    for index in 0..CLAIMS {
        scene.shop.create(&claim(&format!("data-{index}")));
    }
    let relayed = relay.before(&scene.workload.kubeconfig(User::Operator));
    scene.life.cluster.write_kubeconfig(&relayed);
    let (kube, cluster) = (&scene.life.site.kube, scene.life.cluster.object());
    let overtake_with = |spec| {
        let kube = kube.clone();
        relay.overtake("/persistentvolumeclaims/", move || {
            kube.patch(ADDON, "cluster-addon-prod", &json!({"spec": spec}));
        });
    };
    let mut deleted = 0;
    let mut assert_stopped = || {
        let count = || {
            let claims = scene.shop.list("PersistentVolumeClaim");
            claims.into_iter().filter(is_deleting).count()
        };
        scene.life.wait_until(|_| count() > deleted);
        scene.life.reconcile();
        deleted = count();
        assert!(deleted < CLAIMS);
    };

    overtake_with(json!({"suspend": true}));
    scene.delete_cluster();
    assert_stopped();

    overtake_with(json!({"cleanupOnDelete": {"loadBalancers": true}}));
    scene.life.set(&json!({"suspend": false}));
    assert_stopped();

    // Another Cluster of the same name, which is being deleted too.
    let replacer = kube.clone();
    relay.overtake("/persistentvolumeclaims/", move || {
        replacer.patch(
            "Cluster",
            "prod",
            &json!({"metadata": {"finalizers": null}}),
        );
        let mut cluster = cluster;
        cluster["metadata"]["finalizers"] = json!(["cluster.cluster.x-k8s.io"]);
        cluster["spec"]["paused"] = true.into();
        replacer.create(&cluster);
        replacer.delete("Cluster", "prod");
        replacer.patch("Cluster", "prod", &json!({"spec": {"paused": null}}));
    });
    scene.life.set(&json!({"cleanupOnDelete": null}));
    assert_stopped();
}
