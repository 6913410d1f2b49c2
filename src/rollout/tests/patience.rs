//! How long an update waits for good news, and how long it bears with bad.

use super::*;
use crate::addon::{NewPods, Streak};

fn with_defaults(dev: Json) -> Json {
    let mut spec = two_waves(dev, json!({}));
    spec["progressDeadline"] = "10m".into();
    spec
}

/// The first cluster's update to `v2` has begun, and has changed its pods.
fn on_trial(waves: &str, spec: Json) -> World {
    let mut world = fleet(waves, spec);
    world.clusters[0].streak = Some(Streak::after(None));
    world.publish(V2);
    world.run(1);
    world
}

fn step(world: &World) -> String {
    world.clusters[0].update().unwrap().step_name()
}

/// For how many more seconds the first cluster stays in its step. `each` runs every ten.
fn seconds_in_step(world: &mut World, mut each: impl FnMut(&mut World, u32)) -> u32 {
    let first = step(world);
    let has_left = |seconds: &u32| {
        each(world, *seconds);
        world.run(1);
        step(world) != first
    };
    (10..4000).step_by(10).find(has_left).unwrap()
}

fn restart_pod(world: &mut World) {
    world.clusters[0].streak = Some(Streak::after(Some("Pod a has restarted".into())));
}

#[test]
fn stable_for_is_outside_the_deadline_and_nothing_shortens_it() {
    let cases: [(Edit, u32); 4] = [
        (|_| {}, 120),
        (restart_pod, 100 + 10 + 120),
        // A restart of the operator.
        (
            |it| it.clusters[0].stopwatch = super::super::Stopwatch::default(),
            100 + 120,
        ),
        // A pod that is starting only stops the clock.
        (|it| it.clusters[0].fault = Some(unhealthy()), 120 + 20),
    ];
    for (disturb, expected) in cases {
        let mut spec = plain();
        spec["progressDeadline"] = "110s".into();
        let mut world = on_trial("dev", spec);
        let seconds = seconds_in_step(&mut world, |world, seconds| {
            world.clusters[0].fault = None;
            if seconds == 100 {
                disturb(world);
            }
        });
        assert_eq!((seconds, failure(&world)), (expected, None));
    }
}

#[test]
fn a_pod_that_is_never_stable_fails_at_the_deadline() {
    let mut world = on_trial("dev prod", with_defaults(json!({})));
    let seconds = seconds_in_step(&mut world, |world, seconds| {
        if seconds % 100 == 0 {
            restart_pod(world);
        }
    });
    assert_eq!(seconds, 600);
    assert!(
        failure(&world)
            .unwrap()
            .ends_with("not done within 600s: Pod a has restarted")
    );
}

#[test]
fn the_verdict_decides_how_soon_a_trial_and_a_soak_fail() {
    for (problem, in_trial, in_soak) in [
        (Problem::stall(Reason::Unhealthy, ""), 10, 10),
        (Problem::retry(Reason::Unhealthy, ""), 130, 130),
        (Problem::wait(Reason::Unhealthy, ""), 600, 310),
        (Problem::retry(Reason::CheckFailed, ""), 310, 10),
        (Problem::wait(Reason::NotChecked, ""), 600, 310),
        (Problem::retry(Reason::ClusterUnreachable, ""), 600, 310),
        (Problem::retry(Reason::RequestFailed, ""), 600, 610),
    ] {
        for (phase, expected) in [("Addons", in_trial), ("Soak", in_soak)] {
            let mut world = on_trial("dev prod", with_defaults(json!({"soak": "1m"})));
            while step(&world) != phase {
                world.run(1);
            }
            world.clusters[0].fault = Some(problem.clone());
            assert_eq!(
                seconds_in_step(&mut world, |_, _| {}),
                expected,
                "{phase} {problem:?}"
            );
            assert!(failure(&world).is_some());
        }
    }
}

#[test]
fn a_soak_bears_with_a_cluster_that_catches_up_and_does_not_count_that_time() {
    let mut world = on_trial("dev", with_defaults(json!({"soak": "5m"})));
    while step(&world) != "Soak" {
        world.run(1);
    }
    let seconds = seconds_in_step(&mut world, |world, seconds| {
        let is_away = (100..350).contains(&seconds) || (400..650).contains(&seconds);
        world.clusters[0].fault = is_away.then(unhealthy);
        restart_pod(world);
    });
    assert_eq!((seconds, &*step(&world)), (300 + 2 * 260, "Done"));
}

#[test]
fn only_the_first_cluster_evicts_a_pod() {
    for (replace_pods, first) in [(true, NewPods::Evict), (false, NewPods::Forbidden)] {
        let mut spec = plain();
        spec["replacePods"] = replace_pods.into();
        let mut world = fleet("dev dev prod", spec);
        world.publish(V2);
        world.run(10);
        assert_eq!(
            new_pods_asked(&world),
            [(0, first), (1, NewPods::NotNeeded), (2, NewPods::NotNeeded)]
        );
    }
}

#[test]
fn a_cluster_that_had_the_release_already_does_not_count_as_the_first() {
    let mut world = World::new(&[V1, V2]);
    world.add_cluster("dev", V2);
    world.add_cluster("prod", V1);
    world.roll_out(plain());
    world.run(10);
    assert_eq!(
        new_pods_asked(&world),
        [(0, NewPods::NotNeeded), (1, NewPods::Evict)]
    );
}

fn new_pods_asked(world: &World) -> Vec<(usize, NewPods)> {
    let asked = world.log.iter().filter_map(|it| match it {
        Happening::Synced(index, goal, _) => Some((*index, goal.demands.as_ref()?.new_pods)),
        _ => None,
    });
    let mut asked: Vec<_> = asked.collect();
    asked.dedup();
    asked
}

#[test]
fn late_charts_go_back_only_if_something_was_found_wrong() {
    let lack = Problem::wait(Reason::NotChecked, "no Prometheus");
    for (problem, has_failed) in [(unhealthy(), true), (lack, false)] {
        let mut world = fleet("dev", plain());
        world.clusters[0].late_machines = Some(problem);
        world.publish(V2);
        world.run(20);
        let Some(Happening::Synced(_, goal, _)) = world.log.last() else {
            panic!("{:?}", world.log.last());
        };
        assert!(failure(&world).is_some());
        assert_eq!(goal.mode, SyncMode::Finish { has_failed });
    }
}

#[test]
fn what_follows_the_machines_has_a_whole_deadline_however_long_they_took() {
    let mut world = fleet("dev", with_defaults(json!({})));
    world.clusters[0].late_machines = Some(Problem::wait(Reason::WaitingForWorkers, ""));
    world.publish(V2);
    world.run(1);
    while step(&world) != "Finish" {
        world.run(1);
    }
    let seconds = seconds_in_step(&mut world, |world, seconds| {
        if seconds == 550 {
            world.clusters[0].late_machines = Some(unhealthy());
        }
    });
    assert_eq!(seconds, 550 + 590);
}

#[test]
fn only_the_first_cluster_checks_the_queries_of_other_waves() {
    let wave = |name: &str| {
        let service = json!({"namespace": "a", "name": "a", "port": 1});
        json!({"metrics": [{"name": name, "service": service, "query": "up", "condition": "value > 0"}]})
    };
    let mut spec = two_waves(wave("d"), wave("p"));
    spec["stableFor"] = "0".into();
    let mut world = fleet("dev dev prod", spec);
    world.publish(V2);
    world.run(10);
    let checked = world.log.iter().filter_map(|it| match it {
        Happening::Synced(_, goal, _) => Some(&goal.demands.as_ref()?.metrics_to_check),
        _ => None,
    });
    let mut checked: Vec<String> =
        (checked.map(|all| all.iter().map(|it| &*it.spec.name).collect())).collect();
    checked.dedup();
    assert_eq!(checked, ["dp", "d", "p"]);
}

fn with_late_machines() -> World {
    let mut world = fleet("dev dev prod", plain());
    world.clusters[0].late_machines =
        Some(Problem::wait(Reason::WaitingForWorkers, "a drain hangs"));
    world.publish(V2);
    world.run(20);
    assert!(failure(&world).unwrap().ends_with("a drain hangs"));
    assert!(world.clusters[1].update().is_none());
    world
}

#[test]
fn a_cluster_that_was_only_late_goes_on_by_itself_and_still_has_to_be_healthy() {
    let mut world = with_late_machines();
    world.clusters[0].late_machines = None;
    assert!(world.run(10).values().all(|it| *it == ClusterState::Proven));

    let mut world = with_late_machines();
    world.clusters[0].late_machines = Some(unhealthy());
    world.run(20);
    world.clusters[0].late_machines = None;
    world.run(20);
    assert!(failure(&world).unwrap().ends_with("its pods crash"));
    assert!(world.clusters[1].update().is_none());
}

#[test]
fn a_late_rollout_stays_stalled_until_its_cluster_has_finished_the_step() {
    let error = Problem::retry(Reason::RequestFailed, "listing Machines");
    for (problem, expected) in [(error, "Ended"), (unhealthy(), "Finish")] {
        let mut world = with_late_machines();
        world.clusters[0].late_machines = Some(problem);
        world.run(2);
        assert_eq!(step(&world), expected);
        assert!(failure(&world).is_some());
    }
}

#[test]
fn a_late_cluster_keeps_its_place_for_a_later_target() {
    let mut world = fleet("dev dev", plain());
    world.clusters[0].edit_addon(|it| it.spec.hold_rollouts = true);
    world.clusters[1].late_machines = Some(Problem::wait(Reason::WaitingForWorkers, ""));
    world.publish(V2);
    world.run(20);
    let window = json!({"start": "20:00", "duration": "1h"});
    world.clusters[1].edit_addon(|it| it.spec.window = serde_json::from_value(window).unwrap());
    world.clusters[1].late_machines = None;
    world.clusters[0].edit_addon(|it| it.spec.hold_rollouts = false);
    world.publish("34-v3 v1.34.1");
    world.run(3);
    assert!(world.clusters[0].update().is_none());
}

#[test]
fn deleting_a_late_cluster_does_not_let_its_release_reach_the_next() {
    let mut world = with_late_machines();
    world.clusters.remove(0);
    world.run(10);
    assert!(failure(&world).is_some() && world.clusters[0].update().is_none());
}

#[test]
fn a_blocked_cluster_is_skipped_without_taking_a_place_until_its_way_is_clear() {
    let mut world = fleet("dev dev prod", plain());
    world.clusters[0].obstacle = Some(Problem::wait(Reason::UpgradeBlocked, "a budget"));
    world.publish(V2);
    let states: Vec<_> = world.run(10).values().map(describe).collect();
    assert_eq!(states, ["UpgradeBlocked: a budget", "Proven", "Proven"]);
    let orders = world
        .log
        .iter()
        .filter(|it| matches!(it, Happening::Ordered(0, _)));
    assert_eq!(orders.count(), 1);

    world.clusters[0].obstacle = None;
    assert_eq!(world.run(4)[&0], ClusterState::Proven);
}
