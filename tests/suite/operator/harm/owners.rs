//! Objects that are not ours to write: those of a Helm release, and the CRDs of others.

use std::thread::sleep;
use std::time::Duration;

use clusterstack::api::finalizer;
use serde_json::json;

use super::{
    CHART, assert_in_sync, assert_left_alone, crd, install_crd, installed, release, upgrade_to,
    workload_writes,
};
use crate::operator::life::{Life, core, edit_state, job, map};
use crate::operator::{NONE, reason};
use crate::support::api_server::ApiServer;
use crate::support::helm::{Helm, shared_helm_server};
use crate::support::kube::items;
use crate::support::management::shared_workload;
use crate::support::site::ADDON;
use crate::support::stack::{Files, Stack};
use crate::support::status::is_true;

/// Installs a Helm release `theirs` with one object.
fn install_theirs(server: &ApiServer, home: &str, object: &str) {
    let chart = Files::from([
        (
            "Chart.yaml".into(),
            b"apiVersion: v2\nname: theirs\nversion: 1.0.0".into(),
        ),
        (
            "templates/all.yaml".into(),
            object.replace("HOME", home).into(),
        ),
    ]);
    Helm::new(server, "theirs", home)
        .deploy(&chart, "")
        .unwrap();
}

/// Installs the release's chart with Helm, beside what the test has put on Helm's server.
fn deploy_with_helm(life: &Life, stack: &Stack) -> Result<(), String> {
    let helm = Helm::new(shared_helm_server(), "addon", life.site.name());
    helm.deploy(&stack.folder(&format!("cluster-addon/{CHART}")), "")
}

fn diff(life: &Life, stack: &Stack) -> (Option<i32>, String) {
    let (release, home) = (
        format!("github://acme/stacks/{}", stack.tag()),
        life.site.name(),
    );
    let output = life
        .site
        .operator
        .command(&["diff", &release, "--cluster", home, "-n", home]);
    (
        output.status.code(),
        String::from_utf8(output.stdout).unwrap(),
    )
}

#[test]
fn an_object_of_a_helm_release_is_not_written_and_is_named() {
    let mut life = Life::new();
    let home = life.site.name().to_owned();
    for server in [shared_workload(), shared_helm_server()] {
        install_theirs(server, &home, &map("settings", "theirs"));
    }
    let before = life.kube.get("ConfigMap", "settings");
    let v1 = release(&mut life, "v1", &[map("own", "1"), map("settings", "ours")]);
    assert!(
        deploy_with_helm(&life, &v1)
            .unwrap_err()
            .contains("cannot be imported")
    );

    life.begin(&v1);
    let named = format!("ConfigMap {home}/settings belongs to the Helm release {home}/theirs");
    let addon = life.not_ready(&[&named]);
    assert_eq!(reason(&addon, "Ready"), "OwnedByOther");
    assert!(!is_true(&addon, "InSync"));
    life.wait_value("own", "1");
    let (status, text) = diff(&life, &v1);
    assert!(status == Some(1) && text.contains(&named), "{text}");

    let v2 = release(&mut life, "v2", &[map("own", "2")]);
    assert_in_sync(&life.upgrade(&v2));
    assert_eq!(life.kube.get("ConfigMap", "settings"), before);
}

#[test]
fn no_hook_runs_beside_the_objects_of_a_helm_release_and_the_chart_goes_on_once_that_is_gone() {
    let mut life = Life::new();
    install_theirs(
        shared_workload(),
        life.site.name(),
        &map("settings", "theirs"),
    );
    let v1 = release(
        &mut life,
        "v1",
        &[
            job("seed", "seed:1", "helm.sh/hook: pre-install"),
            map("settings", "ours"),
        ],
    );
    life.begin(&v1);
    life.not_ready(&["Helm release"]);
    assert_eq!(life.kube.names("Job"), NONE);
    life.kube.delete("ConfigMap", "settings");
    life.reconcile();
    life.settled();
    life.wait_value("settings", "ours");
    life.kube.get("Job", "seed");
}

#[test]
fn an_object_that_helm_has_taken_from_us_is_not_fought_over() {
    let life = installed(&[map("settings", "ours")]);
    let annotations =
        json!({"meta.helm.sh/release-name": "theirs", "meta.helm.sh/release-namespace": "team"});
    let taken = json!({"metadata": {"annotations": annotations}, "data": {"value": "theirs"}});
    let before = (life.kube.as_manager("helm")).patch("ConfigMap", "settings", &taken);
    assert_eq!(
        reason(&life.not_ready(&["team/theirs"]), "Ready"),
        "OwnedByOther"
    );
    life.reconcile();
    assert_eq!(life.kube.get("ConfigMap", "settings"), before);
}

#[test]
fn a_crd_that_someone_else_has_installed_is_left_as_helm_leaves_it() {
    let mut life = Life::new();
    let home = life.site.name().to_owned();
    let newer = crd(
        "Reservoir",
        &[("v1", "size: {type: string}, tier: {type: string}")],
    );
    let older = crd("Reservoir", &[("v1", "size: {type: string}")]);
    let helms = Helm::new(shared_helm_server(), "addon", &home).kube;
    let spec = json!({"size": "s", "tier": "gold"});
    for kube in [&life.kube, &helms] {
        install_crd(kube, &newer);
        kube.create(&json!({"apiVersion": format!("{home}.example.org/v1"), "kind": "Reservoir", "metadata": {"name": "main"}, "spec": spec}));
    }
    let v1 = release(&mut life, "v1", &[map("own", "1")]);
    life.install(&v1);
    let file = format!("cluster-addon/{CHART}/crds/reservoirs.yaml");
    let v2 = v1
        .version("v2")
        .with(&file, older.to_string().replace("HOME", &home));
    life.offer(&v2);
    let left = "was installed by someone else and differs from the chart's";
    let (status, text) = diff(&life, &v2);
    assert!(status == Some(0) && text.contains(left), "{text}");

    deploy_with_helm(&life, &v2).unwrap();
    life.upgrade(&v2);
    let addon = assert_left_alone(&mut life);
    assert_in_sync(&addon);
    assert!(
        items(&addon["status"]["warnings"])
            .iter()
            .any(|it| it.to_string().contains(left)),
        "{addon}"
    );
    for kube in [&life.kube, &helms] {
        assert_eq!(kube.get("Reservoir", "main")["spec"], spec);
    }
    assert!(
        !workload_writes(&life)
            .iter()
            .any(|it| it.contains("reservoirs"))
    );

    // Once its owner has removed it, it is the chart's to install.
    let name = format!("reservoirs.{home}.example.org");
    life.kube.delete("Reservoir", "main");
    life.kube.delete("CustomResourceDefinition", &name);
    life.kube.wait_gone("CustomResourceDefinition", &name);
    life.reconcile();
    life.kube.wait_for("CustomResourceDefinition", &name);
}

#[test]
fn diff_says_what_is_borrowed_and_what_is_given_back() {
    let mut life = installed(&[map("own", "1")]);
    life.kube.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "coredns"}, "data": {"key": "theirs"}}));
    let v2 = release(
        &mut life,
        "v2",
        &[core("ConfigMap", "coredns", "data: {key: ours}")],
    );
    let v3 = release(&mut life, "v3", &[map("own", "1")]);
    let (_, text) = diff(&life, &v2);
    assert!(
        text.contains("coredns was created by someone else, so it is borrowed"),
        "{text}"
    );
    life.upgrade(&v2);
    let (_, text) = diff(&life, &v3);
    assert!(
        text.contains("would get its earlier fields back")
            && text.contains("+  key: theirs")
            && text.contains("0 to prune"),
        "{text}"
    );
}

/// Installs and upgrades a ConfigMap and a CRD, and then passes the state off as one of format 2
/// that is younger than both, as after an adoption. Then it drops the one and changes the other.
fn upgrade_after_an_old_adoption(kind: &str, finalizers: &[&str]) -> (Life, bool) {
    let crd =
        |fields: &str| crd(kind, &[("v1", &format!("{fields}: {{type: string}}"))]).to_string();
    let mut life = installed(&[map("goes", "1"), crd("first")]);
    // The server tells its times in seconds.
    sleep(Duration::from_secs(2));
    let adopted = jiff::Timestamp::now();
    sleep(Duration::from_secs(1));
    upgrade_to(&mut life, "v2", &[map("goes", "2"), crd("second")]);
    life.site.operator.kill();
    edit_state(&life.site, &life.cluster, |state| {
        (state["version"], state["created"]) = (2.into(), json!(adopted));
    });
    (life.site.kube).patch(
        ADDON,
        &life.cluster.addon(),
        &json!({"metadata": {"finalizers": finalizers}}),
    );
    life.site.operator.start();
    upgrade_to(&mut life, "v3", &[map("stays", "1"), crd("third")]);
    assert_in_sync(&assert_left_alone(&mut life));
    let name = format!("{}s.{}.example.org", kind.to_lowercase(), life.site.name());
    let is_upgraded = life.kube.get("CustomResourceDefinition", &name)["spec"]
        .to_string()
        .contains("third");
    (life, is_upgraded)
}

#[test]
fn what_the_go_operator_installed_is_ours_although_it_is_older_than_the_state() {
    let (life, is_upgraded) = upgrade_after_an_old_adoption("Heirloom", &[finalizer::ADDON]);
    assert!(is_upgraded);
    assert_eq!(life.kube.names("ConfigMap"), ["stays"]);
}

#[test]
fn anything_else_that_is_older_than_a_state_of_format_2_stays_someone_elses() {
    let (life, is_upgraded) = upgrade_after_an_old_adoption("Relic", &[]);
    assert!(!is_upgraded);
    assert_eq!(life.kube.names("ConfigMap"), ["goes", "stays"]);
}
