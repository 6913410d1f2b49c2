//! Clusters that have a fault before their update, and targets that fail.

use super::*;

#[test]
fn a_fault_of_one_cluster_that_no_update_cures_skips_it_and_stalls_nothing() {
    for (fault, reason) in [
        (unhealthy(), "Unhealthy: its pods crash"),
        (
            Problem::retry(Reason::ClusterUnreachable, "timeout"),
            "ClusterUnreachable: timeout",
        ),
        (
            Problem::stall(Reason::InvalidValues, "its own"),
            "Unhealthy: it was not healthy before its update, which has not cured that; fix it, or retry: step Preflight failed: its own",
        ),
        (
            Problem::stall(Reason::HookFailed, "its own"),
            "Unhealthy: it was not healthy before its update, which has not cured that; fix it, or retry: step Addons failed: its own",
        ),
    ] {
        let mut world = fleet("dev dev prod", plain());
        world.clusters[0].fault = Some(fault);
        world.run(1);
        world.publish(V2);
        let states: Vec<_> = world.run(10).values().map(describe).collect();
        assert_eq!(states, [reason, "Proven", "Proven"]);

        // It neither comes due again by itself, nor stalls the next target.
        world.pass(3600);
        assert_eq!(describe(&world.run(1)[&0]), reason);
        world.publish("34-v3 v1.34.1");
        let states: Vec<_> = world.run(10).values().map(describe).collect();
        assert_eq!(states, [reason, "Proven", "Proven"]);

        world.clusters[0].fault = None;
        assert_eq!(world.run(4)[&0], ClusterState::Proven);
    }
}

#[test]
fn a_cluster_that_had_a_fault_counts_as_failed_if_its_update_breaks_it_in_another_way() {
    let harms: [(Edit, &str); 2] = [
        (
            |it| it.clusters[1].late_machines = Some(unhealthy()),
            "step Finish failed",
        ),
        (
            |it| it.clusters[1].fault = Some(unhealthy()),
            "step Addons failed",
        ),
    ];
    for (harm, expected) in harms {
        let mut world = fleet("dev prod prod", plain());
        for cluster in &mut world.clusters[1..] {
            cluster.curable_fault = Some(cluster.revision().name());
        }
        world.publish(V2);
        while world.clusters[1].update().is_none() {
            world.run(1);
        }
        harm(&mut world);
        world.run(20);
        assert!(
            failure(&world).is_some_and(|it| it.contains(expected)),
            "{expected}"
        );
        assert!(world.clusters[2].update().is_none());
    }
}

#[test]
fn a_cluster_that_someone_else_writes_during_its_trial_proves_nothing_and_is_not_excused() {
    let mut world = fleet("dev dev", two_waves(json!({"maxConcurrent": 2}), json!({})));
    for cluster in &mut world.clusters {
        cluster.fault = Some(Problem::retry(Reason::HookFailed, ""));
    }
    world.run(1);
    world.publish(V2);
    world.run(1);
    world.clusters[0].view.release = Some(Key::new("home", "p-s-1-34-v2"));
    world.run(12);
    assert!(failure(&world).is_some_and(|it| it.contains("step Finish failed")));
    assert!(world.clusters[1].update().is_none());
}

#[test]
fn a_cure_stays_a_repair_while_its_cluster_cannot_be_written() {
    let mut world = fleet("dev", plain());
    let cluster = &mut world.clusters[0];
    (cluster.curable_fault, cluster.refuses_write) = (Some(cluster.revision().name()), true);
    world.run(1);
    world.publish(V2);
    world.run(1);
    world.log.clear();
    world.reconcile(0, usize::MAX);
    let [Happening::Synced(_, goal, _)] = &world.log[..] else {
        panic!("{:?}", world.log)
    };
    assert!(matches!(
        goal.mode,
        SyncMode::Trial {
            is_repair: true,
            ..
        }
    ));
}

#[test]
fn after_a_retry_a_healthy_cluster_goes_before_one_with_a_fault_of_its_own() {
    let mut world = fleet("dev dev prod", plain());
    world.clusters[0].fault = Some(Problem::stall(Reason::HookFailed, ""));
    world.clusters[1].view.paused = true;
    world.run(1);
    world.publish(V2);
    world.run(4);
    assert!(failure(&world).is_some());

    world.clusters[1].view.paused = false;
    world.retry();
    let states = world.run(10);
    assert_eq!(failure(&world), None);
    assert_eq!([&states[&1], &states[&2]], [&ClusterState::Proven; 2]);
}

#[test]
fn a_cluster_without_a_shard_is_skipped_and_named() {
    let mut world = fleet("dev dev prod", plain());
    world.clusters[0].fault = Some(Problem::retry(Reason::NotManaged, "no shard"));
    world.run(1);
    world.publish(V2);
    let states: Vec<_> = world.run(8).values().map(describe).collect();
    assert_eq!(states, ["NotManaged: no shard", "Proven", "Proven"]);
}

#[test]
fn a_failed_target_is_not_tried_again_until_a_retry() {
    let mut world = fleet("dev prod", plain());
    world.fault = |it| (settings_of(it) == 1).then(unhealthy);
    world.set_settings(1);
    world.run(12);
    assert!(
        failure(&world)
            .unwrap()
            .contains("step Addons failed: not done within 60s: its pods crash")
    );
    world.set_settings(2);
    world.run(6);
    world.fault = |_| None;
    world.set_settings(1);
    world.run(6);
    assert_eq!(settings(&world), [2, 2]);
    world.retry();
    world.run(6);
    assert_eq!(settings(&world), [1, 1]);
}

/// Two clusters have the same fault. The target has cured the first, whose Cluster is not written yet.
fn first_of_two_cured() -> World {
    let mut world = fleet("dev dev", plain());
    for cluster in &mut world.clusters {
        cluster.curable_fault = Some(cluster.revision().name());
        cluster.refuses_write = true;
    }
    world.run(1);
    world.publish(V2);
    world.run(1);
    assert_eq!(world.clusters[0].update().unwrap().step_name(), "Cluster");
    world
}

#[test]
fn a_cured_cluster_is_not_excused_by_its_own_proof_when_its_fault_returns() {
    let mut world = first_of_two_cured();
    world.clusters[0].fault = Some(Problem::stall(Reason::HookFailed, ""));
    world.run(4);
    assert!(failure(&world).is_some_and(|it| it.contains("step Addons failed")));
    assert!(world.clusters[1].update().is_none());
}

#[test]
fn a_cured_cluster_is_not_excused_by_its_own_proof_after_its_update_was_called_off() {
    let mut world = first_of_two_cured();
    world.edit_rollout(|it| it.spec.suspend = true);
    world.clusters[0].edit_addon(|it| it.spec.hold_rollouts = true);
    world.run(3);
    assert!(world.clusters[0].update().unwrap().has_ended());

    world.clusters[0].fault = Some(Problem::stall(Reason::HookFailed, ""));
    world.clusters[0].edit_addon(|it| it.spec.hold_rollouts = false);
    world.edit_rollout(|it| it.spec.suspend = false);
    world.run(6);
    assert!(failure(&world).is_some_and(|it| it.contains("step Addons failed")));
    assert!(world.clusters[1].update().is_none());
}
