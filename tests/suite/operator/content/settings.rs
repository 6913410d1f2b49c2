//! A stack's settings, which states and rollouts refer to.

use serde_json::{Value, json};

use super::{
    SETTINGS, assert_repairs, await_stored, collect_quickly, fleet_with, lose_pod, name, noise,
    pack_state, read_state, replace_pod, set_quota, stored, two_waves,
};
use crate::operator::reason;
use crate::support::cluster::Cluster;
use crate::support::fleet::{Fleet, NAME, release};
use crate::support::site::{ADDON, ROLLOUT};
use crate::support::stack::Stack;

const PROGRESS: &str = "clusterstack.x-k8s.io/progress";
const GUARD: &str = "clusterstack.x-k8s.io/settings-guard";

/// Values of 480 KB, which differ for each MTU.
fn large_values(mtu: u64) -> Value {
    json!({"mtu": mtu, "bundle": noise(480_000, mtu)})
}

#[track_caller]
fn await_mtu(fleet: &Fleet, cluster: &Cluster, mtu: u64) {
    fleet.await_applied(cluster, &format!("34-v1 v1.34.1 {mtu}"));
    fleet.site.wait_ready(ADDON, &cluster.addon());
}

/// Deletes a Secret while no process has its content in memory.
fn lose(fleet: &mut Fleet, secret: &Value) {
    lose_pod(&mut fleet.site);
    fleet.site.kube.delete("Secret", name(secret));
    fleet.site.operator.start();
}

fn restore(fleet: &Fleet, secret: &Value) {
    fleet.site.kube.create(&json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name(secret)},
        "type": secret["type"],
        "data": secret["data"],
    }));
}

/// A cluster that has the MTU 1400, and the Secret of those settings.
fn cluster_with_settings() -> (Fleet<'static>, Stack, Cluster, Value) {
    let mut fleet = fleet_with(|_| {});
    let stack = fleet.offer(release(34, "v1"));
    fleet.set_values(&stack, &json!({"mtu": 1400}));
    let [dev] = fleet.bring_up(["dev"], &stack);
    await_mtu(&fleet, &dev, 1400);
    let secret = stored(&fleet.site.kube, SETTINGS).remove(0);
    (fleet, stack, dev, secret)
}

/// Fails a trial of other settings, with those to go back to lost.
fn fail_without_way_back() -> (Fleet<'static>, Cluster, Value) {
    let (mut fleet, stack, dev, secret) = cluster_with_settings();
    let mut spec = two_waves(json!({}));
    fleet.roll_out(&stack, spec.clone());
    fleet.await_done(&stack);
    fleet.set_values(&stack, &json!({"mtu": 1300, "agent": true}));
    fleet.kube(&dev).wait_for("Deployment", "agent");
    fleet.site.reconcile(ADDON, &dev.addon());
    lose(&mut fleet, &secret);
    spec["progressDeadline"] = "3s".into();
    fleet.roll_out(&stack, spec);
    let addon = (fleet.site).wait_not_ready(ADDON, &dev.addon(), &[name(&secret), "restore"]);
    assert_eq!(reason(&addon, "Ready"), "StateDamaged");
    (fleet, dev, secret)
}

/// Edits a cluster's state while the operator is down.
fn edit_state(fleet: &mut Fleet, cluster: &Cluster, change: impl FnOnce(&mut Value)) {
    lose_pod(&mut fleet.site);
    let mut state = read_state(&fleet.site.kube, cluster);
    change(&mut state);
    let patch = json!({
        "metadata": {"annotations": null},
        "data": {"state.json.gz": pack_state(&state)},
    });
    (fleet.site.kube).patch("Secret", &format!("{}-state", cluster.addon()), &patch);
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

/// Takes the cluster out of its wave, and waits until its settings are held.
fn leave_rollout(fleet: &Fleet, cluster: &Cluster) {
    fleet.label(cluster, "env", "none");
    fleet.site.kube.wait_until(ADDON, &cluster.addon(), |it| {
        it["metadata"]["annotations"][GUARD]
            .as_str()
            .is_some_and(|it| it.contains("held"))
    });
}

#[test]
fn lost_settings_are_mended_or_named_and_let_no_cluster_ahead_of_its_wave() {
    let mut fleet = fleet_with(|_| {});
    let stack = fleet.offer(release(34, "v1"));
    fleet.set_values(&stack, &json!({"mtu": 1400}));
    let [prod] = fleet.bring_up(["prod"], &stack);
    await_mtu(&fleet, &prod, 1400);
    let secret = stored(&fleet.site.kube, SETTINGS).remove(0);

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

    restore(&fleet, &secret);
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
    leave_rollout(&fleet, &prod);
    let release = json!({"metadata": {"annotations": {GUARD: null}}});
    fleet.site.kube.patch(ADDON, &prod.addon(), &release);
    await_mtu(&fleet, &prod, 1300);
}

#[test]
fn a_revert_waits_for_lost_settings_and_goes_back_once_they_are_restored() {
    let (fleet, dev, secret) = fail_without_way_back();
    assert!(read_state(&fleet.site.kube, &dev)["wayBack"].is_object());
    restore(&fleet, &secret);
    fleet.site.request_reconcile(ADDON, &dev.addon());
    fleet.await_applied(&dev, "34-v1 v1.34.1 1400");
    fleet.kube(&dev).wait_gone("Deployment", "agent");
}

#[test]
fn a_cluster_that_has_had_an_update_gets_past_lost_settings_by_leaving_its_rollout() {
    let (fleet, dev, _) = fail_without_way_back();
    fleet.await_step(&dev, "Ended");
    leave_rollout(&fleet, &dev);
    fleet.set_values(&release(34, "v1"), &json!({"mtu": 1200, "agent": false}));
    await_mtu(&fleet, &dev, 1200);
}

#[test]
fn under_a_full_quota_the_state_holds_the_settings_until_they_can_be_stored() {
    let (mut fleet, stack, dev, secret) = cluster_with_settings();
    let kube = fleet.site.kube.clone();
    let is_inline = || read_state(&kube, &dev).to_string().contains("addonValues");
    set_quota(&kube, "secrets", 0);
    // As the released version wrote it.
    edit_state(&mut fleet, &dev, |state| {
        let revisions = state["history"]["revisions"].as_object_mut().unwrap();
        for revision in revisions.values_mut() {
            if revision["settings"].take().is_object() {
                revision["addonValues"] = json!({"cni": {"mtu": 1400}});
            }
        }
    });
    kube.delete("Secret", name(&secret));
    fleet.site.operator.start();
    assert_repairs(&fleet.kube(&dev), "cni");
    fleet.set_values(&stack, &json!({"mtu": 1300}));
    await_mtu(&fleet, &dev, 1300);
    assert!(is_inline() && stored(&kube, SETTINGS).is_empty());

    kube.delete("ResourceQuota", "quota");
    replace_pod(&mut fleet.site);
    await_stored(&kube, SETTINGS, 2);
    fleet.site.reconcile(ADDON, &dev.addon());
    assert!(!is_inline());
}

#[test]
fn a_state_with_thousands_of_revisions_keeps_its_own_and_takes_few_secrets() {
    let (mut fleet, _, dev, _) = cluster_with_settings();
    edit_state(&mut fleet, &dev, |state| {
        let plain = state.clone();
        let fill = |state: &mut Value, numbers: std::ops::Range<u32>| {
            let revisions = state["history"]["revisions"].as_object_mut().unwrap();
            let own = revisions.values().next().unwrap().clone();
            for number in numbers {
                let values = json!({"cni": {"number": number}});
                let other =
                    json!({"origin": own["origin"], "pins": own["pins"], "addonValues": values});
                revisions.insert(format!("{number:08}"), other);
            }
        };
        fill(state, 0..2000);
        let earlier = (2000..2200).map(|number| {
            let mut earlier = plain.clone();
            fill(&mut earlier, number..number + 1);
            earlier
        });
        state["earlier"] = earlier.collect();
    });
    fleet.site.operator.start();
    fleet.site.reconcile(ADDON, &dev.addon());
    assert_repairs(&fleet.kube(&dev), "cni");
    assert!(stored(&fleet.site.kube, SETTINGS).len() <= 32);
    let state = read_state(&fleet.site.kube, &dev);
    assert_eq!(state["earlier"].as_array().unwrap().len(), 2);
    assert_eq!(fleet.applied(&dev), "34-v1 v1.34.1 1400");
}
