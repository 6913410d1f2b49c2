//! Changes that others make.

use serde_json::{Value, json};

use super::{Life, end_job, job, map, workload};
use crate::operator::reason;
use crate::support::relay::Relay;
use crate::support::site::ADDON;
use crate::support::status::{condition, is_ready, is_true};

/// An installed cluster that is checked twice a second.
fn watched() -> Life {
    let mut life = Life::with(|site| _ = site.operator.flag("--drift-interval", "500ms"));
    let objects = [
        workload("DaemonSet", "agent", "agent", "ours"),
        workload(
            "Deployment",
            "dns",
            "dns",
            "{{ .Values.image | default \"ours\" }}",
        ),
        job("setup", "ours", ""),
        map("settings", "ours"),
    ];
    let v1 = life.plain("v1", &[("cni", &objects.each_ref().map(String::as_str))]);
    life.install(&v1);
    life
}

fn image(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]["containers"][0]["image"]
}

fn set_image(life: &Life, kind: &str, name: &str) {
    let containers = json!([{"name": "main", "image": "theirs"}]);
    life.kube.patch(
        kind,
        name,
        &json!({"spec": {"template": {"spec": {"containers": containers}}}}),
    );
}

/// Lets a whole check begin and end.
fn check(life: &Life) {
    life.site
        .operator
        .await_addon_reconciles(life.site.operator.reconciles(ADDON) + 3);
}

#[test]
fn an_edit_and_a_deletion_are_repaired_with_an_event() {
    let life = watched();
    set_image(&life, "DaemonSet", "agent");
    life.kube
        .wait_until("DaemonSet", "agent", |agent| image(agent) == "ours");
    life.wait_event(
        "Warning",
        &[
            "repaired",
            "agent was changed in spec.template.spec.containers[0].image",
        ],
    );

    life.kube.delete("DaemonSet", "agent");
    life.kube.wait_for("DaemonSet", "agent");
    life.wait_event("Warning", &["repaired", "agent was deleted"]);
    assert!(
        life.site
            .operator
            .metrics()
            .contains("clusterstack_drifted_objects_total{action=\"repaired\"} 2")
    );
}

#[test]
fn a_repair_whose_read_has_failed_does_not_wait_for_the_next_drift_check() {
    let (mut life, relay) = (Life::new(), Relay::new());
    let v1 = life.plain("v1", &[("cni", &[&map("settings", "ours")])]);
    life.install(&v1);
    life.route_through(&relay);

    relay.refuse(Some("/configmaps/settings"));
    (life.kube).patch(
        "ConfigMap",
        "settings",
        &json!({"data": {"value": "theirs"}}),
    );
    life.wait_until(|it| condition(it, "InSync").is_some_and(|it| it["status"] == "Unknown"));
    life.site.await_rest(ADDON, &life.cluster.addon());
    relay.refuse(None);
    life.wait_value("settings", "ours");
}

#[test]
fn nothing_is_written_for_fields_of_others_and_finished_jobs_nor_after_a_restart() {
    let mut life = watched();
    end_job(&life.kube, "setup", true);
    life.kube.delete("Job", "setup");
    life.kube.annotate("DaemonSet", "agent", "theirs", "yes");
    life.kube
        .patch("ConfigMap", "settings", &json!({"data": {"theirs": "yes"}}));
    check(&life);
    let before = life.writes();

    check(&life);
    life.site.operator.restart();
    check(&life);
    assert_eq!(life.writes(), before);
    assert_eq!(life.kube.find("Job", "setup"), None);
    assert_eq!(
        life.kube.get("ConfigMap", "settings")["data"],
        json!({"value": "ours", "theirs": "yes"})
    );
}

#[test]
fn report_names_drift_and_off_does_not_look() {
    let life = watched();
    life.set(&json!({"drift": {"mode": "report"}}));
    life.settled();
    set_image(&life, "DaemonSet", "agent");
    assert!(is_ready(
        &life.is_false("InSync", &["agent was changed", "image"])
    ));

    // It is not Ready while an addon is missing.
    life.kube.delete("ConfigMap", "settings");
    assert_eq!(
        reason(&life.not_ready(&["settings was deleted"]), "Ready"),
        "Drifted"
    );

    life.set(&json!({"drift": {"mode": "off"}}));
    assert_eq!(condition(&life.settled(), "InSync"), None);
    life.reconcile();
    assert_eq!(image(&life.kube.get("DaemonSet", "agent")), "theirs");
    assert_eq!(life.kube.find("ConfigMap", "settings"), None);

    life.set(&json!({"drift": null}));
    assert!(is_true(&life.settled(), "InSync"));
    assert_eq!(image(&life.kube.get("DaemonSet", "agent")), "ours");
    life.kube.get("ConfigMap", "settings");
}

#[test]
fn an_ignored_field_keeps_its_live_value_through_repairs_and_new_values() {
    let life = watched();
    let rules = json!([{"kind": "Deployment", "name": "dns", "paths": ["/spec/replicas"]}, {"kind": "ConfigMap"}]);
    life.set(&json!({"drift": {"ignore": rules}}));
    life.settled();
    life.kube
        .patch("Deployment", "dns", &json!({"spec": {"replicas": 7}}));
    life.kube.delete("ConfigMap", "settings");
    check(&life);
    let before = life.writes();
    check(&life);
    assert_eq!(life.writes(), before);

    set_image(&life, "Deployment", "dns");
    life.kube
        .wait_until("Deployment", "dns", |dns| image(dns) == "ours");
    life.set(&json!({"values": {"cni": {"image": "newer"}}}));
    let dns = life
        .kube
        .wait_until("Deployment", "dns", |dns| image(dns) == "newer");
    assert_eq!(dns["spec"]["replicas"], 7);
    assert_eq!(life.kube.find("ConfigMap", "settings"), None);
}

#[test]
fn a_chart_is_rendered_again_when_what_it_looked_up_changes() {
    let mut life = Life::with(|site| _ = site.operator.flag("--drift-interval", "500ms"));
    let copy = map(
        "copy",
        r#"{{ dig "data" "value" "none" (lookup "v1" "ConfigMap" "HOME" "origin") }}"#,
    );
    let v1 = life.plain("v1", &[("cni", &[&copy])]);
    life.install(&v1);
    life.wait_value("copy", "none");
    life.kube.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "origin"}, "data": {"value": "found"}}));
    life.wait_value("copy", "found");
}
