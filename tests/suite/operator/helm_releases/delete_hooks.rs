//! `pre-delete` and `post-delete` hooks.

use serde_json::json;

use super::{APP, Both, assert_has, chart, yaml};
use crate::operator::life::{core, end_job, job, map, workload};
use crate::operator::{NONE, reason};
use crate::support::helm::Major;
use crate::support::site::STACK;
use crate::support::stack::{Files, Stack};

fn storage() -> Vec<String> {
    let account =
        "  annotations: {helm.sh/hook: 'pre-delete,post-delete', helm.sh/hook-weight: '-1'}";
    vec![
        workload("Deployment", "db", "db", "app:1"),
        core("ServiceAccount", "remover", account),
        job(
            "before",
            "remover:{{ .Values.level }}",
            "helm.sh/hook: pre-delete",
        ),
        job("after", "a", "helm.sh/hook: post-delete"),
    ]
}

fn base() -> Files {
    chart(&[map("base", "1")])
}

/// A cluster with the chart, whose release names this Helm.
fn installed(helm: Option<Major>) -> Both {
    let mut both = Both::new(Major::V3);
    both.life.helm = helm;
    let v1 = both.offer("v1", &[("base", &base()), (APP, &chart(&storage()))]);
    both.life.install(&v1);
    assert_eq!(both.life.kube.names("Job"), NONE);
    both
}

fn with_upgrade_steps(both: &mut Both, charts: &[(&str, &Files)], steps: &str) -> Stack {
    let stack = super::release("v2", both.life.helm, both.life.site.name(), charts);
    let stages = format!(r#""addonStages":{{"BeforeClusterUpgrade":{},"#, yaml(steps));
    let stack = stack.replace("clusteraddon.yaml", r#""addonStages":{"#, &stages);
    both.life.offer(&stack);
    stack
}

/// Lets both hooks succeed, and checks that the chart's objects go between them.
#[track_caller]
fn assert_removed_between_hooks(both: &mut Both) {
    let (life, kube) = (&mut both.life, both.helm.kube.clone());
    assert_eq!(
        reason(
            &life.not_ready(&["waiting for the hook Job", "before"]),
            "Ready"
        ),
        "WaitingForHook"
    );
    let first = life.uid("Job", "before");
    // As Kyverno's does, the hook scales the workload down. That is no drift.
    kube.as_manager("hook")
        .patch("Deployment", "db", &json!({"spec": {"replicas": 0}}));
    life.site.operator.restart();
    life.reconcile();
    assert_eq!(kube.get("Deployment", "db")["spec"]["replicas"], 0);
    assert_eq!(
        (life.uid("Job", "before"), kube.names("Job").len()),
        (first, 1)
    );
    kube.get("ServiceAccount", "remover");

    end_job(&kube, "before", true);
    life.not_ready(&["waiting for the hook Job", "after"]);
    let second = life.uid("Job", "after");
    life.reconcile();
    assert_eq!(
        (kube.names("Deployment"), life.uid("Job", "after")),
        (vec![], second)
    );
    kube.get("ServiceAccount", "remover");
    end_job(&kube, "after", true);
    life.settled();
    assert_eq!([kube.names("Job"), kube.names("ServiceAccount")], [NONE; 2]);
}

#[test]
fn a_chart_that_a_release_drops_goes_between_its_hooks() {
    let mut both = installed(Some(Major::V3));
    let v2 = both.offer("v2", &[("base", &base())]);
    assert_has(
        &both.diff(&v2).1,
        &["runs its delete hooks", "before", "after"],
    );
    both.life.move_to(&v2);
    assert_removed_between_hooks(&mut both);
}

#[test]
fn a_chart_that_a_step_deletes_goes_between_its_hooks() {
    let mut both = installed(Some(Major::V4));
    let v2 = with_upgrade_steps(
        &mut both,
        &[("base", &base())],
        "[{name: app, action: delete}]",
    );
    both.life.move_to(&v2);
    assert_removed_between_hooks(&mut both);
}

#[test]
fn an_extra_chart_runs_its_hooks_with_the_values_that_went_with_it() {
    let mut both = Both::new(Major::V3);
    both.life.helm = None;
    let (v1, home) = (
        both.offer("v1", &[("base", &base())]),
        both.life.site.name(),
    );
    let extra =
        (both.life.site).offer_extra_chart(APP, &storage().join("\n---\n").replace("HOME", home));
    let set = |overrides| {
        (both.life.site.kube).patch(
            STACK,
            &v1.name,
            &json!({"spec": {"addonOverrides": overrides}}),
        )
    };
    set(json!([{"extraCharts": [extra], "values": {APP: {"level": "given"}}}]));
    both.life.cluster.class = v1.class_name();
    both.life
        .cluster
        .provision(crate::support::management::shared_workload());
    both.life.kube.wait_for("Deployment", "db");
    both.life.settled();
    set(json!(null));
    assert_has(
        &both.life.kube.wait_for("Job", "before").to_string(),
        &["remover:given"],
    );
    assert_removed_between_hooks(&mut both);
}

#[test]
fn a_failed_hook_keeps_its_chart_alone_until_it_is_run_again() {
    let mut both = Both::new(Major::V3);
    let other = chart(&[map("other", "1")]);
    let v1 = both.offer(
        "v1",
        &[
            ("base", &base()),
            (APP, &chart(&storage())),
            ("other", &other),
        ],
    );
    both.life.install(&v1);
    let (life, kube) = (&both.life, &both.life.kube);
    life.set(&json!({"disabledCharts": [APP, "other"]}));
    end_job(kube, "before", false);
    let failed = life.not_ready(&["removing chart app", "before", "requested-at"]);
    assert_eq!(reason(&failed, "Ready"), "HookFailed");
    kube.wait_gone("ConfigMap", "other");
    kube.get("Deployment", "db");

    // Enabling the chart ends the removal.
    life.set(&json!({"disabledCharts": ["other"]}));
    kube.wait_gone("Job", "before");
    assert!(!life.settled().to_string().contains("before"));

    life.set(&json!({"disabledCharts": [APP, "other"]}));
    end_job(kube, "before", false);
    life.not_ready(&["requested-at"]);
    life.reconcile();
    assert_removed_between_hooks(&mut both);
}

#[test]
fn a_release_that_names_no_helm_gets_a_warning_in_their_place() {
    let both = installed(None);
    both.life.set(&json!({"disabledCharts": [APP]}));
    both.life.wait_event(
        "Warning",
        &[
            "without its delete hooks",
            "before",
            "after",
            "metadata.yaml",
        ],
    );
    both.life.kube.wait_gone("Deployment", "db");
    assert_eq!(both.life.kube.names("Job"), NONE);
}

#[test]
fn no_hook_wipes_a_chart_that_only_gets_another_folder() {
    let mut both = installed(Some(Major::V3));
    let uid = both.life.uid("Deployment", "db");
    let v2 = both.offer("v2", &[("base", &base()), ("renamed", &chart(&storage()))]);
    assert_has(&both.diff(&v2).1, &["without its delete hooks"]);
    both.life.upgrade(&v2);
    both.life
        .wait_event("Warning", &["without its delete hooks", "another chart"]);
    assert_eq!(
        (
            both.life.uid("Deployment", "db"),
            both.life.kube.names("Job")
        ),
        (uid, vec![])
    );
}

#[test]
fn no_hook_wipes_a_chart_that_a_later_step_applies_again() {
    let mut both = installed(Some(Major::V3));
    let uid = both.life.uid("Deployment", "db");
    let steps = "[{name: app, action: delete}, {name: app, action: apply}]";
    let v2 = with_upgrade_steps(
        &mut both,
        &[("base", &base()), (APP, &chart(&storage()))],
        steps,
    );
    both.life.upgrade(&v2);
    assert_ne!(both.life.uid("Deployment", "db"), uid);
    assert_eq!(both.life.kube.names("Job"), NONE);
}

#[test]
fn no_hook_wipes_what_helm_has() {
    let both = installed(Some(Major::V3));
    assert!(both.eject(&[]).0);
    both.life
        .set(&json!({"suspend": false, "disabledCharts": [APP, "base"]}));
    both.life
        .wait_event("Warning", &["without its delete hooks", "someone else's"]);
    both.life.settled();
    assert_eq!(
        [
            both.life.kube.names("Deployment"),
            both.life.kube.names("Job")
        ],
        [vec!["db"], vec![]]
    );
}

#[test]
fn no_hook_wipes_a_chart_that_another_has_replaced_in_two_steps() {
    let (mut both, app) = (Both::new(Major::V3), chart(&storage()));
    let v1 = both.offer("v1", &[(APP, &app), ("successor", &app)]);
    both.life.install(&v1);
    both.life.site.operator.restart();
    both.life.reconcile();
    both.life.set(&json!({"disabledCharts": [APP]}));
    both.life
        .wait_event("Warning", &["without its delete hooks", "another chart"]);
    assert_eq!(both.life.kube.names("Job"), NONE);
}

#[test]
fn a_hook_that_is_refused_shows_no_secret_and_can_be_skipped() {
    let refused =
        job("before", "a", "helm.sh/hook: pre-delete").replace("Never", "'{{ .Values.level }}'");
    let mut both = Both::new(Major::V3);
    let v1 = both.offer(
        "v1",
        &[
            ("base", &base()),
            (APP, &chart(&[map("settings", "1"), refused])),
        ],
    );
    both.life.install(&v1);
    let (life, secret) = (&both.life, crate::support::site::SECRET);
    life.site.kube.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "values"}, "stringData": {"values.yaml": format!("level: {secret}")}}));
    life.set(&json!({
        "valuesFrom": [{"chart": APP, "kind": "Secret", "name": "values"}],
        "secrets": [{"name": "values", "targetNamespace": life.site.name()}],
    }));
    life.reconcile();
    life.set(&json!({"valuesFrom": null, "secrets": null, "disabledCharts": [APP]}));
    life.not_ready(&["removing chart app", "restartPolicy", "(hidden)"]);
    life.kube.get("ConfigMap", "settings");
    life.kube.get("Secret", "values");

    life.set(&json!({"skipDeleteHooks": [APP]}));
    life.wait_event("Warning", &["without its delete hooks", "skipDeleteHooks"]);
    life.kube.wait_gone("Secret", "values");
    life.settled();
    assert_eq!(life.kube.names("ConfigMap"), ["base"]);
}

#[test]
fn a_copied_secret_that_goes_with_the_chart_outlasts_its_hooks() {
    let both = installed(Some(Major::V3));
    let (life, kube) = (&both.life, &both.life.kube);
    life.site.kube.apply(&yaml(
        "{apiVersion: v1, kind: Secret, metadata: {name: cloud}, stringData: {token: abc}}",
    ));
    life.set(&json!({"secrets": [{"name": "cloud", "targetNamespace": life.site.name()}]}));
    kube.wait_for("Secret", "cloud");
    life.set(&json!({"secrets": null, "disabledCharts": [APP]}));
    end_job(kube, "before", true);
    life.not_ready(&["waiting for the hook Job", "after"]);
    kube.get("Secret", "cloud");
    end_job(kube, "after", true);
    kube.wait_gone("Secret", "cloud");
}
