//! Releases that must not reach a second cluster.

use std::time::Duration;

use serde_json::{Value, json};

use super::canary::{Canary, Timing};
use super::objects::*;
use crate::support::management::any_fields_crd;
use crate::support::node::{BUSYBOX, MISSING_IMAGE, SharedNode, pods};
use crate::support::site::ADDON;
use crate::support::status::false_condition_message;

with_the_defaults!(
    missing_image,
    crash_at_start,
    late_crash,
    failing_init_container,
    wrong_liveness_probe,
    never_ready,
    faltering_readiness,
    unschedulable,
    refused_pods,
    unbound_claim,
    unread_config,
    reloaded_config,
    config_that_hangs,
    halted_config,
    config_of_a_system_workload,
    missing_secret_key,
    on_delete_image,
    job_that_keeps_failing,
    failed_job,
    unavailable_resource,
    broken_owned_workload,
    owned_workload_that_recovers_and_breaks_again,
    crash_on_the_new_version,
    crash_loop_in_the_soak,
);

fn running(timing: Timing) -> Canary {
    Canary::at(timing, &[app(RUN)])
}

fn missing_image(timing: Timing) {
    let mut canary = running(timing);
    canary.release(&[app_from(MISSING_IMAGE)]);
    canary.until(ADDON, &canary.dev.addon(), |it| {
        false_condition_message(it, "Healthy")
            .is_some_and(|it| it.contains("is in ImagePullBackOff"))
    });
    canary.assert_stopped(&["Deployment", MISSING_IMAGE]);
}

fn crash_at_start(timing: Timing) {
    running(timing)
        .release(&[app("exit 7")])
        .assert_stopped(&["exit code 7"]);
}

pub fn late_crash(timing: Timing) {
    let seconds = if timing == Timing::Short { 5 } else { 20 };
    let crashing = app(&format!("sleep {seconds}; exit 1"));
    running(timing)
        .release(&[crashing])
        .assert_stopped(&["exit code 1"]);
}

fn failing_init_container(timing: Timing) {
    let first =
        format!("initContainers: [{{name: first, image: '{BUSYBOX}', command: ['false']}}]");
    running(timing)
        .release(&[with(app(RUN), POD, &first)])
        .assert_stopped(&["container first"]);
}

fn wrong_liveness_probe(timing: Timing) {
    let probed = with(app(RUN), CONTAINER, "livenessProbe: {tcpSocket: {port: 1}}");
    running(timing)
        .release(&[probed])
        .assert_stopped(&["crash loop"]);
}

fn never_ready(timing: Timing) {
    (running(timing).with_deadline().release(&[probed(app(RUN))]))
        .assert_stopped(&["is not Ready"]);
}

fn faltering_readiness(timing: Timing) {
    let script = "while touch /memory/ready; do sleep 40; rm /memory/ready; sleep 8; done";
    (running(timing)
        .with_deadline()
        .release(&[probed(app(script))]))
    .assert_stopped(&["not done within"]);
}

fn unschedulable(timing: Timing) {
    let picky = with(app(RUN), POD, "nodeSelector: {disk: gold}");
    (running(timing).with_deadline().release(&[picky])).assert_stopped(&["Unschedulable"]);
}

fn refused_pods(timing: Timing) {
    let refused = with(app(RUN), POD, "serviceAccountName: nobody");
    running(timing)
        .release(&[refused])
        .assert_stopped(&["ReplicaFailure", "nobody"]);
}

fn unbound_claim(timing: Timing) {
    let spec = "spec: {storageClassName: none, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1}}}";
    let claim = object("v1", "PersistentVolumeClaim", "data", spec);
    (Canary::at(timing, &[]).with_deadline().release(&[claim])).assert_stopped(&["is not bound"]);
}

pub fn unread_config(timing: Timing) {
    let reader = configured(app(&format!("test $key = good || exit 3; {RUN}")));
    let mut canary = Canary::at(timing, &[settings("good"), reader.clone()]);
    canary
        .release(&[settings("bad"), reader])
        .assert_stopped(&["exit code 3"]);
    assert_eq!(canary.in_pods("echo $key"), ["good"]);
}

/// No pod is evicted here. The kubelet takes up to 90 s to update the file.
fn reloaded_config(timing: Timing) {
    let reader = app("while grep -q good /memory/key; do sleep 2; done; exit 3");
    let reader = with(
        reader,
        POD,
        "volumes: [{name: memory, configMap: {name: settings}}]",
    );
    let mut canary = Canary::at(timing, &[settings("good"), reader.clone()]);
    canary.spec["replacePods"] = false.into();
    canary
        .release(&[settings("bad"), reader])
        .await_lack("is unproven");
    canary.assert_stopped(&["exit code 3"]);
    assert!(canary.evicted(&canary.dev).is_empty());
}

/// Such a pod never restarts, so only the revert's own deletion brings it back.
fn config_that_hangs(timing: Timing) {
    let reader = hanging_reader();
    let mut canary = Canary::at(timing, &[settings("good"), reader.clone()]).with_deadline();
    canary
        .release(&[settings("bad"), reader])
        .assert_stopped(&["is not Ready"]);
    assert_eq!(canary.in_pods("echo $key"), ["good"]);
}

/// The old pod turns unready while the trial waits, and is left for someone to look at.
fn halted_config(timing: Timing) {
    let mut canary = Canary::at(timing, &[settings("good"), hanging_reader()]);
    (canary.spec["onFailure"], canary.spec["replacePods"]) = ("Halt".into(), false.into());
    canary.spec["progressDeadline"] = "40s".into();
    let before = canary.kube.names("Pod");
    (canary.release(&[settings("bad"), hanging_reader()])).await_lack("is unproven");
    canary.in_pods("rm /memory/ready");
    canary.assert_stalls(&["step Addons failed", "is not Ready"]);
    canary.fleet.site.reconcile(ADDON, &canary.dev.addon());
    std::thread::sleep(Duration::from_secs(5));
    assert_eq!(canary.kube.names("Pod"), before);
}

fn config_of_a_system_workload(timing: Timing) {
    let in_system =
        |object, namespace| with(object, "/metadata", &format!("namespace: {namespace}"));
    let config = |value| [in_system(settings(value), "kube-system")];
    let mut canary = Canary::at(timing, &config("good"));
    let system = canary
        .node
        .installation
        .management
        .server
        .kube("kube-system");
    let reader = configured(app(&format!("test $key = good || exit 3; {RUN}")));
    system.apply(&in_system(reader, "null"));
    let is_available = |it: &Value| it["status"]["availableReplicas"] == 1;
    system.wait_until("Deployment", "app", is_available);

    canary.spec["suspend"] = true.into();
    canary
        .release(&config("bad"))
        .fleet
        .await_reason("RolloutSuspended");
    let (_, plan) = canary.fleet.command("plan fleet");
    assert!(
        plan.contains("evicts one pod of Deployment kube-system/app"),
        "{plan}"
    );
    canary.spec["suspend"] = false.into();
    canary.apply_spec();
    canary.assert_stopped(&["Deployment kube-system/app", "exit code 3"]);
    assert!(is_available(&system.get("Deployment", "app")));
}

fn missing_secret_key(timing: Timing) {
    let secret = |key: &str| {
        object(
            "v1",
            "Secret",
            "login",
            &format!("stringData: {{{key}: a}}"),
        )
    };
    let variable = "env: [{name: USER, valueFrom: {secretKeyRef: {name: login, key: user}}}]";
    let reader = with(app(RUN), CONTAINER, variable);
    (Canary::at(timing, &[secret("user"), reader.clone()]).release(&[secret("name"), reader]))
        .assert_stopped(&["CreateContainerConfigError"]);
}

pub fn on_delete_image(timing: Timing) {
    let mut canary = Canary::at(timing, &[on_delete("StatefulSet", BUSYBOX)]);
    canary.release(&[on_delete("StatefulSet", MISSING_IMAGE)]);
    canary.assert_stopped(&["StatefulSet", MISSING_IMAGE]);
    pods::wait_running(&canary.kube, 1, BUSYBOX);
}

fn job_that_keeps_failing(timing: Timing) {
    (Canary::at(timing, &[]).release(&[job("false", 100)])).assert_stopped(&["never succeeded"]);
}

fn failed_job(timing: Timing) {
    (Canary::at(timing, &[]).release(&[job("false", 0)])).assert_stopped(&["BackoffLimitExceeded"]);
}

/// A custom resource. The test plays its operator.
pub fn database(size: u32) -> Value {
    let server = &SharedNode::acquire().installation.management.server;
    (server.kube("default")).install(&[any_fields_crd("example.org", "v1", "Database")]);
    object(
        "example.org/v1",
        "Database",
        "db",
        &format!("spec: {{size: {size}}}"),
    )
}

/// Makes the Deployment of the database, as its operator would.
pub fn operate(canary: &Canary, mut deployment: Value) {
    let uid = canary.kube.get("Database", "db")["metadata"]["uid"].take();
    let owner =
        json!({"apiVersion": "example.org/v1", "kind": "Database", "name": "db", "uid": uid});
    deployment["metadata"] = json!({"name": "app", "ownerReferences": [owner]});
    canary.kube.apply(&deployment);
}

fn unavailable_resource(timing: Timing) {
    let mut canary = Canary::at(timing, &[]).with_deadline();
    canary
        .release(&[database(1)])
        .kube
        .wait_for("Database", "db");
    let status = json!({"status": {"conditions": [{"type": "Available", "status": "False"}]}});
    canary.kube.patch("Database", "db", &status);
    canary.assert_stopped(&["Database", "is not Available"]);
}

fn broken_owned_workload(timing: Timing) {
    let mut canary = Canary::at(timing, &[database(1)]);
    operate(&canary, app(RUN));
    pods::wait_running(&canary.kube, 1, BUSYBOX);
    canary.release(&[database(2)]);
    for (size, image) in [(2, MISSING_IMAGE), (1, BUSYBOX)] {
        canary.until(ADDON, &canary.dev.addon(), |_| {
            canary.kube.get("Database", "db")["spec"]["size"] == size
        });
        operate(&canary, app_from(image));
    }
    canary.assert_stopped(&["Deployment", MISSING_IMAGE]);
}

fn owned_workload_that_recovers_and_breaks_again(timing: Timing) {
    let mut canary = Canary::at(timing, &[database(1)]).with_deadline();
    operate(&canary, probed(app(RUN)));
    (canary.kube).wait_until("Deployment", "app", |it| it["status"]["replicas"] == 1);
    canary.release(&[database(2)]).await_step("Addons");
    for command in ["touch", "rm"] {
        std::thread::sleep(Duration::from_secs(30));
        let namespace = &canary.dev.name;
        let script = format!("kubectl -n {namespace} exec deploy/app -- {command} /memory/ready");
        canary.node.installation.shell(&script);
    }
    canary.assert_stalls(&["step Addons failed", "is not Ready"]);
}

/// It crashes every 20 s once the file `/memory/tired` exists.
fn fragile() -> [Value; 1] {
    [app(
        "until test -e /memory/tired; do sleep 2; done; sleep 20; exit 1",
    )]
}

fn crash_on_the_new_version(timing: Timing) {
    let mut canary = Canary::at(timing, &fragile());
    canary.upgrade(&fragile()).await_step("Finish");
    canary.in_pods("touch /memory/tired");
    canary.run_control_plane("v1.34.2");
    canary.assert_stalls(&["step Finish failed", "exit code 1"]);
}

fn crash_loop_in_the_soak(timing: Timing) {
    let mut canary = Canary::at(timing, &fragile());
    canary.spec["waves"][0]["soak"] = "1h".into();
    canary.release(&fragile()).await_step("Soak");
    canary.in_pods("touch /memory/tired");
    canary.assert_stalls(&["step Soak failed", "crash loop"]);
}
