//! A stack's settings, which states and rollouts refer to.

use serde_json::{Value, json};

use super::{
    SETTINGS, assert_repairs, await_stored, collect_quickly, fleet_with, lose_pod, name, noise,
    read_state, replace_pod, stored, two_waves,
};
use crate::support::cluster::Cluster;
use crate::support::fleet::{Fleet, NAME, release};
use crate::support::site::{ADDON, ROLLOUT};

const PROGRESS: &str = "clusterstack.x-k8s.io/progress";

/// Values of 480 KB, which differ for each MTU.
fn large_values(mtu: u64) -> Value {
    json!({"mtu": mtu, "bundle": noise(480_000, mtu)})
}

#[track_caller]
fn await_mtu(fleet: &Fleet, cluster: &Cluster, mtu: u64) {
    fleet.await_applied(cluster, &format!("34-v1 v1.34.1 {mtu}"));
    fleet.site.wait_ready(ADDON, &cluster.addon());
}

#[test]
fn a_large_value_is_edited_three_times_and_stored_once_for_all_clusters() {
    let mut fleet = fleet_with(collect_quickly);
    let stack = fleet.offer(release(34, "v1"));
    let clusters = fleet.bring_up(["dev", "prod"], &stack);
    for mtu in [1400, 1300, 1200, 1100] {
        fleet.set_values(&stack, &large_values(mtu));
        for cluster in &clusters {
            await_mtu(&fleet, cluster, mtu);
        }
    }
    // Those that the clusters have, and those that they can go back to.
    await_stored(&fleet.site.kube, SETTINGS, 2);
    replace_pod(&mut fleet.site);
    for cluster in &clusters {
        assert!(read_state(&fleet.site.kube, cluster).to_string().len() < 10_000);
        assert_repairs(&fleet.kube(cluster), "cni");
    }
}

#[test]
fn a_large_value_is_edited_three_times_under_a_rollout_and_reverted() {
    let mut fleet = fleet_with(collect_quickly);
    let stack = fleet.offer(release(34, "v1"));
    fleet.set_values(&stack, &large_values(1400));
    let [dev, prod] = fleet.bring_up(["dev", "prod"], &stack);
    await_mtu(&fleet, &prod, 1400);
    let mut spec = two_waves(json!({}));
    fleet.roll_out(&stack, spec.clone());
    fleet.await_done(&stack);
    for mtu in [1300, 1200, 1100] {
        fleet.set_values(&stack, &large_values(mtu));
        await_mtu(&fleet, &prod, mtu);
        fleet.await_done(&stack);
    }

    let mut bad = large_values(1000);
    bad["agent"] = true.into();
    fleet.set_values(&stack, &bad);
    fleet.kube(&dev).wait_for("Deployment", "agent");
    replace_pod(&mut fleet.site);
    spec["progressDeadline"] = "3s".into();
    fleet.roll_out(&stack, spec);
    let rollout = fleet.await_reason("RolloutFailed");
    await_mtu(&fleet, &dev, 1100);
    let [new] = fleet.bring_up(["prod2"], &stack);
    assert_eq!(fleet.applied(&new), "34-v1 v1.34.1 1100");
    assert!(rollout["metadata"]["annotations"].to_string().len() < 10_000);
}

#[test]
fn lost_settings_are_mended_or_named_and_let_no_cluster_ahead_of_its_wave() {
    let mut fleet = fleet_with(|_| {});
    let stack = fleet.offer(release(34, "v1"));
    fleet.set_values(&stack, &json!({"mtu": 1400}));
    let [prod] = fleet.bring_up(["prod"], &stack);
    await_mtu(&fleet, &prod, 1400);
    let secret = stored(&fleet.site.kube, SETTINGS).remove(0);
    let lose = |fleet: &mut Fleet, secret: &Value| {
        lose_pod(&mut fleet.site);
        fleet.site.kube.delete("Secret", name(secret));
        fleet.site.operator.start();
    };

    // The stack still has them.
    lose(&mut fleet, &secret);
    assert_eq!(
        fleet.site.kube.wait_for("Secret", name(&secret))["data"],
        secret["data"]
    );

    fleet.roll_out(&stack, two_waves(json!({"requireApproval": true})));
    fleet
        .site
        .kube
        .wait_until(ROLLOUT, NAME, |it| it["status"]["target"].is_object());
    fleet.set_values(&stack, &json!({"mtu": 1300}));
    await_stored(&fleet.site.kube, SETTINGS, 2);
    lose(&mut fleet, &secret);
    let new = fleet.create("prod2", &stack);
    for cluster in [&prod, &new] {
        (fleet.site).wait_not_ready(ADDON, &cluster.addon(), &[name(&secret), "restore"]);
    }
    assert_eq!(fleet.applied(&prod), "34-v1 v1.34.1 1400");

    fleet.site.kube.create(&json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name(&secret)},
        "type": secret["type"],
        "data": secret["data"],
    }));
    for cluster in [&prod, &new] {
        fleet.site.request_reconcile(ADDON, &cluster.addon());
        await_mtu(&fleet, cluster, 1400);
    }

    // A rollout that starts afresh has only the new settings for the wave.
    let afresh = json!({"metadata": {"annotations": {PROGRESS: null}}});
    fleet.site.kube.patch(ROLLOUT, NAME, &afresh);
    (fleet.site.kube).wait_until(ROLLOUT, NAME, |it| {
        it["metadata"]["annotations"][PROGRESS].is_string()
    });
    lose(&mut fleet, &secret);
    (fleet.site).wait_not_ready(
        ADDON,
        &prod.addon(),
        &["that the cluster has", name(&secret)],
    );
    assert_eq!(fleet.applied(&prod), "34-v1 v1.34.1 1400");
    fleet.label(&prod, "env", "none");
    await_mtu(&fleet, &prod, 1300);
}
