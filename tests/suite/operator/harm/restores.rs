//! Clusters that go back in time, come back empty, or are mistaken for another.

use serde_json::{Value, json};

use super::{
    assert_in_sync, container, deployment, installed, release, upgrade_to, workload_writes,
};
use crate::operator::life::{Life, core, job, map, settled};
use crate::operator::reason;
use crate::support::api_server::{ApiServer, User};
use crate::support::helm::shared_helm_server;
use crate::support::management::{ClusterApi, Management, shared_workload};
use crate::support::site::{ADDON, Site};
use crate::support::stack::Stack;

fn password(name: &str) -> String {
    core(
        "Secret",
        name,
        "stringData: {password: '{{ randAlphaNum 20 }}'}",
    )
}

fn first() -> Vec<String> {
    vec![
        password("both"),
        core("ConfigMap", "settings", "data: {value: '1', dropped: a}"),
        deployment("app", "", "", "args: [first]"),
        map("only-first", "1"),
    ]
}

fn second() -> Vec<String> {
    vec![
        password("both"),
        map("settings", "2"),
        deployment("app", "", "", "args: [second]"),
        password("only-second"),
    ]
}

fn passwords(life: &Life) -> Vec<Value> {
    let secrets = life.kube.list("Secret");
    secrets.iter().map(|it| it["data"].clone()).collect()
}

#[track_caller]
fn assert_second(life: &Life, expected_passwords: &[Value]) {
    life.reconcile();
    assert_in_sync(&life.settled());
    assert_eq!(life.kube.find("ConfigMap", "only-first"), None);
    assert_eq!(
        life.kube.get("ConfigMap", "settings")["data"],
        json!({"value": "2"})
    );
    assert_eq!(
        container(&life.kube.get("Deployment", "app"))["args"],
        json!(["second"])
    );
    assert_eq!(passwords(life), expected_passwords);
}

#[test]
fn a_workload_cluster_that_is_restored_to_before_an_upgrade_is_upgraded_again() {
    let server = ApiServer::restorable();
    let mut life = Life::on(&server, Site::start());
    let v1 = release(&mut life, "v1", &first());
    life.begin_on(&server, &v1);
    life.settled();
    let backup = server.back_up();
    upgrade_to(&mut life, "v2", &second());
    let before = passwords(&life);

    server.start_over(Some(&backup));
    life.reconcile();
    assert_second(&life, &before);

    // Once more, with an operator that remembers only its state and may not repair.
    life.set(&json!({"drift": {"mode": "report"}}));
    life.settled();
    life.site.operator.kill();
    server.start_over(Some(&backup));
    let writes = server.writes();
    life.site.operator.start();
    let addon = life.is_false("InSync", &["settings", "app", "only-second"]);
    assert_eq!(reason(&addon, "InSync"), "Drifted");
    assert_eq!(server.writes(), writes);
    life.set(&json!({"drift": null}));
    assert_second(&life, &before);
}

#[test]
fn a_workload_cluster_that_comes_back_empty_is_installed() {
    let server = ApiServer::restorable();
    let mut life = Life::on(&server, Site::start());
    let objects = [
        "{apiVersion: v1, kind: Namespace, metadata: {name: HOME} }".to_owned(),
        job("setup", "a", "helm.sh/hook: post-install"),
        job("plain", "a", ""),
        map("settings", "1"),
    ];
    let v1 = release(&mut life, "v1", &objects);
    life.begin_on(&server, &v1);
    life.settled();

    server.start_over(None);
    life.reconcile();
    life.wait_value("settings", "1");
    life.reconcile();
    assert_in_sync(&life.settled());
    assert_eq!(life.kube.names("Job"), ["plain", "setup"]);
}

#[test]
fn a_management_cluster_that_is_restored_brings_its_release_back_and_replaces_no_password() {
    let api = ClusterApi::V1beta2;
    let management = Management::on(ApiServer::restorable(), api, api.stand_in_crds());
    let mut life = Life::on(shared_workload(), Site::start_on(management.clone()));
    let [v1, v2] = [("v1", first()), ("v2", second())]
        .map(|(version, objects)| release(&mut life, version, &objects));
    life.install(&v1);
    let backup = management.server.back_up();
    life.upgrade(&v2);
    let before = passwords(&life);

    life.site.operator.kill();
    management.server.start_over(Some(&backup));
    life.site.operator.start();
    life.wait_value("settings", "1");
    life.wait_value("only-first", "1");
    life.kube.wait_until("Deployment", "app", |app| {
        container(app)["args"][0] == "first"
    });

    life.upgrade(&v2);
    assert_second(&life, &before);
}

#[test]
fn an_old_state_secret_replaces_no_password() {
    let mut life = installed(&first());
    let state = format!("{}-state", life.cluster.addon());
    let old = life.site.kube.get("Secret", &state)["data"].clone();
    upgrade_to(&mut life, "v2", &second());
    let before = passwords(&life);

    life.site.operator.kill();
    life.site
        .kube
        .edit("Secret", &state, |live| live["data"] = old.clone());
    life.site.operator.start();
    assert_second(&life, &before);
}

#[test]
fn a_kubeconfig_that_leads_elsewhere_for_a_moment_loses_nothing() {
    let mut objects = first();
    objects.push(job("setup", "a", "helm.sh/hook: post-install"));
    let mut life = installed(&objects);
    life.reconcile();
    let (before, writes) = (passwords(&life), workload_writes(&life));

    let other = shared_helm_server();
    let elsewhere = other.kube("default").create_namespace(life.site.name());
    life.cluster
        .write_kubeconfig(&other.kubeconfig(User::Operator));
    elsewhere.wait_for("Job", "setup");
    life.reconcile();
    life.site.operator.restart();

    life.cluster
        .write_kubeconfig(&shared_workload().kubeconfig(User::Operator));
    life.reconcile();
    assert_in_sync(&life.settled());
    assert_eq!(workload_writes(&life), writes);

    // Only the earlier state knows this password now, and what there is to prune.
    life.kube.delete("Secret", "both");
    upgrade_to(&mut life, "v2", &second());
    life.reconcile();
    assert_eq!(life.kube.get("Secret", "both")["data"], before[0]);
    assert_eq!(life.kube.find("ConfigMap", "only-first"), None);
}

#[test]
fn a_kubeconfig_that_leads_to_another_cluster_addons_cluster_is_refused() {
    let mut life = installed(&[map("settings", "{{ .Values.region }}")]);
    let other = shared_helm_server();
    let theirs = other.kube("default").create_namespace(life.site.name());
    let mut neighbour = life.site.cluster(&Stack::multi_stage());
    neighbour.name = "neighbour".into();
    neighbour.infrastructure["spec"]["region"] = "south".into();
    neighbour.provision(other);
    settled(&life.site, &neighbour);
    let before = theirs.get("ConfigMap", "settings");
    assert_eq!(before["data"]["value"], "south");

    life.cluster
        .write_kubeconfig(&other.kubeconfig(User::Operator));
    assert_eq!(
        reason(&life.not_ready(&["another Cluster"]), "Ready"),
        "ClusterMismatch"
    );
    life.site.operator.restart();
    life.reconcile();
    assert_eq!(
        reason(&life.not_ready(&["another Cluster"]), "Ready"),
        "ClusterMismatch"
    );
    assert_eq!(theirs.get("ConfigMap", "settings"), before);
    life.site.wait_ready(ADDON, &neighbour.addon());

    life.cluster
        .write_kubeconfig(&shared_workload().kubeconfig(User::Operator));
    life.settled();
    life.wait_value("settings", "north");
}
