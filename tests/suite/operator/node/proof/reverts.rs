//! Which pods a revert replaces, and what the release after a failed one has to prove.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::canary::{Canary, Timing};
use super::objects::*;
use crate::support::kube::Kube;
use crate::support::node::pods;
use crate::support::relay::Relay;
use crate::support::site::ADDON;
use crate::support::wait::eventually;

with_the_defaults!(
    one_pod_at_a_time,
    pod_of_an_earlier_update,
    revert_after_a_relabel,
    no_eviction_for_a_relabel,
    unreadable_change,
    unreadable_change_in_a_revert,
    unready_pod_of_a_system_workload,
    system_workload_that_was_broken_before,
    new_pod_of_a_workload_that_was_broken_before,
    workload_that_was_half_broken_before,
    later_target_for_a_half_broken_workload,
    workload_that_was_catching_up,
    cure_for_a_late_chart,
    cure_for_a_late_config_map,
    same_fault_in_a_late_chart,
);

fn is_reverted(addon: &Value) -> bool {
    addon["status"]["history"].to_string().contains("Reverted")
}

/// The trial leaves two ready pods with its settings. Each takes half a minute to end.
fn one_pod_at_a_time(timing: Timing) {
    let reader = with(
        configured(app("sleep inf")),
        POD,
        "terminationGracePeriodSeconds: 30",
    );
    let mut canary = Canary::at(timing, &[settings("good"), reader.clone()]);
    canary.spec["stableFor"] = "1h".into();
    canary.release(&[settings("bad"), reader]).await_eviction();
    canary.scale(2);
    let ending = || {
        let pods = canary.kube.list("Pod").into_iter();
        pods.filter(|it| it["metadata"]["deletionTimestamp"].is_string())
            .count()
    };
    canary.until(ADDON, &canary.dev.addon(), |_| ending() == 0);

    // A rollout that no longer wants the release reverts it.
    canary.spec["version"] = "v1".into();
    canary.apply_spec();
    let most = Cell::new(0);
    canary.until(ADDON, &canary.dev.addon(), |it| {
        most.set(most.get().max(ending()));
        is_reverted(it)
    });
    assert_eq!((most.get(), canary.evicted(&canary.dev).len()), (1, 3));
    canary.until(ADDON, &canary.dev.addon(), |_| ending() == 0);
    assert_eq!(canary.in_pods("echo $key"), ["good", "good"]);
}

fn fail_in_the_soak(canary: &mut Canary) {
    canary.await_step("Soak");
    canary.spec["waves"][0]["checks"] = json!([{"objects": [], "conditions": "false"}]);
    canary.apply_spec();
    canary.assert_stalls(&["step Soak failed"]);
}

/// That pod has the settings that the revert brings back.
fn pod_of_an_earlier_update(timing: Timing) {
    let reader = || configured(app(RUN));
    let mut canary = Canary::at(timing, &[settings("first"), reader()]);
    (canary.spec["stableFor"], canary.spec["waves"][0]["soak"]) = ("10s".into(), "1h".into());
    fail_in_the_soak(canary.release(&[settings("second"), reader()]));

    canary.spec["progressDeadline"] = "40s".into();
    (canary.release_as("v3", &[settings("third"), reader(), job("false", 0)])).await_failure();
    canary.assert_stalls(&["step Addons failed", "Job"]);
    assert_eq!(canary.in_pods("echo $key"), ["second"]);
    assert_eq!(canary.evicted(&canary.dev).len(), 1);
}

fn reader_of_two(script: &str) -> Value {
    let sources = "envFrom: [{configMapRef: {name: settings}}, {configMapRef: {name: other, optional: true}}]";
    with(app(script), CONTAINER, sources)
}

fn other(label: &str) -> [Value; 1] {
    let entries = format!("metadata: {{labels: {{version: {label}}}}}, data: {{other: a}}");
    [object("v1", "ConfigMap", "other", &entries)]
}

/// An update has given the app the ConfigMap `other`, has evicted a pod for that, and has failed.
fn after_a_second_config_map(timing: Timing) -> Canary {
    let first = [settings("good"), reader_of_two(RUN)];
    let mut canary = Canary::at(timing, &first);
    (canary.spec["stableFor"], canary.spec["waves"][0]["soak"]) = ("10s".into(), "1h".into());
    fail_in_the_soak(canary.release_in_order("v2", [&first, &other("v2")]));
    canary.spec["waves"][0]["checks"] = json!([]);
    canary
}

/// Rolls out new settings. Seconds after them, the release only relabels the ConfigMap `other`.
fn change_and_relabel(canary: &mut Canary, reader: Value) {
    let hook = "metadata: {annotations: {helm.sh/hook: post-upgrade, helm.sh/hook-delete-policy: hook-succeeded}}";
    let pause = with(job("sleep 2", 0), "", hook);
    canary.release_in_order("v3", [&[settings("new"), reader, pause], &other("v3")]);
}

fn revert_after_a_relabel(timing: Timing) {
    let mut canary = after_a_second_config_map(timing);
    canary.spec["stableFor"] = "1h".into();
    change_and_relabel(&mut canary, reader_of_two(RUN));
    canary.until(ADDON, &canary.dev.addon(), |_| {
        canary.evicted(&canary.dev).len() == 2
    });
    (canary.kube).wait_gone("Pod", &canary.evicted(&canary.dev)[1]);
    canary.scale(1);
    assert_eq!(canary.in_pods("echo $key"), ["new"]);

    canary.spec["version"] = "v2".into();
    canary.apply_spec();
    canary.until(ADDON, &canary.dev.addon(), is_reverted);
    assert_eq!(canary.in_pods("echo $key"), ["good"]);
}

/// The new template has brought a pod with the new settings.
fn no_eviction_for_a_relabel(timing: Timing) {
    let mut canary = after_a_second_config_map(timing);
    change_and_relabel(&mut canary, reader_of_two(&format!("true; {RUN}")));
    canary.await_step("Soak");
    assert_eq!(canary.evicted(&canary.dev).len(), 1);
}

fn refuse_settings_after_their_next_write(relay: &Arc<Relay>) {
    let (path, trap) = ("/configmaps/settings", relay.clone());
    relay.overtake(path, move || trap.refuse(Some(path)));
}

/// The time of the change that can be read says nothing about the one that cannot.
fn unreadable_change(timing: Timing) {
    let mut canary = after_a_second_config_map(timing);
    let relay = canary.relayed();
    refuse_settings_after_their_next_write(&relay);
    let changed = other("v3").map(|it| with(it, "", "data: {other: b}"));
    canary.release_in_order("v3", [&[settings("new"), reader_of_two(RUN)], &changed]);
    canary.await_lack("reading ConfigMap");
    assert_eq!(canary.evicted(&canary.dev).len(), 1);

    relay.refuse(None);
    canary.await_step("Soak");
    assert_eq!(canary.in_pods("echo $key $other"), ["new b"]);
}

fn unreadable_change_in_a_revert(timing: Timing) {
    let mut canary = Canary::at(timing, &[settings("good"), hanging_reader()]);
    let relay = canary.relayed();
    (canary.release(&[settings("bad"), hanging_reader()])).await_eviction();
    refuse_settings_after_their_next_write(&relay);
    canary.spec["progressDeadline"] = "20s".into();
    canary.apply_spec();
    canary.until(ADDON, &canary.dev.addon(), |it| {
        it["status"]["history"].to_string().contains("RevertFailed")
    });
}

/// Moves the app or its settings to `kube-system`, under a name that no other case has there.
fn in_system(name: &str, object: &Value) -> Value {
    let renamed = (object.to_string().replace("settings", name))
        .replace(r#":"app""#, &format!(r#":"{name}""#));
    renamed.replace("HOME", "kube-system").parse().unwrap()
}

/// The release has the settings of a workload that no chart renders.
fn beside_a_system_workload(timing: Timing, name: &str, value: &str) -> (Canary, Kube) {
    let mut canary = Canary::at(timing, &[in_system(name, &settings(value))]);
    canary.spec["progressDeadline"] = "60s".into();
    let system = canary.kube.in_namespace("kube-system");
    system.apply(&in_system(name, &hanging_reader()));
    (canary, system)
}

/// No eviction has started that pod.
fn unready_pod_of_a_system_workload(timing: Timing) {
    let (mut canary, system) = beside_a_system_workload(timing, "dns", "good");
    let is_available = |it: &Value| it["status"]["availableReplicas"] == 1;
    system.wait_until("Deployment", "dns", is_available);
    canary.spec["replacePods"] = false.into();
    (canary.release(&[in_system("dns", &settings("bad"))])).await_lack("is unproven");
    (canary.node.installation).shell("kubectl -n kube-system delete pod -l app=dns");
    canary.assert_stopped(&["Deployment kube-system/dns"]);
    assert!(is_available(&system.get("Deployment", "dns")));
}

/// Waits until this many pods of a workload in `kube-system` run, and returns the setting of each.
fn settings_in_pods(canary: &Canary, name: &str, count: usize) -> Vec<String> {
    let pods = await_pods(&canary.kube.in_namespace("kube-system"), name, count);
    pods.iter()
        .map(|it| canary.in_pod(it, "echo $key"))
        .collect()
}

fn await_pods(system: &Kube, name: &str, count: usize) -> Vec<Value> {
    let runs = |pod: &&Value| {
        pod["metadata"]["labels"]["app"] == name
            && pod["metadata"]["deletionTimestamp"].is_null()
            && pod["status"]["phase"] == "Running"
    };
    eventually(&format!("{count} pods of {name}"), || {
        let pods = system.list("Pod");
        let running: Vec<_> = pods.iter().filter(runs).cloned().collect();
        (running.len() == count)
            .then_some(running)
            .ok_or_else(|| pods::table(&pods))
    })
}

/// The operator may delete none of the workload's pods.
fn worsen_a_broken_system_workload(timing: Timing, name: &str) -> (Canary, Arc<Relay>) {
    let (mut canary, system) = beside_a_system_workload(timing, name, "bad");
    await_pods(&system, name, 1);
    // A pod that broke in the second in which the update began counts as the update's.
    std::thread::sleep(Duration::from_secs(1));
    let relay = canary.relayed();
    relay.refuse(Some("/kube-system/pods/"));
    canary.release(&[in_system(name, &settings("worse"))]);
    (canary, relay)
}

/// Its pod stays, which fails no revert.
fn system_workload_that_was_broken_before(timing: Timing) {
    let (canary, _relay) = worsen_a_broken_system_workload(timing, "proxy");
    canary.assert_stopped(&["Deployment kube-system/proxy"]);
}

/// That pod has started with the trial's settings, so the revert is not done while it stays.
fn new_pod_of_a_workload_that_was_broken_before(timing: Timing) {
    let (canary, relay) = worsen_a_broken_system_workload(timing, "cache");
    let system = canary.kube.in_namespace("kube-system");
    system.wait_until("ConfigMap", "cache", |it| it["data"]["key"] == "worse");
    (canary.node.installation).shell("kubectl -n kube-system delete pod -l app=cache");
    assert_eq!(settings_in_pods(&canary, "cache", 1), ["worse"]);
    let addon = canary.until(ADDON, &canary.dev.addon(), |it| {
        is_reverted(it) || it["status"].to_string().contains("cannot be deleted")
    });
    assert!(!is_reverted(&addon));

    relay.refuse(None);
    canary.until(ADDON, &canary.dev.addon(), is_reverted);
    assert_eq!(settings_in_pods(&canary, "cache", 1), ["bad"]);
}

fn has_a_ready_pod(workload: &Value) -> bool {
    workload["status"]["readyReplicas"] == 1
}

/// Only one of the workload's two pods can have the host port, and a trial has broken that one.
fn break_a_half_broken_workload(timing: Timing, name: &str, port: u16) -> (Canary, Kube) {
    let script = format!("sleep 15; test $key$block = good && touch /memory/ready; {RUN}");
    let entries = format!(
        "ports: [{{containerPort: 8080, hostPort: {port}}}], \
         envFrom: [{{configMapRef: {{name: settings}}}}, {{configMapRef: {{name: settings-block, optional: true}}}}]"
    );
    let reader = with(probed(app(&script)), CONTAINER, &entries);
    let mut canary = Canary::at(timing, &[in_system(name, &settings("good"))]);
    let system = canary.kube.in_namespace("kube-system");
    system.apply(&in_system(name, &with(reader, SPEC, "replicas: 2")));
    system.wait_until("Deployment", name, has_a_ready_pod);

    canary.release(&[in_system(name, &settings("bad"))]);
    system.wait_until("ConfigMap", name, |it| it["data"]["key"] == "bad");
    (canary.node.installation).shell(&format!("kubectl -n kube-system delete pod -l app={name}"));
    assert_eq!(settings_in_pods(&canary, name, 1), ["bad"]);
    (canary, system)
}

fn workload_that_was_half_broken_before(timing: Timing) {
    let (mut canary, system) = break_a_half_broken_workload(timing, "resolver", 18053);
    canary.spec["version"] = "v1".into();
    canary.apply_spec();
    canary.until(ADDON, &canary.dev.addon(), is_reverted);
    assert!(has_a_ready_pod(&system.get("Deployment", "resolver")));
}

/// The revert cannot bring the pod back, and the later target changes nothing of that workload.
fn later_target_for_a_half_broken_workload(timing: Timing) {
    let (mut canary, system) = break_a_half_broken_workload(timing, "router", 18054);
    let block = object("v1", "ConfigMap", "settings-block", "data: {block: set}");
    system.apply(&in_system("router", &block));
    canary.spec["version"] = "v1".into();
    canary.apply_spec();
    system.wait_until("ConfigMap", "router", |it| it["data"]["key"] == "good");

    (canary.spec["version"], canary.spec["progressDeadline"]) = ("v3".into(), "40s".into());
    (canary.release_as("v3", &[in_system("router", &settings("good"))])).await_failure();
    canary.assert_stalls(&["step Addons failed", "Deployment kube-system/router"]);
}

/// One of its pods is starting when the trial begins. The revert still replaces every pod of the trial.
fn workload_that_was_catching_up(timing: Timing) {
    let slow = probed(configured(app(&format!(
        "sleep 15; touch /memory/ready; {RUN}"
    ))));
    let objects = |value| [settings(value), slow.clone()].map(|it| in_system("agent", &it));
    let mut canary = Canary::at(timing, &objects("good"));
    let system = canary.kube.in_namespace("kube-system");
    let relay = canary.relayed();
    relay.outdate("dryRun", move || {
        system.patch("Deployment", "agent", &json!({"spec": {"replicas": 2}}));
        await_pods(&system, "agent", 2);
    });
    canary.spec["stableFor"] = "1h".into();
    canary.release(&objects("bad"));
    canary.until(ADDON, &canary.dev.addon(), |_| {
        let requests = canary.fleet.site.management.server.requests();
        (requests.iter()).any(|it| it.uri.contains("/pods/agent-") && it.uri.ends_with("/eviction"))
    });
    let system = canary.kube.in_namespace("kube-system");
    (canary.node.installation).shell("kubectl -n kube-system delete pod -l app=agent");
    await_pods(&system, "agent", 2);
    system.wait_until("Deployment", "agent", |it| {
        it["status"]["readyReplicas"] == 2
    });

    canary.spec["version"] = "v1".into();
    canary.apply_spec();
    canary.until(ADDON, &canary.dev.addon(), is_reverted);
    assert_eq!(settings_in_pods(&canary, "agent", 2), ["good", "good"]);
}

fn faltering() -> Value {
    probed(app(
        "while touch /memory/ready; do sleep 10; rm /memory/ready; sleep 5; done",
    ))
}

/// The release's last stage has left pods that keep losing their readiness.
fn after_a_faltering_late_chart(timing: Timing) -> Canary {
    let mut canary = Canary::at(timing, &[]);
    (canary.spec["onFailure"], canary.spec["progressDeadline"]) = ("Halt".into(), "40s".into());
    canary.spec["stableFor"] = "40s".into();
    (canary.release_late("v2", &[faltering()])).assert_stalls(&["step Finish failed"]);
    canary.spec["progressDeadline"] = "90s".into();
    canary
}

fn cure_for_a_late_chart(timing: Timing) {
    let mut canary = after_a_faltering_late_chart(timing);
    canary.release_late("v3", &[app(RUN)]).await_step("Done");
}

/// The pod never gets ready and never ends, so it would never read the cure.
fn cure_for_a_late_config_map(timing: Timing) {
    let objects = |value| [settings(value), hanging_reader()];
    let mut canary = Canary::at(timing, &[]);
    (canary.spec["onFailure"], canary.spec["progressDeadline"]) = ("Halt".into(), "40s".into());
    canary.spec["stableFor"] = "10s".into();
    (canary.release_late("v2", &objects("bad"))).assert_stalls(&["step Finish failed"]);
    canary.spec["progressDeadline"] = "90s".into();
    canary
        .release_late("v3", &objects("good"))
        .await_step("Done");
}

/// The second release writes nothing to that chart, and still has to prove it.
fn same_fault_in_a_late_chart(timing: Timing) {
    let mut canary = after_a_faltering_late_chart(timing);
    canary.release_late("v3", &[faltering()]).await_failure();
    canary.assert_stalls(&["step Finish failed"]);
}
