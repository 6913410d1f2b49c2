//! What the first clusters have to show before others follow.

use super::*;

#[test]
fn the_forecast_says_when_the_planner_starts_each_cluster() {
    let two = || two_waves(json!({"maxConcurrent": 2}), json!({}));
    let cases: [(&str, Json, Edit, &[&str]); 5] = [
        (
            "dev dev dev dev prod",
            two(),
            |_| {},
            &["now", "in batch 2", "in batch 2", "in batch 3", "after dev"],
        ),
        (
            "dev dev",
            two(),
            |it| {
                it.clusters[0].fault = Some(Problem::stall(Reason::HookFailed, ""));
                it.reconcile(0, usize::MAX);
            },
            &["in batch 2", "now"],
        ),
        (
            "dev dev",
            two(),
            |it| {
                let window = json!({"start": "20:00", "duration": "1h"});
                it.clusters[0]
                    .edit_addon(|it| it.spec.window = serde_json::from_value(window).unwrap());
            },
            &["in its window, next at 2027-01-15T20:00:00Z", "now"],
        ),
        (
            "prod prod",
            two_waves(json!({"soak": "1h"}), json!({})),
            |it| drop(it.run(4)),
            &["soaking", "in batch 2"],
        ),
        (
            "prod",
            two_waves(json!({"requireApproval": true}), json!({})),
            |_| {},
            &["after dev"],
        ),
    ];
    for (waves, spec, edit, expected) in cases {
        let mut world = fleet(waves, spec);
        world.publish(V2);
        edit(&mut world);
        let when: Vec<_> = world
            .forecast()
            .unwrap()
            .into_iter()
            .map(|it| it.when)
            .collect();
        assert_eq!(when, expected);
    }
}

#[test]
fn a_revision_that_no_cluster_has_proven_goes_to_one_whatever_max_concurrent_says() {
    let typo = json!({"selector": {"matchLabels": {"env": "dve"}}});
    for (canary, max_failures, tried) in [(json!({}), 0, 1), (typo.clone(), 0, 1), (typo, 1, 2)] {
        let mut spec = two_waves(canary, json!({"maxConcurrent": "100%"}));
        spec["maxFailures"] = max_failures.into();
        let mut world = fleet("dev prod prod prod", spec);
        world.fault = |it| it.origin.release.ends_with("v2").then(unhealthy);
        world.publish(V2);
        world.run(30);
        assert_eq!(
            world
                .clusters
                .iter()
                .filter(|it| it.update().is_some())
                .count(),
            tried
        );
    }
}

#[test]
fn the_first_cluster_takes_over_the_soak_and_checks_of_empty_waves_and_the_rest_follow_together() {
    let canary = json!({"soak": "2m", "checks": [{"conditions": "true"}]});
    let mut world = fleet(
        "prod prod prod",
        two_waves(canary, json!({"maxConcurrent": "100%"})),
    );
    world.publish(V2);
    let states: Vec<_> = world.run(10).into_values().collect();
    assert!(
        matches!(
            states[..],
            [
                ClusterState::Soaking,
                ClusterState::Due(_),
                ClusterState::Due(_)
            ]
        ),
        "{states:?}"
    );
    assert!(
        world
            .log
            .iter()
            .any(|it| matches!(it, Happening::Synced(0, goal, _) if goal.demands.as_ref().is_some_and(|it| it.checks.len() == 1)))
    );
    let states: Vec<_> = world.run(4).into_values().collect();
    assert_eq!(
        states,
        [
            ClusterState::Proven,
            ClusterState::Moving,
            ClusterState::Moving
        ]
    );
    assert!(world.run(2).values().all(|it| *it == ClusterState::Proven));
}

#[test]
fn time_in_which_nobody_judged_the_canary_does_not_count_as_soak() {
    fn spec(zone: &str) -> Json {
        two_waves(
            json!({"soak": "10m"}),
            json!({"window": {"start": "0:00", "duration": "168h", "timeZone": zone}}),
        )
    }
    let breaks: [Edit; 4] = [
        |world| {
            world.roll_out(spec("Europe/Bonn"));
            world.clusters[0].fault = Some(unhealthy());
            world.run(90);
            world.clusters[0].fault = None;
            world.roll_out(spec("UTC"));
        },
        |world| {
            world.clusters[0].view.paused = true;
            world.run(90);
            world.clusters[0].view.paused = false;
        },
        |world| world.pass(3600),
        |world| world.clock.wall += jiff::SignedDuration::from_hours(1),
    ];
    for (index, interrupt) in breaks.into_iter().enumerate() {
        let mut world = fleet("dev prod", spec("UTC"));
        world.publish(V2);
        // Six minutes of the soak, of which five are stored.
        world.run(38);
        interrupt(&mut world);
        assert_eq!(world.run(20)[&0], ClusterState::Soaking, "break {index}");
        assert_eq!(world.run(12)[&0], ClusterState::Proven, "break {index}");
    }
}

#[test]
fn a_cluster_that_is_at_the_target_already_still_has_to_soak_for_a_later_wave() {
    let mut world = World::new(&[V1, V2]);
    world.add_cluster("dev", V2);
    world.add_cluster("prod", V1);
    world.roll_out(two_waves(json!({"soak": "1m"}), json!({})));
    assert_eq!(world.run(5)[&0], ClusterState::Soaking);
    assert!(world.clusters[1].update().is_none());
    assert_eq!(world.run(8)[&1], ClusterState::Proven);
}

#[test]
fn the_forecast_gives_an_unproven_revision_to_one_cluster_even_if_two_waves_are_open() {
    let mut world = World::new(&["32-v1 v1.32.1", "33-v1 v1.33.1", V1, V2]);
    world.add_cluster("dev", V1);
    world.roll_out(plain());
    world.run(4);
    for wave in ["dev", "prod"] {
        world.add_cluster(wave, "32-v1 v1.32.1");
    }
    let when = |world: &World| -> Vec<_> {
        world
            .forecast()
            .unwrap()
            .into_iter()
            .map(|it| it.when)
            .collect()
    };
    assert_eq!(when(&world), ["at the target", "now", "in batch 2"]);

    world.roll_out(two_waves(json!({"requireApproval": true}), json!({})));
    assert_eq!(when(&world), ["at the target", "after approval", "now"]);
}
