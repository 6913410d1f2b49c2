//! The way of a good release.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{cluster_writes, fleet, plain, run_control_plane, time, two_waves};
use crate::operator::life::map;
use crate::operator::wait_event;
use crate::support::crowd::run_pods;
use crate::support::fleet::{NAME, release, wave, with_agent, with_chart, with_objects};
use crate::support::site::{ADDON, RELEASE, ROLLOUT, STACK};
use crate::support::stack::Stack;
use crate::support::status::is_true;

/// Adds the chart `csi`, which an upgrade applies after the machines.
fn with_csi(stack: Stack, value: &str) -> Stack {
    let stages = "addonStages:
  AfterControlPlaneInitialized: [{name: cni, action: apply}, {name: csi, action: apply}]
  BeforeClusterUpgrade: [{name: cni, action: apply}]
  AfterClusterUpgrade: [{name: csi, action: apply}]";
    with_chart(stack, "csi", &map("csi", value)).with("clusteraddon.yaml", stages)
}

#[test]
fn the_addons_are_healthy_before_the_cluster_is_written_and_the_prune_waits_for_the_machines() {
    let (mut fleet, _) = fleet();
    let old = fleet.offer(with_csi(
        with_objects(release(33, "v1"), &map("goes", "1")),
        "old",
    ));
    let new = fleet.offer(with_csi(with_agent(release(34, "v2")), "new"));
    let [dev] = fleet.bring_up(["dev"], &old);
    run_control_plane(&fleet, &dev, "v1.33.1");
    let kube = fleet.kube(&dev);
    let rest = || {
        (
            kube.get("ConfigMap", "csi")["data"]["value"].take(),
            kube.names("ConfigMap"),
        )
    };
    fleet.roll_out(&new, json!({"waves": [wave("dev", json!({}))]}));

    fleet.await_applied(&dev, "34-v2 v1.34.1 1500");
    (fleet.site).wait_false(ADDON, &dev.addon(), "Healthy", &["agent"]);
    assert_eq!(fleet.class_of(&dev), old.class_name());
    assert!(is_true(&fleet.await_reason("RollingOut"), "Progressing"));

    run_pods(&kube, "agent", 1);
    (fleet.site).wait_not_ready(
        ADDON,
        &dev.addon(),
        &["waits for the control plane, which is at v1.33.1"],
    );
    let topology = fleet.site.kube.get("Cluster", &dev.name)["spec"]["topology"].take();
    assert_eq!(
        topology,
        json!({"classRef": {"name": new.class_name()}, "version": "v1.34.1"})
    );
    assert_eq!(
        rest(),
        (
            json!("old"),
            vec!["cni".into(), "csi".into(), "goes".into()]
        )
    );

    run_control_plane(&fleet, &dev, "v1.34.1");
    fleet.await_done(&new);
    assert_eq!(rest(), (json!("new"), vec!["cni".into(), "csi".into()]));
    assert_eq!(cluster_writes(&fleet), 1);
    wait_event(
        &fleet.site,
        ROLLOUT,
        NAME,
        "Normal",
        &["wave dev has proven"],
    );
}

/// Also tests `maxConcurrent`.
#[test]
fn a_cluster_that_was_healthy_before_counts_only_once_it_is_at_the_target() {
    let (mut fleet, _) = fleet();
    let first = fleet.offer(with_agent(release(34, "v2")));
    let clusters = fleet.bring_up(["dev1", "dev2", "dev3", "prod"], &first);
    for cluster in &clusters {
        run_pods(&fleet.kube(cluster), "agent", 1);
    }
    fleet.roll_out(
        &first,
        two_waves(json!({"maxConcurrent": "67%"}), json!({})),
    );
    fleet.await_done(&first);

    let second = fleet.offer(with_agent(release(34, "v3")));
    let arrive = |place: usize, waiting: &[usize]| {
        fleet
            .site
            .wait_false(ADDON, &clusters[place].addon(), "Healthy", &["agent"]);
        assert!(
            waiting
                .iter()
                .all(|it| fleet.update(&clusters[*it]).is_null())
        );
        run_pods(&fleet.kube(&clusters[place]), "agent", 1);
    };
    // The first cluster goes alone.
    arrive(0, &[1, 2, 3]);
    fleet.site.kube.wait_until(ROLLOUT, NAME, |it| {
        it["status"]["waves"][0]["moving"] == 2 && it["status"]["updated"] == 1
    });
    arrive(2, &[3]);
    fleet.await_step(&clusters[2], "Done");
    arrive(1, &[3]);
    arrive(3, &[]);
    fleet.await_done(&second);
}

#[test]
fn new_settings_are_staged_and_a_waiting_cluster_is_repaired_from_its_own_revision() {
    let (fleet, stack) = fleet();
    let [dev, prod, other] = fleet.bring_up(["dev", "prod", "other"], &stack);
    fleet.roll_out(
        &stack,
        two_waves(json!({}), json!({"requireApproval": true})),
    );
    fleet.await_done(&stack);
    fleet.set_values(&stack, &json!({"mtu": 1400}));
    fleet.await_reason("AwaitingApproval");
    assert_eq!(fleet.applied(&dev), "34-v1 v1.34.1 1400");
    fleet.await_applied(&other, "34-v1 v1.34.1 1400");

    fleet.kube(&prod).delete("ConfigMap", "cni");
    fleet.await_applied(&prod, "34-v1 v1.34.1 1500");
    fleet.set(&prod, &json!({"values": {"cni": {"kubernetes": "own"}}}));
    fleet.await_applied(&prod, "34-v1 own 1500");
    fleet.steer("approve");
    fleet.await_applied(&prod, "34-v1 own 1400");

    // An approval is for one target.
    fleet.await_done(&stack);
    fleet.set_values(&stack, &json!({"mtu": 1300}));
    fleet.await_reason("AwaitingApproval");
    assert_eq!(fleet.applied(&prod), "34-v1 own 1400");
    assert_eq!(cluster_writes(&fleet), 0);
}

#[test]
fn a_cluster_that_someone_has_moved_still_has_to_pass_the_checks() {
    let (mut fleet, first) = fleet();
    let second = fleet.offer(release(34, "v2"));
    let ([dev], [prod]) = (
        fleet.bring_up(["dev"], &second),
        fleet.bring_up(["prod"], &first),
    );
    let flag = json!({"key": "flag", "apiVersion": "v1", "kind": "ConfigMap", "name": "cni", "namespace": dev.name});
    let check = json!({"objects": [flag], "conditions": "has(flag.data.ok)"});
    fleet.roll_out(&second, two_waves(json!({"checks": [check]}), json!({})));
    fleet.await_step(&dev, "Finish");
    fleet.site.wait_ready(ADDON, &dev.addon());
    assert!(fleet.update(&prod).is_null());
    (fleet.kube(&dev)).patch("ConfigMap", "cni", &json!({"data": {"ok": ""}}));
    fleet.await_done(&second);
}

/// The unit tests of windows cover midnight and daylight saving time.
#[test]
fn no_cluster_starts_outside_its_window_and_one_that_has_started_goes_on() {
    let (mut fleet, first) = fleet();
    let [dev1, dev2, dev3] = fleet.bring_up(["dev1", "dev2", "dev3"], &first);
    let second = fleet.offer(with_agent(release(34, "v2")));
    // One that opened 23 hours ago spans midnight. Kathmandu is 5:45 ahead of UTC.
    let opened = Timestamp::now() - SignedDuration::from_hours(23);
    let opened = Timestamp::from_second(opened.as_second() / 60 * 60).unwrap();
    let window = |closes: Timestamp| {
        json!({
            "start": (opened + SignedDuration::from_mins(345)).strftime("%H:%M").to_string(),
            "duration": format!("{}s", opened.duration_until(closes).as_secs()),
            "timeZone": "Asia/Kathmandu",
        })
    };
    let soon = |seconds| Timestamp::now() + SignedDuration::from_secs(seconds);
    let spec = |closes| json!({"waves": [wave("dev", json!({"window": window(closes)}))]});
    fleet.roll_out(&second, spec(soon(600)));
    let update = fleet.await_step(&dev1, "Addons");
    assert!(time(&update["startBy"]) <= soon(600));

    fleet.roll_out(&second, spec(soon(-1)));
    fleet.await_reason("RollingOut");
    fleet.kube(&dev1).wait_for("Deployment", "agent");
    run_pods(&fleet.kube(&dev1), "agent", 1);
    fleet.await_reason("OutsideWindow");
    assert_eq!(fleet.class_of(&dev1), second.class_name());
    fleet.set(&dev3, &json!({"window": window(soon(600))}));
    fleet.await_step(&dev3, "Addons");
    assert!(fleet.update(&dev2).is_null());
}

#[test]
fn a_stack_that_follows_the_newest_release_keeps_the_version_that_a_rollout_names() {
    let (fleet, first) = fleet();
    let [dev] = fleet.bring_up(["dev"], &first);
    let [second, third] = ["v2", "v3"].map(|it| release(34, it));
    fleet.site.publish(&second);
    fleet.site.publish(&third);
    fleet.roll_out(&first, super::with(plain(), "version", "v2"));
    fleet.await_reason("ReleaseNotFound");
    let follow = json!({"spec": {"versions": [], "autoSubscribe": true}});
    fleet.site.kube.patch(STACK, &first.series(), &follow);
    fleet.site.request_reconcile(STACK, &first.series());
    fleet.site.wait_ready(RELEASE, &third.tag());
    fleet.await_done(&second);
    assert_eq!(fleet.class_of(&dev), second.class_name());
}
