//! Starting on what the Go operator has left behind.

use std::fs;

use serde_json::{Value, json};

use super::{image, started};
use crate::operator::life::{Life, core, job, map, settled, workload};
use crate::operator::{CLASS, decoded};
use crate::support::api_server::ApiServer;
use crate::support::cluster::Cluster;
use crate::support::installation::{Installation, shell};
use crate::support::kube::{documents, items, text};
use crate::support::management::shared_workload;
use crate::support::process::scratch;
use crate::support::real::RealRelease;
use crate::support::required_corpus;
use crate::support::site::{ADDON, RELEASE, Site};
use crate::support::stack::Stack;
use crate::support::wait::eventually;

/// Applies as the Go operator does: forced, as `kubectl`, and with its label.
fn apply_as_predecessor(server: &ApiServer, namespace: &str, mut objects: Vec<Value>) {
    for object in &mut objects {
        let label = "clusterstack.x-k8s.io/instance";
        object["metadata"]["labels"][label] = "owned".into();
        if let Some(pods) = object
            .pointer_mut("/spec/template")
            .filter(|it| it["spec"]["containers"].is_array())
        {
            pods["metadata"]["labels"][label] = "owned".into();
        }
    }
    let folder = scratch("objects");
    let file = folder.path().join("all.json");
    fs::write(
        &file,
        json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string(),
    )
    .unwrap();
    shell(
        server,
        &format!(
            "kubectl config set-context --current --namespace {namespace}; kubectl apply --server-side --force-conflicts -f {}",
            file.display()
        ),
    );
}

/// Writes the Go operator's status, whose conditions have no generation, behind the back of our checks.
fn leave_status(site: &Site, kind: &str, name: &str, resources: &Value) {
    let conditions = ["Ready", "HelmChartApplied"].map(|type_| json!({"type": type_, "status": "True", "lastTransitionTime": "2025-01-01T00:00:00Z"}));
    let patch =
        json!({"status": {"ready": true, "conditions": conditions, "resources": resources}});
    shell(
        &site.management.server,
        &format!(
            "kubectl patch -n {} {kind} {name} --subresource status --type merge -p '{patch}'",
            site.name()
        ),
    );
}

/// Starts the operator on the Go operator's ClusterAddon, and waits until it has taken over.
fn take_over(site: &mut Site, cluster: &Cluster) -> Value {
    site.kube.apply(&json!({
        "apiVersion": "clusterstack.x-k8s.io/v1alpha1",
        "kind": ADDON,
        "metadata": {"name": cluster.addon(), "finalizers": ["clusteraddon.clusterstack.x-k8s.io"]},
        "spec": {"clusterRef": {"kind": "Cluster", "name": cluster.name}, "clusterStack": cluster.class, "version": "v1", "hook": ""},
    }));
    leave_status(site, ADDON, &cluster.addon(), &json!([]));
    site.operator.start();
    shell(
        &site.management.server,
        &format!(
            "kubectl wait -n {} {ADDON} {} --for 'jsonpath={{.status.conditions[0].observedGeneration}}' --timeout 90s",
            site.name(),
            cluster.addon()
        ),
    );
    settled(site, cluster)
}

#[test]
fn a_takeover_keeps_pods_and_secrets_and_the_next_upgrade_prunes() {
    let mut life = Life::on(shared_workload(), started());
    let key = |value: &str| {
        core(
            "Secret",
            "key",
            &format!("stringData: {{value: '{value}'}}"),
        )
    };
    let settings = |rest: &str| core("ConfigMap", "settings", &format!("data: {{a: x{rest}}}"));
    let hook = |name: &str| job(name, "a", "helm.sh/hook: post-install");
    let (same, random) = (
        workload("Deployment", "same", "same", "a:1"),
        key("{{ randAlphaNum 9 }}"),
    );
    let differs = |image| workload("DaemonSet", "differs", "differs", image);
    let first = life.plain(
        "v1",
        &[(
            "cni",
            &[
                &random,
                &same,
                &differs("a:1"),
                &settings(", b: x"),
                &map("goes", "1"),
                &hook("ran"),
                &hook("cleaned-up"),
            ],
        )],
    );
    let second = life.plain(
        "v2",
        &[("cni", &[&random, &same, &differs("a:1"), &settings("")])],
    );
    life.site.operator.kill();
    let left = [
        key("live"),
        same.clone(),
        differs("a:0"),
        settings(", b: x"),
        map("goes", "1"),
        hook("ran"),
    ];
    let left = documents(&left.join("\n---\n").replace("HOME", life.site.name()));
    apply_as_predecessor(shared_workload(), "kube-system", left);
    life.begin(&first);

    let addon = take_over(&mut life.site, &life.cluster);
    let warnings = items(&addon["status"]["warnings"]);
    assert!(
        warnings.len() == 1 && text(&warnings[0]).contains("/differs"),
        "{warnings:?}"
    );
    life.site.operator.restart();
    life.reconcile();
    for (kind, name) in [("Deployment", "same"), ("DaemonSet", "differs")] {
        assert_eq!(
            life.kube.get(kind, name)["metadata"]["generation"],
            1,
            "{name}"
        );
    }
    assert_eq!(life.kube.names("Job"), ["ran"]);

    let addon = life.upgrade(&second);
    assert!(addon["status"]["warnings"].is_null());
    assert_eq!(image(&life.kube.get("DaemonSet", "differs")), "a:1");
    assert_eq!(
        life.kube.get("Deployment", "same")["metadata"]["generation"],
        1
    );
    assert_eq!(
        decoded(&life.kube.get("Secret", "key")["data"]["value"]),
        "live"
    );
    assert_eq!(life.kube.names("ConfigMap"), ["settings"]);
    assert_eq!(
        life.kube.get("ConfigMap", "settings")["data"],
        json!({"a": "x"})
    );
    life.kube.wait_gone("Job", "ran");

    life.site.kube.delete("Cluster", &life.cluster.name);
    life.site.kube.wait_gone(ADDON, &life.cluster.addon());
}

#[test]
fn a_class_of_the_go_operator_is_taken_over_and_goes_with_its_release() {
    let (mut site, stack) = (Installation::shared().site(), Stack::multi_stage());
    site.publish(&stack);
    let release = format!("github://acme/stacks/{}", stack.tag());
    let class = site
        .operator
        .command(&["render", &release, "--namespace", site.name()]);
    apply_as_predecessor(
        &site.management.server,
        site.name(),
        documents(&String::from_utf8_lossy(&class.stdout)),
    );
    site.kube.apply(&json!({
        "apiVersion": "clusterstack.x-k8s.io/v1alpha1",
        "kind": RELEASE,
        "metadata": {"name": stack.tag(), "finalizers": ["clusterstackrelease.clusterstack.x-k8s.io"]},
        "spec": {},
    }));
    let listed = json!([{
        "group": "cluster.x-k8s.io", "version": "v1beta2", "kind": CLASS,
        "namespace": site.name(), "name": stack.class_name(), "status": "synced",
    }]);
    leave_status(&site, RELEASE, &stack.tag(), &listed);
    site.operator
        .env("GIT_ORG_NAME", "acme")
        .env("GIT_REPOSITORY_NAME", "stacks")
        .start();
    site.kube.wait_until(CLASS, &stack.class_name(), |class| {
        items(&class["metadata"]["managedFields"])
            .iter()
            .all(|entry| entry["manager"] == "clusterstack")
    });
    eventually("our status in place of the Go operator's", || {
        (site.operator.reconciles(RELEASE) > 0)
            .then_some(())
            .ok_or(String::new())
    });
    site.kube.delete(RELEASE, &stack.tag());
    site.kube.wait_gone(CLASS, &stack.class_name());
}

#[test]
#[ignore = "needs CORPUS_DIR"]
fn a_real_cluster_is_taken_over_without_a_new_pod_or_key() {
    let corpus = required_corpus();
    let release = RealRelease::read(&corpus, "releases/openstack-scs-1-32-v2");
    let (mut site, server) = (release.site(), ApiServer::start());
    let cluster = release.cluster(&site);
    apply_as_predecessor(&server, "kube-system", release.render(&site, &cluster));
    let observe = || {
        let fields = "{.metadata.name} {.metadata.uid} {.spec.template} {.data}";
        shell(
            &server,
            &format!(
                "kubectl get -A daemonsets,deployments,secrets -o 'jsonpath={{range .items[*]}}{fields}{{\"\\n\"}}{{end}}'"
            ),
        )
    };
    let before = observe();
    assert!(before.contains("hubble-server-certs"));
    site.operator.start();
    site.kube.apply(&release.cluster_stack());
    site.wait_ready(RELEASE, &release.tag);
    site.operator.kill();
    cluster.provision(&server);

    let addon = take_over(&mut site, &cluster);
    assert!(
        !addon["status"]["warnings"]
            .to_string()
            .contains("pod template"),
        "{addon}"
    );
    assert!(
        observe() == before,
        "a pod template or a Secret has changed"
    );
}
