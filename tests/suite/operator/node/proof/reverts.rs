//! Which pods a revert replaces, and what the release after a failed one has to prove.

use std::cell::Cell;

use serde_json::{Value, json};

use super::canary::{Canary, Timing};
use super::objects::*;
use crate::support::site::ADDON;

with_the_defaults!(
    one_pod_at_a_time,
    pod_of_an_earlier_update,
    cure_for_a_late_chart,
    same_fault_in_a_late_chart,
);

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
        it["status"]["history"].to_string().contains("Reverted")
    });
    assert_eq!((most.get(), canary.evicted(&canary.dev).len()), (1, 3));
    canary.until(ADDON, &canary.dev.addon(), |_| ending() == 0);
    assert_eq!(canary.in_pods("echo $key"), ["good", "good"]);
}

/// That pod has the settings that the revert brings back.
fn pod_of_an_earlier_update(timing: Timing) {
    let reader = || configured(app(RUN));
    let mut canary = Canary::at(timing, &[settings("first"), reader()]);
    (canary.spec["stableFor"], canary.spec["waves"][0]["soak"]) = ("10s".into(), "1h".into());
    canary
        .release(&[settings("second"), reader()])
        .await_step("Soak");
    canary.spec["waves"][0]["checks"] = json!([{"objects": [], "conditions": "false"}]);
    canary.apply_spec();
    canary.assert_stalls(&["step Soak failed"]);

    canary.spec["progressDeadline"] = "40s".into();
    (canary.release_as("v3", &[settings("third"), reader(), job("false", 0)])).await_failure();
    canary.assert_stalls(&["step Addons failed", "Job"]);
    assert_eq!(canary.in_pods("echo $key"), ["second"]);
    assert_eq!(canary.evicted(&canary.dev).len(), 1);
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
    (canary.release_late("v2", &faltering())).assert_stalls(&["step Finish failed"]);
    canary.spec["progressDeadline"] = "90s".into();
    canary
}

fn cure_for_a_late_chart(timing: Timing) {
    let mut canary = after_a_faltering_late_chart(timing);
    canary.release_late("v3", &app(RUN)).await_step("Done");
}

/// The second release writes nothing to that chart, and still has to prove it.
fn same_fault_in_a_late_chart(timing: Timing) {
    let mut canary = after_a_faltering_late_chart(timing);
    canary.release_late("v3", &faltering()).await_failure();
    canary.assert_stalls(&["step Finish failed"]);
}
