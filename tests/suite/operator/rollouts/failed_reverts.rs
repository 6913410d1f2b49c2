//! A revert that does not restore the cluster.

use serde_json::json;

use super::reverts::{Trial, outcomes};
use super::{plain, with};
use crate::operator::life::{end_job, job, workload};
use crate::operator::{reason, wait_event};
use crate::support::crowd::run_pods;
use crate::support::site::ADDON;
use crate::support::stack::Stack;
use crate::support::status::is_true;

fn app(image: &str) -> String {
    workload("Deployment", "app", "app", image)
}

/// A revert that has applied the earlier Deployment, whose pods do not come up.
fn unhealthy_revert() -> (Trial, Stack) {
    let mut trial = Trial::after(&[&app("app:1")]);
    run_pods(&trial.kube, "app", 2);
    let bad = trial.begin(&[&app("app:2")]);
    trial.fail();
    trial
        .kube
        .wait_until("Deployment", "app", |it| it.to_string().contains("app:1"));
    (trial, bad)
}

#[test]
fn reverted_is_said_only_once_the_cluster_is_healthy() {
    let (mut trial, bad) = unhealthy_revert();
    let (site, addon) = (&trial.fleet.site, trial.dev.addon());
    let under_way = ["Progressing", "Failed", "Succeeded"];
    trial.await_history(&under_way);
    assert_eq!(outcomes(&site.reconcile(ADDON, &addon)), under_way);

    trial
        .fleet
        .roll_out(&bad, with(plain(), "progressDeadline", "3s"));
    let rollout = trial.fleet.await_blocker(&trial.dev, "RevertFailed");
    assert!(reason(&rollout, "Ready") == "RevertFailed" && is_true(&rollout, "Stalled"));
    let failed = trial.await_history(&["Failed", "RevertFailed", "Succeeded"]);
    assert!(reason(&failed, "Ready") == "RevertFailed" && !is_true(&failed, "Healthy"));
    site.wait_not_ready(ADDON, &addon, &["has not restored", "app"]);

    run_pods(&trial.kube, "app", 2);
    wait_event(
        site,
        ADDON,
        &addon,
        "Normal",
        &["the earlier revision is back"],
    );
    trial.await_reverted();
    trial.fleet.await_reason("RolloutFailed");
}

#[test]
fn a_later_target_does_not_wait_for_the_deadline_of_a_revert() {
    let (mut trial, _) = unhealthy_revert();
    let fixed = trial.offer("v3", &[&app("app:3")]);
    trial
        .kube
        .wait_until("Deployment", "app", |it| it.to_string().contains("app:3"));
    run_pods(&trial.kube, "app", 2);
    trial.fleet.await_done(&fixed);
    trial.await_history(&["Succeeded", "Superseded", "RevertFailed", "Succeeded"]);
}

#[test]
fn a_rollback_hook_that_fails_fails_the_revert_and_a_later_target_goes_on() {
    let hook = job("undo", "undo:1", "helm.sh/hook: pre-rollback");
    let mut trial = Trial::after(&[&hook]);
    trial.begin(&[]);
    trial.fail();
    end_job(&trial.kube, "undo", false);
    trial.fleet.await_blocker(&trial.dev, "RevertFailed");
    trial
        .fleet
        .site
        .wait_not_ready(ADDON, &trial.dev.addon(), &["has not restored", "undo"]);
    // As under Helm, the earlier objects do not come back over what the hook was to undo.
    assert_eq!(trial.fleet.applied(&trial.dev), json!("34-v2 v1.34.1 1500"));
    let fixed = trial.offer("v3", &[&hook]);
    trial.fleet.await_done(&fixed);
    assert_eq!(trial.kube.names("Job"), [""; 0]);
}

#[test]
fn the_rollout_names_a_failed_revert_of_an_update_that_was_only_called_off() {
    let mut trial = Trial::after(&[&app("app:1")]);
    run_pods(&trial.kube, "app", 2);
    let second = trial.begin(&[&app("app:2")]);
    trial.fleet.set(&trial.dev, &json!({"holdRollouts": true}));
    trial.fleet.await_step(&trial.dev, "Revert");
    trial
        .fleet
        .roll_out(&second, with(plain(), "progressDeadline", "3s"));
    assert!(!is_true(
        &trial.fleet.await_reason("RevertFailed"),
        "Stalled"
    ));
}
