//! The way of a bad release.

use serde_json::{Value, json};

use super::{cluster_writes, fleet, plain, run_control_plane, two_waves, with};
use crate::operator::life::{core, end_job, job, map, workload};
use crate::operator::production::files::assert_queries_fit;
use crate::operator::wait_event;
use crate::support::crowd::run_pods;
use crate::support::fleet::{NAME, release, wave, with_agent, with_chart, with_objects};
use crate::support::kube::{items, text};
use crate::support::site::{ADDON, ROLLOUT};
use crate::support::status::{false_condition_message, is_true};

fn hasty(spec: Value) -> Value {
    with(spec, "progressDeadline", "3s")
}

#[test]
fn a_bad_release_is_reverted_at_the_canary_with_its_objects_and_keys() {
    let (mut fleet, _) = fleet();
    let stages = |before: &str| {
        format!(
            "addonStages: {{AfterControlPlaneInitialized: [{{name: cni, action: apply}}, {{name: old, action: apply}}], BeforeClusterUpgrade: [{before}]}}"
        )
    };
    let password = core(
        "Secret",
        "password",
        "stringData: {value: '{{ randAlphaNum 24 }}'}",
    );
    let good = with_chart(
        with_objects(release(33, "v1"), &map("goes", "1")),
        "old",
        &password,
    );
    let good = fleet.offer(good.with("clusteraddon.yaml", stages("")));
    let [dev, prod] = fleet.bring_up(["dev", "prod"], &good);
    let kube = fleet.kube(&dev);
    let contents = || {
        let objects = ["ConfigMap", "Secret", "Deployment"]
            .into_iter()
            .flat_map(|kind| kube.list(kind));
        objects
            .map(|it| json!([it["metadata"]["name"], it["data"]]))
            .collect::<Vec<_>>()
    };
    let (before, cluster) = (contents(), fleet.site.kube.get("Cluster", &dev.name));

    // It makes a longer key, deletes a chart and adds one.
    let bad = with_agent(release(34, "v2")).replace(
        "cluster-addon/cni/templates/all.yaml",
        "randAlphaNum 24",
        "randAlphaNum 32",
    );
    let steps =
        "{name: cni, action: apply}, {name: old, action: delete}, {name: new, action: apply}";
    let bad = with_chart(with_chart(bad, "old", &password), "new", &map("comes", "1"));
    let bad = fleet.offer(bad.with("clusteraddon.yaml", stages(steps)));
    fleet.roll_out(&bad, plain());
    kube.wait_for("ConfigMap", "comes");
    assert_eq!(kube.find("Secret", "password"), None);
    fleet.roll_out(&bad, hasty(plain()));

    let stalled = fleet.await_reason("RolloutFailed");
    let message = false_condition_message(&stalled, "Ready").unwrap();
    assert!(
        is_true(&stalled, "Stalled")
            && message.contains("step Addons failed")
            && message.contains("agent"),
        "{message}"
    );
    fleet.await_step(&dev, "Ended");
    let addon = fleet
        .site
        .kube
        .wait_until(ADDON, &dev.addon(), |it| is_true(it, "Healthy"));
    assert_eq!(contents(), before);
    assert_eq!(fleet.site.kube.get("Cluster", &dev.name), cluster);
    let outcomes = items(&addon["status"]["history"])
        .iter()
        .map(|it| text(&it["outcome"]));
    assert_eq!(
        outcomes.collect::<Vec<_>>(),
        ["Succeeded", "Reverted", "Succeeded"]
    );
    assert!(fleet.update(&prod).is_null());
    wait_event(
        &fleet.site,
        ADDON,
        &dev.addon(),
        "Normal",
        &["the earlier revision is back"],
    );
    fleet
        .site
        .operator
        .await_metric("rollout_stalled", 1.0..=1.0);
    assert_queries_fit(&fleet.site.operator.metrics(), true);

    // A deleted cluster's failure is forgotten, so the next one has to stop the release.
    fleet.site.kube.delete("Cluster", &dev.name);
    let stalled = (fleet.site).wait_not_ready(ROLLOUT, NAME, &[&prod.name, "step Addons failed"]);
    assert!(is_true(&stalled, "Stalled"), "{stalled}");
    assert_ne!(fleet.class_of(&prod), bad.class_name());
}

#[test]
fn a_failed_hook_reverts_without_running_upgrade_hooks_and_a_retry_runs_it_again() {
    let (mut fleet, _) = fleet();
    let hook = job("migrate", "m:1", "helm.sh/hook: pre-upgrade");
    let first = fleet.offer(with_objects(release(34, "v2"), &hook));
    let [dev] = fleet.bring_up(["dev"], &first);
    let second = fleet.offer(with_objects(release(34, "v3"), &hook));
    let kube = fleet.kube(&dev);
    fleet.roll_out(&second, plain());
    let failed = kube.wait_for("Job", "migrate")["metadata"]["uid"].take();
    end_job(&kube, "migrate", false);
    fleet.await_reason("RolloutFailed");
    fleet.await_step(&dev, "Ended");
    fleet
        .site
        .kube
        .wait_until(ADDON, &dev.addon(), |it| is_true(it, "Healthy"));
    assert_eq!(kube.find("Job", "migrate"), None);

    fleet.steer("retry");
    kube.wait_until("Job", "migrate", |it| it["metadata"]["uid"] != failed);
    end_job(&kube, "migrate", true);
    fleet.await_done(&second);
}

#[test]
fn preflight_refuses_what_the_server_would_and_nothing_has_changed() {
    let (mut fleet, first) = fleet();
    let [dev1, dev2, dev3] = fleet.bring_up(["dev1", "dev2", "dev3"], &first);
    let bad = fleet.offer(with_objects(
        release(34, "v2"),
        &core("Service", "dns", "spec: {ports: [{port: 99999}]}"),
    ));
    fleet.roll_out(&bad, with(plain(), "maxFailures", 1));
    let stalled = fleet.await_reason("RolloutFailed");
    let message = false_condition_message(&stalled, "Ready").unwrap();
    assert!(
        message.contains("step Preflight failed") && message.contains("spec.ports[0].port"),
        "{message}"
    );
    assert_eq!(stalled["status"]["waves"][0]["failed"], 2);
    assert!(fleet.update(&dev3).is_null());
    for cluster in [&dev1, &dev2] {
        assert_eq!(fleet.applied(cluster), "34-v1 v1.34.1 1500");
        assert_eq!(
            items(&fleet.site.kube.get(ADDON, &cluster.addon())["status"]["history"]).len(),
            1
        );
    }
}

#[test]
fn a_new_target_starts_from_the_first_wave_and_a_failed_one_is_not_tried_again_unasked() {
    let (mut fleet, first) = fleet();
    let [dev, prod] = fleet.bring_up(["dev", "prod"], &first);
    let bad = fleet.offer(with_agent(release(34, "v2")));
    let spec = with(
        two_waves(json!({}), json!({"requireApproval": true})),
        "onFailure",
        "Halt",
    );
    fleet.roll_out(&bad, hasty(spec.clone()));
    fleet.await_reason("RolloutFailed");
    fleet.kube(&dev).delete("ConfigMap", "cni");
    fleet.await_applied(&dev, "34-v2 v1.34.1 1500");
    assert_eq!(fleet.class_of(&dev), first.class_name());

    fleet.roll_out(&bad, spec.clone());
    fleet.offer(release(34, "v3"));
    fleet.await_reason("AwaitingApproval");
    assert_eq!(fleet.kube(&dev).find("Deployment", "agent"), None);
    fleet.roll_out(&bad, with(spec.clone(), "version", "v2"));
    fleet.await_reason("RolloutFailed");

    // One in the middle of a trial calls that off.
    fleet.offer(with_agent(release(34, "v4")));
    fleet.roll_out(&bad, with(spec, "onFailure", "Revert"));
    fleet.await_applied(&dev, "34-v4 v1.34.1 1500");
    let last = fleet.offer(release(34, "v5"));
    fleet.await_applied(&dev, "34-v5 v1.34.1 1500");
    fleet.await_reason("AwaitingApproval");
    assert!(fleet.update(&prod).is_null());
    fleet.steer("approve");
    fleet.await_done(&last);
    assert_eq!(cluster_writes(&fleet), 3);
}

#[test]
fn a_canary_that_stays_unhealthy_in_its_soak_is_a_failure() {
    let (mut fleet, first) = fleet();
    let [dev, prod] = fleet.bring_up(["dev", "prod"], &first);
    let second = fleet.offer(with_agent(release(34, "v2")));
    fleet.roll_out(&second, two_waves(json!({"soak": "1h"}), json!({})));
    fleet.kube(&dev).wait_for("Deployment", "agent");
    run_pods(&fleet.kube(&dev), "agent", 1);
    fleet.await_reason("Soaking");
    // A typing error in a check is no failure of the cluster.
    let typo = json!({"soak": "1h", "checks": [{"conditions": "1 +"}]});
    fleet.roll_out(&second, two_waves(typo, json!({})));
    fleet.await_reason("InvalidSpec");
    fleet.site.reconcile(ADDON, &dev.addon());
    fleet.roll_out(&second, two_waves(json!({"soak": "1h"}), json!({})));
    fleet.await_reason("Soaking");
    run_pods(&fleet.kube(&dev), "agent", 0);
    fleet
        .site
        .wait_false(ADDON, &dev.addon(), "Healthy", &["agent"]);
    assert_eq!(fleet.update(&dev)["step"], "Soak");
    let strict = two_waves(json!({"soak": "1h"}), json!({}));
    fleet.roll_out(&second, with(strict, "gracePeriod", "1s"));
    fleet
        .site
        .wait_not_ready(ROLLOUT, NAME, &["step Soak failed", "agent"]);

    // Neither its recovery nor a retry spares it the soak.
    run_pods(&fleet.kube(&dev), "agent", 1);
    fleet
        .site
        .kube
        .wait_until(ADDON, &dev.addon(), |it| is_true(it, "Healthy"));
    fleet.await_reason("RolloutFailed");
    fleet.steer("retry");
    fleet.await_reason("Soaking");
    assert!(fleet.update(&prod).is_null());
}

#[test]
fn machines_that_do_not_arrive_stall_it_whatever_is_allowed_and_a_later_target_passes() {
    let (mut fleet, stuck) = fleet();
    let old = fleet.offer(with_objects(release(33, "v1"), &map("goes", "1")));
    let [dev] = fleet.bring_up(["dev"], &old);
    run_control_plane(&fleet, &dev, "v1.33.1");
    let spec = json!({"waves": [wave("dev", json!({}))], "maxFailures": "100%"});
    fleet.roll_out(&stuck, spec.clone());
    fleet.await_step(&dev, "Finish");
    fleet.roll_out(&stuck, hasty(spec.clone()));
    fleet.site.wait_not_ready(
        ROLLOUT,
        NAME,
        &["step Finish failed", "which is at v1.33.1"],
    );
    assert_eq!(fleet.class_of(&dev), stuck.class_name());
    fleet.site.reconcile(ADDON, &dev.addon());
    fleet.kube(&dev).get("ConfigMap", "goes");

    // Cluster API refuses a later patch until the upgrade has ended.
    fleet.roll_out(&stuck, spec);
    let fixed = fleet.offer(release(34, "v2").replace("metadata.yaml", "v1.34.1", "v1.34.3"));
    fleet.await_applied(&dev, "34-v2 v1.34.1 1500");
    run_control_plane(&fleet, &dev, "v1.34.1");
    fleet.await_applied(&dev, "34-v2 v1.34.3 1500");
    run_control_plane(&fleet, &dev, "v1.34.3");
    fleet.await_done(&fixed);
}

#[test]
fn a_suspended_rollout_writes_no_cluster_although_its_addons_are_healthy() {
    let (mut fleet, first) = fleet();
    let [dev] = fleet.bring_up(["dev"], &first);
    let second = fleet.offer(with_agent(release(34, "v2")));
    fleet.roll_out(&second, plain());
    fleet.kube(&dev).wait_for("Deployment", "agent");
    fleet.steer("suspend");
    run_pods(&fleet.kube(&dev), "agent", 1);
    fleet.await_step(&dev, "Cluster");
    assert!(is_true(
        &fleet.await_reason("RolloutSuspended"),
        "Suspended"
    ));
    assert_eq!(cluster_writes(&fleet), 0);
    fleet.steer("resume");
    assert!(!is_true(&fleet.await_done(&second), "Suspended"));
}

#[test]
fn a_later_target_mends_a_chart_that_failed_after_the_machines() {
    let (mut fleet, first) = fleet();
    let [dev] = fleet.bring_up(["dev"], &first);
    let with_csi = |version, objects: &str| {
        let stages = "addonStages: {AfterControlPlaneInitialized: [{name: cni, action: apply}], AfterClusterUpgrade: [{name: csi, action: apply}]}";
        with_chart(release(34, version), "csi", objects).with("clusteraddon.yaml", stages)
    };
    let bad = fleet.offer(with_csi(
        "v2",
        &workload("Deployment", "csi", "csi", "csi:1"),
    ));
    fleet.roll_out(&bad, plain());
    fleet.kube(&dev).wait_for("Deployment", "csi");
    fleet.roll_out(&bad, hasty(plain()));
    fleet
        .site
        .wait_not_ready(ROLLOUT, NAME, &["step Finish failed", "csi"]);
    fleet.roll_out(&bad, plain());
    let fixed = fleet.offer(with_csi("v3", &map("csi", "1")));
    fleet.await_done(&fixed);
}
