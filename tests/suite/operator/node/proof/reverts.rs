//! Which pods a revert replaces, and what the release after a failed one has to prove.

use std::cell::Cell;
use std::sync::Arc;

use serde_json::{Value, json};

use super::canary::{Canary, Timing};
use super::objects::*;
use crate::support::relay::Relay;
use crate::support::site::ADDON;

with_the_defaults!(
    one_pod_at_a_time,
    pod_of_an_earlier_update,
    revert_after_a_relabel,
    no_eviction_for_a_relabel,
    unreadable_change,
    unready_pod_of_a_system_workload,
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

/// The time of the change that can be read says nothing about the one that cannot.
fn unreadable_change(timing: Timing) {
    let (mut canary, relay) = (after_a_second_config_map(timing), Arc::new(Relay::new()));
    (canary.dev).write_kubeconfig(&relay.before(&canary.fleet.kubeconfig));
    canary.fleet.site.reconcile(ADDON, &canary.dev.addon());
    let (path, trap) = ("/configmaps/settings", relay.clone());
    relay.overtake(path, move || trap.refuse(Some(path)));
    let changed = other("v3").map(|it| with(it, "", "data: {other: b}"));
    canary.release_in_order("v3", [&[settings("new"), reader_of_two(RUN)], &changed]);
    canary.await_lack("reading ConfigMap");
    assert_eq!(canary.evicted(&canary.dev).len(), 1);

    relay.refuse(None);
    canary.await_step("Soak");
    assert_eq!(canary.in_pods("echo $key $other"), ["new b"]);
}

/// No chart renders the workload, and no eviction has started its pod.
fn unready_pod_of_a_system_workload(timing: Timing) {
    // Another case has the usual names there.
    let in_system = |object: Value, namespace: &str| {
        let renamed =
            (object.to_string().replace("settings", "zones")).replace(r#":"app""#, r#":"dns""#);
        with(
            renamed.parse().unwrap(),
            "/metadata",
            &format!("namespace: {namespace}"),
        )
    };
    let config = |value| [in_system(settings(value), "kube-system")];
    let mut canary = Canary::at(timing, &config("good"));
    let system = canary.kube.in_namespace("kube-system");
    system.apply(&in_system(hanging_reader(), "null"));
    let is_available = |it: &Value| it["status"]["availableReplicas"] == 1;
    system.wait_until("Deployment", "dns", is_available);

    canary.spec["replacePods"] = false.into();
    canary.spec["progressDeadline"] = "60s".into();
    canary.release(&config("bad")).await_lack("is unproven");
    (canary.node.installation).shell("kubectl -n kube-system delete pod -l app=dns");
    canary.assert_stopped(&["Deployment kube-system/dns"]);
    assert!(is_available(&system.get("Deployment", "dns")));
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
