//! Adoptions and delete hooks in a rollout's update that fails.

use base64::prelude::{BASE64_STANDARD, Engine};
use clusterstack::helm::Record;
use serde_json::json;

use super::{APP, assert_has, chart, database, release, running};
use crate::operator::life::{end_job, job, map, workload};
use crate::operator::{decoded, wait_event};
use crate::support::cluster::Cluster;
use crate::support::crowd::run_pods;
use crate::support::fleet::{Fleet, wave};
use crate::support::helm::{Helm, Major};
use crate::support::management::shared_workload;
use crate::support::site::{ADDON, STACK, Site};
use crate::support::stack::{Files, Stack};

/// A cluster at a release without the chart, and a release with it that never gets healthy.
fn before_adding(app: &Files) -> (Fleet<'static>, Cluster, Stack) {
    let mut fleet = Fleet::on(Site::start(), shared_workload());
    let home = format!("{}-dev", fleet.site.name());
    let base = chart(&[map("base", "1")]);
    let broken = chart(&[
        map("base", "2"),
        workload("Deployment", "broken", "broken", "a:1"),
    ]);
    let good = fleet.offer(release("v1", Some(Major::V3), &home, &[("base", &base)]));
    let [dev] = fleet.bring_up(["dev"], &good);
    let bad = fleet.offer(release(
        "v2",
        Some(Major::V3),
        &home,
        &[("base", &broken), (APP, app)],
    ));
    (fleet, dev, bad)
}

fn roll_out(fleet: &Fleet, stack: &Stack, deadline: &str) {
    fleet.roll_out(
        stack,
        json!({"waves": [wave("dev", json!({}))], "progressDeadline": deadline}),
    );
}

#[test]
fn a_revert_gives_the_release_that_its_update_adopted_back_to_helm() {
    let mut objects = database();
    objects.push(job("wipe", "a", "helm.sh/hook: pre-delete"));
    let app = chart(&objects);
    let (fleet, dev, bad) = before_adding(&app);
    let helm = Helm::new(shared_workload(), APP, &dev.name);
    helm.deploy(&app, "level: debug").unwrap();
    let kube = fleet.kube(&dev);
    // Since then, a password was rotated and an image was fixed by hand.
    let admin = kube.as_manager("admin");
    admin.patch(
        "Secret",
        "made",
        &json!({"stringData": {"password": "rotated-by-hand"}}),
    );
    admin.edit("Deployment", "db", |it| {
        it["spec"]["template"]["spec"]["containers"][0]["image"] = "app:fixed".into()
    });
    run_pods(&kube, "db", 2);
    let before = running(&kube);
    (fleet.site.kube).patch(
        STACK,
        &bad.series(),
        &json!({"spec": {"adoptHelmReleases": true}}),
    );
    (fleet.site.kube).wait_until("ClusterStackRelease", &bad.tag(), |it| {
        it["spec"]["adoptHelmReleases"] == true
    });

    fleet.roll_out(
        &bad,
        json!({"waves": [wave("dev", json!({}))], "suspend": true}),
    );
    let (_, plan) = fleet.command("plan fleet --diff");
    assert_has(
        &plan,
        &[
            "would adopt the Helm release",
            "the value level",
            "settings",
        ],
    );
    assert!(!plan.contains("agent") && !plan.contains("seed"), "{plan}");

    roll_out(&fleet, &bad, "10m");
    kube.wait_until("ConfigMap", "settings", |it| it["data"]["value"] == "info");
    helm.command(&["status", APP]).unwrap_err();
    roll_out(&fleet, &bad, "1s");
    wait_event(
        &fleet.site,
        ADDON,
        &dev.addon(),
        "Normal",
        &["back to Helm"],
    );
    fleet.await_step(&dev, "Ended");
    assert_eq!(running(&kube), before);
    assert_eq!(kube.get("ConfigMap", "settings")["data"]["value"], "debug");
    helm.deploy(&app, "").unwrap();
    helm.command(&["uninstall", APP]).unwrap();
    assert_eq!(kube.names("ConfigMap"), ["base"]);
}

#[test]
fn a_revert_runs_the_delete_hook_of_a_chart_that_it_removes_and_goes_on_if_that_fails() {
    let app = chart(&[
        map("settings", "1"),
        job("unregister", "a", "helm.sh/hook: pre-delete"),
    ]);
    let (fleet, dev, bad) = before_adding(&app);
    let kube = fleet.kube(&dev);
    roll_out(&fleet, &bad, "10m");
    kube.wait_for("ConfigMap", "settings");
    roll_out(&fleet, &bad, "1s");
    kube.wait_for("Job", "unregister");
    roll_out(&fleet, &bad, "10m");
    kube.get("ConfigMap", "settings");
    end_job(&kube, "unregister", false);
    wait_event(
        &fleet.site,
        ADDON,
        &dev.addon(),
        "Warning",
        &["removed all the same"],
    );
    kube.wait_gone("ConfigMap", "settings");
    kube.wait_gone("Job", "unregister");
    fleet.await_step(&dev, "Ended");
}

#[test]
fn a_revert_applies_no_record_that_has_changed_since_the_adoption() {
    let app = chart(&[map("settings", "{{ .Values.level }}")]);
    let (fleet, dev, bad) = before_adding(&app);
    let (helm, kube) = (
        Helm::new(shared_workload(), APP, &dev.name),
        fleet.kube(&dev),
    );
    helm.deploy(&app, "level: debug").unwrap();
    fleet.set(&dev, &json!({"adoptHelmReleases": true}));
    roll_out(&fleet, &bad, "10m");
    kube.wait_until("ConfigMap", "settings", |it| it["data"]["value"] == "info");
    kube.edit("Secret", "sh.helm.release.v1.app.v1", |secret| {
        let mut record = Record::decode(decoded(&secret["data"]["release"]).as_bytes()).unwrap();
        record.manifest = record.manifest.replace("debug", "forged");
        secret["data"]["release"] = BASE64_STANDARD.encode(record.encode()).into();
    });
    roll_out(&fleet, &bad, "1s");
    wait_event(
        &fleet.site,
        ADDON,
        &dev.addon(),
        "Warning",
        &["has changed since it was adopted"],
    );
    fleet.await_step(&dev, "Ended");
    assert_eq!(kube.get("ConfigMap", "settings")["data"]["value"], "info");
    helm.command(&["status", APP]).unwrap();
}
