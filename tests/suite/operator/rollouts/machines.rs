//! What waits for the machines, and when they count as arrived. Real Machines are in `capi`.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use super::{cluster_writes, fleet, plain, run_control_plane, set_node, two_waves, with};
use crate::operator::life::{map, workload};
use crate::support::api_server::ApiServer;
use crate::support::crowd::run_pods;
use crate::support::fleet::{Fleet, NAME, release, with_chart, with_objects};
use crate::support::site::{ADDON, ROLLOUT, STACK, Site};
use crate::support::stack::Stack;
use crate::support::status::is_true;

/// Adds the chart `csi`, which follows the machines, and the chart `dns`, which no upgrade stage names.
fn with_charts(stack: Stack, csi: &str, dns: &str) -> Stack {
    let stages = "addonStages:
  AfterControlPlaneInitialized: [{name: cni, action: apply}, {name: csi, action: apply}, {name: dns, action: apply}]
  AfterClusterUpgrade: [{name: csi, action: apply}]";
    with_chart(with_chart(stack, "csi", csi), "dns", dns).with("clusteraddon.yaml", stages)
}

fn broken() -> String {
    workload("Deployment", "broken", "broken", "broken:1")
}

#[test]
fn a_broken_chart_that_no_stage_names_stops_before_the_machines() {
    let (mut fleet, _) = fleet();
    let good = fleet.offer(with_charts(
        release(34, "v2"),
        &map("csi", "old"),
        &map("dns", "old"),
    ));
    let [dev, prod] = fleet.bring_up(["dev", "prod"], &good);
    let bad = fleet.offer(with_charts(
        release(34, "v3"),
        &map("csi", "new"),
        &broken(),
    ));
    fleet.roll_out(&bad, with(plain(), "progressDeadline", "3s"));
    (fleet.site).wait_not_ready(ROLLOUT, NAME, &["step Addons failed", "broken"]);
    fleet.kube(&dev).wait_gone("Deployment", "broken");
    assert_eq!(
        fleet.kube(&dev).get("ConfigMap", "csi")["data"]["value"],
        "old"
    );
    assert!(cluster_writes(&fleet) == 0 && fleet.update(&prod).is_null());
}

#[test]
fn a_chart_that_fails_after_the_machines_is_reverted_and_stays_so_until_a_retry() {
    let (mut fleet, _) = fleet();
    let csi = [map("csi", "old"), map("dropped", "1")].join("\n---\n");
    let good = fleet.offer(with_charts(release(34, "v2"), &csi, &map("dns", "old")));
    let [dev, prod] = fleet.bring_up(["dev", "prod"], &good);
    let csi = [map("csi", "new"), broken()].join("\n---\n");
    let bad = fleet.offer(with_charts(release(34, "v3"), &csi, &map("dns", "new")));
    fleet.roll_out(&bad, with(plain(), "suspend", true));
    let (_, printed) = fleet.command(&format!("plan {NAME}"));
    assert!(
        printed.contains("chart csi waits for the machines") && !printed.contains("chart dns"),
        "{printed}"
    );

    let kube = fleet.kube(&dev);
    let value = |name| kube.get("ConfigMap", name)["data"]["value"].take();
    fleet.roll_out(&bad, plain());
    kube.wait_gone("ConfigMap", "dropped");
    fleet.roll_out(&bad, with(plain(), "progressDeadline", "1s"));
    (fleet.site).wait_not_ready(ROLLOUT, NAME, &["step Finish failed", "broken"]);
    (fleet.site).wait_not_ready(ADDON, &dev.addon(), &["stay at their earlier revision"]);
    fleet.site.operator.restart();
    fleet.site.reconcile(ADDON, &dev.addon());
    assert_eq!(
        [value("csi"), value("dropped"), value("dns")],
        ["old", "1", "new"]
    );
    assert_eq!(kube.find("Deployment", "broken"), None);
    assert!(fleet.class_of(&dev) == bad.class_name() && fleet.update(&prod).is_null());

    let retry = || {
        fleet.roll_out(&bad, plain());
        fleet.steer("retry");
        kube.wait_for("Deployment", "broken");
    };
    retry();
    fleet.roll_out(&bad, with(plain(), "progressDeadline", "1s"));
    kube.wait_gone("Deployment", "broken");
    (fleet.site).wait_not_ready(ROLLOUT, NAME, &["step Finish failed", "broken"]);
    retry();
    run_pods(&kube, "broken", 2);
    fleet.await_step(&dev, "Done");
    assert!(value("csi") == "new" && kube.find("ConfigMap", "dropped").is_none());
}

#[test]
fn a_late_revert_brings_back_a_replaced_chart_and_deletes_no_object_that_has_moved() {
    let (mut fleet, _) = fleet();
    let dns = [map("dns", "old"), map("moved", "1")].join("\n---\n");
    let good = fleet.offer(with_charts(release(34, "v2"), &map("csi", "old"), &dns));
    let [dev] = fleet.bring_up(["dev"], &good);
    let csi = [map("csi", "new"), map("moved", "1"), broken()].join("\n---\n");
    let stages = "addonStages:
  AfterControlPlaneInitialized: [{name: cni, action: apply}, {name: csi, action: apply}]
  AfterClusterUpgrade: [{name: csi, action: apply}]";
    let bad =
        fleet.offer(with_chart(release(34, "v3"), "csi", &csi).with("clusteraddon.yaml", stages));
    let kube = fleet.kube(&dev);
    let uid = || kube.get("ConfigMap", "moved")["metadata"]["uid"].take();
    let before = uid();
    fleet.roll_out(&bad, plain());
    kube.wait_gone("ConfigMap", "dns");
    fleet.roll_out(&bad, with(plain(), "progressDeadline", "1s"));
    kube.wait_gone("Deployment", "broken");
    kube.wait_for("ConfigMap", "dns");
    assert_eq!(uid(), before);
}

#[test]
fn late_charts_are_blamed_only_if_they_have_changed_or_gone() {
    let (mut fleet, _) = fleet();
    let charts = |version| {
        with_charts(
            release(34, version),
            &map("csi", "same"),
            &map("dns", "same"),
        )
    };
    let [first, second] = ["v2", "v3"].map(|it| fleet.offer(charts(it)));
    let [dev] = fleet.bring_up(["dev"], &first);
    let never = json!({"objects": [], "conditions": "false"});
    let spec = two_waves(json!({"checks": [never]}), json!({}));
    let spec = with(spec, "progressDeadline", "3s");
    fleet.roll_out(&second, spec.clone());
    (fleet.site).wait_not_ready(ROLLOUT, NAME, &["step Finish failed"]);
    fleet.site.reconcile(ADDON, &dev.addon());
    fleet.site.wait_ready(ADDON, &dev.addon());

    let without = fleet.offer(release(34, "v4"));
    fleet.roll_out(&without, spec);
    (fleet.site).wait_not_ready(ADDON, &dev.addon(), &["stay at their earlier revision"]);
    fleet.kube(&dev).wait_for("ConfigMap", "csi");
}

#[test]
fn a_chart_whose_kube_version_excludes_the_machines_waits_for_them() {
    let (mut fleet, _) = fleet();
    let old = fleet.offer(with_charts(
        release(33, "v1"),
        &map("csi", "1"),
        &map("dns", "old"),
    ));
    let [dev] = fleet.bring_up(["dev"], &old);
    run_control_plane(&fleet, &dev, "v1.33.1");
    let dns = format!(
        "{}\n---\n{{{{ if .Values.agent }}}}\n{}\n{{{{ end }}}}",
        map("dns", "new"),
        broken()
    );
    let new = with_charts(release(34, "v2"), &map("csi", "{{ .Values.mtu }}"), &dns);
    let new = fleet.offer(new.replace(
        "cluster-addon/dns/Chart.yaml",
        "version:",
        "kubeVersion: '>=1.34.0-0'\nversion:",
    ));
    fleet.roll_out(&new, plain());
    (fleet.site).wait_not_ready(ADDON, &dev.addon(), &["which is at v1.33.1"]);
    let dns = || fleet.kube(&dev).get("ConfigMap", "dns")["data"]["value"].take();
    assert_eq!([fleet.applied(&dev), dns()], ["34-v2 v1.34.1 1500", "old"]);
    run_control_plane(&fleet, &dev, "v1.34.1");
    fleet.await_done(&new);
    assert_eq!(dns(), "new");

    // From then on, new settings for it are tried like any others, and so are those of the last stage.
    let bad = json!({"spec": {"addonValues": {"dns": {"agent": true}, "csi": {"mtu": 1}}}});
    fleet.roll_out(&new, with(plain(), "suspend", true));
    fleet.site.kube.patch(STACK, &new.series(), &bad);
    fleet.await_reason("RolloutSuspended");
    let (_, printed) = fleet.command(&format!("plan {NAME}"));
    assert!(!printed.contains("waits for the machines"), "{printed}");
    fleet.roll_out(&new, with(plain(), "progressDeadline", "3s"));
    (fleet.site).wait_not_ready(ROLLOUT, NAME, &["step Addons failed", "broken"]);
}

#[test]
fn a_managed_control_plane_arrives_with_its_own_spelling_of_the_version() {
    let (mut fleet, new) = fleet();
    let old = fleet.offer(release(33, "v1"));
    let clusters = fleet.bring_up(["dev", "prod"], &old);
    for cluster in &clusters {
        run_control_plane(&fleet, cluster, "1.33");
    }
    fleet.roll_out(&new, plain());
    for (cluster, reported) in clusters.iter().zip(["1.34", "1.34.5-gke.1080000"]) {
        (fleet.site).wait_not_ready(ADDON, &cluster.addon(), &["which is at 1.33"]);
        run_control_plane(&fleet, cluster, reported);
    }
    fleet.await_done(&new);
}

#[test]
fn workloads_that_have_not_changed_are_proven_again_only_on_new_nodes() {
    let server = ApiServer::start();
    let mut fleet = Fleet::on(Site::start(), &server);
    let app = workload("Deployment", "app", "app", "app:1");
    let [first, second, third] =
        ["v1", "v2", "v3"].map(|it| fleet.offer(with_objects(release(34, it), &app)));
    let [dev] = fleet.bring_up(["dev"], &first);
    run_pods(&fleet.kube(&dev), "app", 2);
    let patient = with(plain(), "stableFor", "1h");
    fleet.roll_out(&second, with(patient.clone(), "version", "v2"));
    fleet.await_done(&second);

    run_control_plane(&fleet, &dev, "v1.33.1");
    fleet.roll_out(&third, patient);
    (fleet.site).wait_not_ready(ADDON, &dev.addon(), &["which is at v1.33.1"]);
    // The server tells its times in seconds.
    sleep(Duration::from_secs(1));
    set_node(&server.kube(""), "new", true);
    run_control_plane(&fleet, &dev, "v1.34.1");
    fleet.site.wait_ready(ADDON, &dev.addon());
    fleet.site.reconcile(ADDON, &dev.addon());
    assert_eq!(fleet.update(&dev)["step"], "Finish");
    fleet.roll_out(&third, with(plain(), "stableFor", "1s"));
    fleet.await_done(&third);
}

#[test]
fn machines_that_are_only_late_need_no_retry() {
    let (mut fleet, new) = fleet();
    let old = fleet.offer(release(33, "v1"));
    let [dev, prod] = fleet.bring_up(["dev", "prod"], &old);
    run_control_plane(&fleet, &dev, "v1.33.1");
    fleet.roll_out(&new, plain());
    fleet.await_step(&dev, "Finish");
    fleet.roll_out(&new, with(plain(), "progressDeadline", "1s"));
    let stalled =
        (fleet.site).wait_not_ready(ROLLOUT, NAME, &["step Finish failed", "goes on by itself"]);
    assert!(is_true(&stalled, "Stalled") && fleet.update(&prod).is_null());
    fleet.roll_out(&new, plain());
    run_control_plane(&fleet, &dev, "v1.34.1");
    fleet.await_done(&new);
}
