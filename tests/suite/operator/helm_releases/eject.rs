//! `clusterstack eject`, judged by what real Helm can do afterwards.

use serde_json::json;

use super::{APP, Both, OUR_LABEL, assert_has, chart, database, pods, running, versions, yaml};
use crate::operator::NONE;
use crate::operator::life::{end_job, job, map, workload};
use crate::support::helm::{BOTH, Helm, Major};
use crate::support::management::shared_workload;
use crate::support::site::ADDON;
use crate::support::status::is_true;

#[track_caller]
fn eject(both: &Both) -> String {
    let (is_done, printed) = both.eject(&[]);
    assert!(is_done, "{printed}");
    printed
}

fn is_suspended(both: &Both) -> bool {
    (both.life.site.kube).get(ADDON, &both.life.cluster.addon())["spec"]["suspend"] == true
}

#[test]
fn helm_lists_upgrades_rolls_back_and_uninstalls_what_the_operator_installed() {
    for major in BOTH {
        let mut objects = database();
        objects.push(job("farewell", "a", "helm.sh/hook: pre-delete"));
        let (mut both, app) = (Both::new(major), chart(&objects));
        let v1 = both.offer("v1", &[(APP, &app)]);
        both.life.site.kube.patch(
            "ClusterStack",
            &v1.name,
            &yaml("spec: {addonValues: {app: {level: warn}}}"),
        );
        (both.life.site.kube).wait_until("ClusterStackRelease", &v1.tag(), |it| {
            it["spec"]["addonValues"].is_object()
        });
        both.life.install(&v1);
        let kube = both.life.kube.clone();
        let (before, untouched) = (running(&kube), versions(&kube));

        let (is_done, plan) = both.eject(&["--dry-run"]);
        assert_has(
            &plan,
            &[
                "create Secret",
                "sh.helm.release.v1.app.v",
                "mark Deployment",
            ],
        );
        assert!(
            is_done && !is_suspended(&both) && versions(&kube) == untouched,
            "{plan}"
        );

        assert_has(&eject(&both), &["chart app is the Helm release"]);
        assert!(is_true(&both.life.wait_until(|_| true), "Suspended"));
        assert_eq!(running(&kube), before);
        assert!(kube.get("Deployment", "db")["metadata"]["labels"][OUR_LABEL].is_null());
        assert_has(
            &both.helm.command(&["list"]).unwrap(),
            &["deployed", "app-1.0.0"],
        );
        assert_has(
            &both.helm.command(&["get", "values", APP]).unwrap(),
            &["level: warn"],
        );

        let (pods_before, kept) = (pods(&kube), kube.get("Secret", "kept")["data"].take());
        let made = kube.get("Secret", "made")["data"].take();
        both.helm.deploy(&app, "level: debug").unwrap();
        assert_eq!(
            (pods(&kube), kube.get("Secret", "kept")["data"].take()),
            (pods_before.clone(), kept)
        );
        both.life.site.operator.restart();
        both.life.site.await_rest(ADDON, &both.life.cluster.addon());
        both.life.wait_value("settings", "debug");

        both.helm.roll_back().unwrap();
        both.life.wait_value("settings", "warn");
        assert_eq!(
            (pods(&kube), kube.get("Secret", "made")["data"].take()),
            (pods_before, made)
        );

        both.helm.command(&["uninstall", APP]).unwrap();
        kube.get("Job", "farewell");
        assert_eq!(
            (pods(&kube), kube.names("ConfigMap"), kube.names("Secret")),
            (json!([]), vec![], vec![])
        );
    }
}

#[test]
fn an_adopted_release_gets_its_history_back_and_can_be_adopted_again() {
    let (mut both, app) = (Both::new(Major::V3), chart(&database()));
    both.helm.deploy(&app, "level: first").unwrap();
    both.helm.deploy(&app, "").unwrap();
    let v1 = both.offer("v1", &[(APP, &app)]);
    both.life.install(&v1);
    eject(&both);
    assert_eq!(
        both.history(),
        ["1 superseded", "2 superseded", "3 deployed"]
    );
    both.helm.command(&["rollback", APP, "1"]).unwrap();
    both.life.wait_value("settings", "first");

    // Resuming alone takes nothing from Helm.
    both.life.set(&json!({"suspend": false}));
    both.life.not_ready(&["belongs to the Helm release"]);
    both.life.wait_value("settings", "first");

    let (pods_before, made) = (
        pods(&both.life.kube),
        both.life.kube.get("Secret", "made")["data"].take(),
    );
    both.life.set(&json!({"adoptHelmReleases": true}));
    both.life.wait_value("settings", "info");
    both.life.settled();
    assert_eq!(
        (
            pods(&both.life.kube),
            both.life.kube.get("Secret", "made")["data"].take()
        ),
        (pods_before, made)
    );
    assert_eq!(both.history(), NONE);
}

#[test]
fn charts_that_share_a_release_name_are_ejected_only_if_each_keeps_its_objects() {
    let mut both = Both::new(Major::V3);
    let home = both.life.site.name().to_owned();
    let named = |name| chart(&[workload("Deployment", name, "{{ .Release.Name }}", "a:1")]);
    let mut offer = |version, second| {
        let stack = super::release(
            version,
            None,
            &home,
            &[(APP, &named("first")), ("second", &second)],
        );
        let stack = stack.replace(
            "clusteraddon.yaml",
            r#""releaseName":"second""#,
            r#""releaseName":"app""#,
        );
        both.life.offer(&stack);
        stack
    };
    let (v1, v2) = (
        offer("v1", named("second")),
        offer("v2", chart(&[map("plain", "1")])),
    );
    both.life.install(&v1);
    let untouched = versions(&both.life.kube);
    let (is_done, printed) = both.eject(&[]);
    assert_has(
        &printed,
        &["app, second share the release name", "releaseName"],
    );
    assert!(!is_done && !is_suspended(&both) && versions(&both.life.kube) == untouched);

    both.life.upgrade(&v2);
    assert_has(
        &eject(&both),
        &[&format!("chart second is the Helm release {home}/second")],
    );
    both.helm.deploy(&named("first"), "").unwrap();
    both.helm.command(&["uninstall", APP]).unwrap();
    assert_eq!(
        (pods(&both.life.kube), both.life.kube.names("ConfigMap")),
        (json!([]), vec!["plain".to_owned()])
    );
}

#[test]
fn a_borrowed_object_outlasts_an_upgrade_without_it_and_an_uninstall() {
    for upgrades in [false, true] {
        let (mut both, app) = (
            Both::new(Major::V3),
            chart(&[map("theirs", "ours"), map("own", "1")]),
        );
        let theirs = map("theirs", "1").replace("HOME", both.life.site.name());
        both.life.kube.create(&yaml(&theirs));
        let v1 = both.offer("v1", &[(APP, &app)]);
        both.life.install(&v1);
        assert_has(&eject(&both), &["someone else has created ConfigMap"]);
        if upgrades {
            both.helm.deploy(&chart(&[map("own", "2")]), "").unwrap();
        }
        both.helm.command(&["uninstall", APP]).unwrap();
        assert_eq!(both.life.kube.names("ConfigMap"), ["theirs"]);
    }
}

#[test]
fn someone_elses_release_of_the_same_name_is_not_written_over() {
    let mut both = Both::new(Major::V3);
    let v1 = both.offer("v1", &[(APP, &chart(&database()))]);
    both.set_adopting(&v1, false);
    both.life.install(&v1);
    end_job(&both.life.kube, "check", true);
    let theirs = Helm::new(shared_workload(), APP, both.life.site.name());
    theirs.deploy(&chart(&[map("theirs", "1")]), "").unwrap();
    let (is_done, printed) = both.eject(&[]);
    assert!(
        !is_done && printed.contains("has not adopted") && !is_suspended(&both),
        "{printed}"
    );
    assert_eq!(both.history(), ["1 deployed"]);
}

#[test]
fn helm_goes_on_with_the_objects_that_a_held_pod_template_has_kept() {
    let (mut both, app, values) = (
        Both::new(Major::V3),
        chart(&database()),
        "{image: 'app:0', extra: true}",
    );
    both.helm.deploy(&app, values).unwrap();
    let before = pods(&both.life.kube);
    let v1 = both.offer("v1", &[(APP, &app)]);
    both.life.install(&v1);
    eject(&both);
    eject(&both);
    assert_eq!(both.history(), ["1 superseded", "2 deployed"]);
    both.helm.command(&["rollback", APP, "1"]).unwrap();
    both.helm.deploy(&app, values).unwrap();
    assert_eq!(pods(&both.life.kube), before);

    // Whatever Helm has done since, another run writes no record.
    eject(&both);
    assert_eq!(both.history().len(), 4);
    both.helm.command(&["uninstall", APP]).unwrap();
    assert_has(&eject(&both), &["no object left"]);
    assert_eq!(both.history(), NONE);
}

#[test]
fn a_chart_that_is_adopted_and_not_yet_applied_is_refused() {
    let (mut both, app) = (Both::new(Major::V3), chart(&database()));
    both.helm.deploy(&app, "").unwrap();
    let v1 = both.offer("v1", &[(APP, &app)]);
    both.life.install(&v1);
    both.life.site.operator.kill();
    crate::operator::life::edit_state(&both.life.site, &both.life.cluster, |state| {
        state["charts"][APP]["installed"] = json!(null)
    });
    let (is_done, printed) = both.eject(&[]);
    assert!(
        !is_done && printed.contains("has not applied it yet") && !is_suspended(&both),
        "{printed}"
    );
    both.life.site.operator.start();
}
