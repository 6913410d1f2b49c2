//! `InSync` is true only of what was seen, and was right.

use serde_json::{Value, json};

use super::{CHART, assert_in_sync, installed, installed_behind};
use crate::operator::life::{Life, core, job, map};
use crate::support::api_server::User;
use crate::support::kube::describe;
use crate::support::management::shared_workload;
use crate::support::relay::Relay;
use crate::support::status::condition;

const DRIFTED: [&str; 2] = ["False", "Drifted"];
const NOT_CHECKED: [&str; 2] = ["Unknown", "NotChecked"];

/// After a check, `InSync` has one of these statuses and reasons.
#[track_caller]
fn assert_checked_as(life: &Life, allowed: &[[&str; 2]]) -> Value {
    life.reconcile();
    let addon = life.wait_until(|addon| condition(addon, "InSync").is_some());
    let found = condition(&addon, "InSync").unwrap();
    let is_it =
        |[status, reason]: &[&str; 2]| found["status"] == *status && found["reason"] == *reason;
    assert!(allowed.iter().any(is_it), "{}", describe(&addon));
    found.clone()
}

#[test]
fn an_object_that_is_deleted_behind_a_held_upgrade_is_named() {
    let mut life = Life::new();
    let hook = job("migrate", "a", "helm.sh/hook: pre-upgrade");
    let v1 = life.plain(
        "v1",
        &[
            ("one", &[&map("first", "1")]),
            ("two", &[&map("behind", "1")]),
        ],
    );
    let v2 = life.plain(
        "v2",
        &[
            ("one", &[&hook, &map("first", "2")]),
            ("two", &[&map("behind", "2")]),
        ],
    );
    life.install(&v1);
    life.set(&json!({"drift": {"mode": "report"}}));
    life.move_to(&v2);
    life.not_ready(&["waiting for the hook"]);

    life.kube
        .patch("ConfigMap", "behind", &json!({"data": {"value": "edited"}}));
    assert_checked_as(&life, &[DRIFTED]);
    life.kube.delete("ConfigMap", "behind");
    let found = assert_checked_as(&life, &[DRIFTED]);
    assert!(found["message"].to_string().contains("behind"), "{found}");
}

#[test]
fn objects_that_cannot_be_read_are_not_in_sync() {
    let relay = Relay::new();
    let life = installed_behind(
        &relay,
        &[map("settings", "1"), core("ServiceAccount", "hidden", "")],
    );
    relay.refuse(Some("/serviceaccounts"));
    life.kube.delete("ServiceAccount", "hidden");
    let found = assert_checked_as(&life, &[NOT_CHECKED]);
    assert!(found["message"].to_string().contains("hidden"), "{found}");

    // What can be read is still repaired.
    life.kube.delete("ConfigMap", "settings");
    assert_checked_as(&life, &[NOT_CHECKED]);
    life.wait_value("settings", "1");

    relay.refuse(None);
    life.reconcile();
    life.kube.get("ServiceAccount", "hidden");
    assert_in_sync(&life.settled());
}

#[test]
fn a_cluster_that_cannot_be_reached_is_not_in_sync() {
    let life = installed(&[map("settings", "1")]);
    let mut kubeconfig = shared_workload().kubeconfig(User::Operator);
    kubeconfig["users"][0]["user"]["token"] = "expired".into();
    life.cluster.write_kubeconfig(&kubeconfig);
    life.is_false("ClusterReady", &[]);
    assert_checked_as(&life, &[NOT_CHECKED]);
}

#[test]
fn a_chart_that_no_longer_renders_is_not_in_sync_once_its_object_is_deleted() {
    let life = installed(&[map(
        "settings",
        r#"{{ if .Values.broken }}{{ fail "broken" }}{{ end }}1"#,
    )]);
    life.set(&json!({"values": {CHART: {"broken": true}}}));
    life.not_ready(&["broken"]);
    life.kube.delete("ConfigMap", "settings");
    assert_checked_as(&life, &[DRIFTED]);
}

#[test]
fn drift_whose_repair_is_refused_is_not_in_sync() {
    let life = installed(&[map("settings", "1")]);
    let locked = json!({"immutable": true, "data": {"value": "edited"}});
    life.kube.patch("ConfigMap", "settings", &locked);
    assert_checked_as(&life, &[DRIFTED]);
}
