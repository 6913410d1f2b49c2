//! Trouble that must not stall a good release.

use std::time::{Duration, Instant};

use serde_json::json;

use super::bad::{database, operate};
use super::canary::{Canary, Timing};
use super::objects::*;
use crate::support::node::{BUSYBOX, BUSYBOX_2, MISSING_IMAGE, pods};
use crate::support::site::ADDON;
use crate::support::status::{false_condition_message, is_true};

with_the_defaults!(
    on_delete_change,
    good_config,
    closed_budget,
    operator_restart,
    scale_down,
    scale_down_before_the_new_pod_is_ready,
    new_labels,
    crashes_at_first,
    slow_start,
    late_image,
    job_that_succeeds_in_the_end,
    new_node_in_the_soak,
    one_restart_in_the_soak,
    owned_workload_that_was_broken_before,
);

const STABLE_FOR: Duration = Duration::from_mins(2);

pub fn on_delete_change(timing: Timing) {
    let mut canary = Canary::at(timing, &[on_delete("DaemonSet", BUSYBOX)]);
    canary
        .release(&[on_delete("DaemonSet", BUSYBOX_2)])
        .assert_passes();
    pods::wait_running(&canary.kube, 1, BUSYBOX_2);
}

fn readers(value: &str) -> [serde_json::Value; 2] {
    [
        settings(value),
        with(configured(app(RUN)), SPEC, "replicas: 2"),
    ]
}

fn good_config(timing: Timing) {
    let mut canary = Canary::at(timing, &readers("old"));
    (canary.fleet).set(
        &canary.prod,
        &json!({"values": {"cni": {"everywhere": true}}}),
    );
    pods::wait_running(&canary.fleet.kube(&canary.prod), 2, BUSYBOX);
    canary.release(&readers("MTU")).assert_passes();
    let mut values = canary.in_pods("echo $key");
    values.sort();
    assert_eq!(values, ["1500", "old"]);
    assert!(canary.evicted(&canary.prod).is_empty());

    // Outside an update, a change of the cluster's own values evicts nothing.
    canary
        .fleet
        .set(&canary.dev, &json!({"values": {"cni": {"mtu": 1}}}));
    (canary.kube).wait_until("ConfigMap", "settings", |it| it["data"]["key"] == "1");
    canary.fleet.site.reconcile(ADDON, &canary.dev.addon());
    assert_eq!(canary.evicted(&canary.dev).len(), 1);
}

fn closed_budget(timing: Timing) {
    let mut canary = Canary::at(timing, &readers("old"));
    let spec = "metadata: {namespace: null}, spec: {minAvailable: 2, selector: {}}";
    canary
        .kube
        .apply(&object("policy/v1", "PodDisruptionBudget", "all", spec));
    (canary.kube).wait_until("PodDisruptionBudget", "all", |it| {
        it["status"]["currentHealthy"] == 2
    });
    canary
        .release(&readers("new"))
        .await_lack("disruption budget all");
    assert_eq!(canary.in_pods("echo $key"), ["old", "old"]);
    canary.kube.delete("PodDisruptionBudget", "all");
    canary.assert_passes();
    assert_eq!(canary.evicted(&canary.dev).len(), 1);
}

fn operator_restart(timing: Timing) {
    let mut canary = Canary::at(timing, &readers("old"));
    canary.release(&readers("new"));
    canary.await_eviction();
    canary.fleet.site.operator.restart();
    std::thread::sleep(STABLE_FOR / 3);
    let restarted = Instant::now();
    canary.fleet.site.operator.restart();
    canary.assert_passes();
    assert!(restarted.elapsed() >= STABLE_FOR);
    assert_eq!(canary.evicted(&canary.dev).len(), 1);
}

/// A scale-down deletes the youngest pod, which is the one that has proven the change.
fn scale_down(timing: Timing) {
    let reader = |value| [settings(value), configured(app(RUN))];
    let mut canary = Canary::at(timing, &reader("old"));
    canary.scale(2);
    canary.release(&reader("new"));
    canary.await_eviction();
    std::thread::sleep(STABLE_FOR / 2);
    canary.scale(1);
    canary.assert_passes();
    assert_eq!(canary.evicted(&canary.dev).len(), 1);
}

fn scale_down_before_the_new_pod_is_ready(timing: Timing) {
    let slow = probed(configured(app(&format!("{STARTING}; {RUN}"))));
    let mut canary = Canary::at(timing, &[settings("old"), slow.clone()]);
    canary.scale(2);
    canary.release(&[settings("new"), slow]);
    canary.await_eviction();
    canary.scale(1);
    canary.assert_passes();
    assert_eq!(canary.in_pods("echo $key"), ["new"]);
}

fn new_labels(timing: Timing) {
    let mut canary = Canary::at(timing, &readers("same"));
    // With this, any wait for the pods would outlast the test.
    canary.spec["stableFor"] = "1h".into();
    let labelled = readers("same").map(|it| with(it, "/metadata", "labels: {version: v2}"));
    canary.release(&labelled).assert_passes();
    assert!(canary.evicted(&canary.dev).is_empty());
}

fn crashes_at_first(timing: Timing) {
    let script =
        format!("echo >>/memory/tries; test $(wc -l </memory/tries) -gt 3 || exit 1; {RUN}");
    let mut canary = Canary::at(timing, &[]);
    canary.release(&[app(&script)]).assert_passes();
    assert_eq!(canary.in_pods("wc -l </memory/tries"), ["4"]);
}

fn slow_start(timing: Timing) {
    let slow = probed(app(&format!("sleep 130; touch /memory/ready; {RUN}")));
    Canary::at(timing, &[]).release(&[slow]).assert_passes();
}

fn late_image(timing: Timing) {
    let (mut canary, image) = (Canary::at(timing, &[]), "localhost:5000/busybox:late");
    canary.release(&[app_from(image)]);
    canary.until(ADDON, &canary.dev.addon(), |it| {
        false_condition_message(it, "Healthy").is_some_and(|it| it.contains(image))
    });
    canary
        .node
        .installation
        .shell(&format!("crane copy {BUSYBOX} {image}"));
    canary.assert_passes();
}

fn job_that_succeeds_in_the_end(timing: Timing) {
    let flaky = job(
        "echo >>/memory/tries; test $(wc -l </memory/tries) -gt 2",
        6,
    );
    (Canary::at(timing, &[]).release(&[with(flaky, POD, "restartPolicy: OnFailure")]))
        .assert_passes();
}

fn soaking(timing: Timing, object: serde_json::Value) -> Canary {
    let objects = [object];
    let mut canary = Canary::at(timing, &objects);
    canary.spec["waves"][0]["soak"] = "1h".into();
    canary.release(&objects).await_step("Soak");
    canary
}

/// Waits until the cluster has been unhealthy and has recovered, and then ends the soak.
fn sit_out(mut canary: Canary) {
    for is_healthy in [false, true] {
        canary.until(ADDON, &canary.dev.addon(), |it| {
            is_true(it, "Healthy") == is_healthy
        });
    }
    canary.spec["waves"][0]["soak"] = "20s".into();
    canary.apply_spec();
    canary.assert_passes();
}

const STARTING: &str = "rm -f /memory/ready; sleep 15; touch /memory/ready";

/// The one node gets the label that the daemon asks for. To the DaemonSet, that is a new node.
fn new_node_in_the_soak(timing: Timing) {
    let daemon = probed(workload("DaemonSet", &format!("{STARTING}; {RUN}")));
    let canary = soaking(timing, with(daemon, POD, "nodeSelector: {joined: 'yes'}"));
    canary
        .node
        .installation
        .shell("kubectl label nodes --all joined=yes");
    sit_out(canary);
}

fn one_restart_in_the_soak(timing: Timing) {
    let script = format!("{STARTING}; until rm /memory/crash; do sleep 2; done; exit 1");
    let canary = soaking(timing, probed(app(&script)));
    canary.in_pods("touch /memory/crash");
    sit_out(canary);
}

fn owned_workload_that_was_broken_before(timing: Timing) {
    let mut canary = Canary::at(timing, &[database(1)]);
    operate(&canary, app_from(MISSING_IMAGE));
    pods::wait_pull_failure(&canary.kube);
    canary.release(&[database(2)]).assert_passes();
}
