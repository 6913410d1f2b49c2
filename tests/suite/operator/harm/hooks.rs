//! A hook that is gone, or is another, when the operator next looks.

use super::{installed_behind, release, yaml};
use crate::operator::life::{Life, core, end_job, job, map};
use crate::operator::reason;
use crate::support::jobs::end_pod;
use crate::support::relay::{Relay, Watches};
use crate::support::site::ADDON;

const BEFORE_UPGRADE: &str = "helm.sh/hook: pre-upgrade";

/// An upgrade that waits for the hook `migrate`.
fn waiting(relay: &Relay, hook: String) -> Life {
    let mut life = installed_behind(
        relay,
        &[core("ServiceAccount", "default", ""), map("plain", "1")],
    );
    let v2 = release(&mut life, "v2", &[hook, map("plain", "2")]);
    life.move_to(&v2);
    life.not_ready(&["waiting for the hook", "migrate"]);
    life
}

fn waiting_for_job(relay: &Relay) -> Life {
    waiting(relay, job("migrate", "a", BEFORE_UPGRADE))
}

/// Does something between two looks of the operator.
fn unseen(life: &mut Life, action: impl FnOnce(&Life)) {
    life.site.operator.terminate();
    action(life);
    life.site.operator.start();
}

fn end_and_expire(life: &Life, succeeds: bool) {
    end_job(&life.kube, "migrate", succeeds);
    life.kube.delete("Job", "migrate");
}

#[track_caller]
fn assert_failed(life: &Life) {
    life.wait_until(|addon| {
        assert_eq!(life.kube.get("ConfigMap", "plain")["data"]["value"], "1");
        reason(addon, "Ready") == "HookFailed"
    });
    life.not_ready(&["migrate"]);
}

#[test]
fn a_job_that_has_ended_and_gone_is_judged_by_how_it_ended() {
    let relay = Relay::new();
    let mut life = waiting_for_job(&relay);
    unseen(&mut life, |life| end_and_expire(life, false));
    assert_failed(&life);
    life.not_ready(&["BackoffLimitExceeded"]);

    life.site.request_reconcile(ADDON, &life.cluster.addon());
    life.not_ready(&["waiting for the hook", "migrate"]);
    unseen(&mut life, |life| end_and_expire(life, true));
    life.settled();
    life.wait_value("plain", "2");
}

#[test]
fn a_job_that_is_deleted_while_it_runs_has_failed() {
    let relay = Relay::new();
    let life = waiting_for_job(&relay);
    life.kube.delete("Job", "migrate");
    assert_failed(&life);
}

#[test]
fn a_success_that_the_server_no_longer_remembers_does_not_count() {
    let relay = Relay::new();
    let mut life = waiting_for_job(&relay);
    relay.set(Watches::Expire);
    unseen(&mut life, |life| end_and_expire(life, true));
    assert_failed(&life);
}

#[test]
fn the_success_of_another_job_of_that_name_does_not_count() {
    let relay = Relay::new();
    let mut life = waiting_for_job(&relay);
    unseen(&mut life, |life| {
        end_and_expire(life, false);
        let other = job("migrate", "a", BEFORE_UPGRADE).replace("HOME", life.site.name());
        life.kube.apply(&yaml(&other));
        end_job(&life.kube, "migrate", true);
    });
    assert_failed(&life);
}

#[test]
fn a_pod_that_has_failed_and_gone_has_failed() {
    let spec = "spec: {restartPolicy: Never, containers: [{name: main, image: a}]}";
    let hook = core(
        "Pod",
        "migrate",
        &format!("  annotations: {{ {BEFORE_UPGRADE} }}\n{spec}"),
    );
    let relay = Relay::new();
    let mut life = waiting(&relay, hook);
    unseen(&mut life, |life| {
        end_pod(&life.kube, "migrate", false);
        life.kube.delete("Pod", "migrate");
    });
    assert_failed(&life);
}
