//! Which revision each cluster of a small fleet gets, through both decisions.

use kube::ResourceExt;
use serde_json::{Value as Json, json};

use super::fixture::{Happening, World, settings_of};
use super::{ClusterState, UpdatePhase};
use crate::addon::SyncMode;
use crate::api::annotation;
use crate::key::Key;
use crate::problem::Problem;
use crate::reason::Reason;

const V1: &str = "34-v1 v1.34.1";
const V2: &str = "34-v2 v1.34.1";

type Edit = fn(&mut World);

fn unhealthy() -> Problem {
    Problem::wait(Reason::Unhealthy, "its pods crash")
}

fn two_waves(mut dev: Json, mut prod: Json) -> Json {
    (dev["name"], prod["name"]) = ("dev".into(), "prod".into());
    json!({"stack": "34", "progressDeadline": "1m", "waves": [dev, prod]})
}

fn plain() -> Json {
    two_waves(json!({}), json!({}))
}

/// Clusters at `v1`, one for each wave that is named, under a rollout that has nothing to do.
fn fleet(waves: &str, spec: Json) -> World {
    let mut world = World::new(&[V1]);
    for wave in waves.split(' ') {
        world.add_cluster(wave, V1);
    }
    world.roll_out(spec);
    world.run(1);
    world
}

fn settings(world: &World) -> Vec<u64> {
    world
        .clusters
        .iter()
        .map(|it| settings_of(it.revision()))
        .collect()
}

/// The state's name, or the reason of its problem.
fn describe(state: &ClusterState) -> String {
    state
        .problem()
        .map_or_else(|| format!("{state:?}"), |it| format!("{}: {it}", it.reason))
}

fn failure(world: &World) -> Option<&str> {
    world.progress()?.failure()
}

#[test]
fn a_cluster_goes_up_one_minor_at_a_time_through_stable_releases_with_full_versions() {
    for (from, releases, writes, end) in [
        (
            "32-v1 v1.32.9",
            "33-v5 v1.33.2, 34-v2 v1.34.3",
            "33-v5 v1.33.2, 34-v2 v1.34.3",
            "Proven",
        ),
        (
            "32-v1 v1.32.1",
            "33-v1 v1.33.1, 33-v0-sha.abc1234 v1.33.1, 33-v2-alpha.1 v1.33.1, 34-v1 v1.34.1",
            "33-v1 v1.33.1, 34-v1 v1.34.1",
            "Proven",
        ),
        (
            "32-v1 v1.32.1",
            "33-v2-alpha.1 v1.33.1, 34-v1 v1.34.1",
            "",
            "NoRoute: it needs a ready, stable release for Kubernetes 1.33",
        ),
        (
            "32-v1 v1.32.1",
            "33-v1 v1.33.1, 33-v2 v1.33, 34-v1 v1.34.1",
            "33-v1 v1.33.1, 34-v1 v1.34.1",
            "Proven",
        ),
        (
            "34-v1 v1.34.1",
            "34-v2 v1.34.1, 34-v3-alpha.1 v1.34.1",
            "34-v2 v1.34.1",
            "Proven",
        ),
        (
            "33-v1 v1.33.1",
            "34-v1 v1.34",
            "",
            "NoRoute: p-s-1-34-v1 names Kubernetes 1.34 without a patch version",
        ),
        ("34-v1 v1.34.2", "34-v2 v1.34", "34-v2 v1.34.2", "Proven"),
        (
            "34-v1 v1.33.1",
            "34-v1 v1.34",
            "",
            "NoRoute: p-s-1-34-v1 names Kubernetes 1.34 without a patch version",
        ),
        ("34-v1 v1.33.1", "34-v2 v1.34.1", "34-v2 v1.34.1", "Proven"),
        (
            "34-v1 v1.34.1+rke2r1",
            "34-v2 v1.34.1+rke2r2",
            "34-v2 v1.34.1+rke2r2",
            "Proven",
        ),
        (
            "34-v1 v1.34.1+rke2r2",
            "34-v2 v1.34.1",
            "34-v2 v1.34.1+rke2r2",
            "Proven",
        ),
        (
            "34-v1 v1.34.10",
            "34-v2 v1.34.3",
            "34-v2 v1.34.10",
            "Proven",
        ),
        ("34-v3-alpha.1 v1.34.1", "34-v2 v1.34.1", "", "Ahead"),
        (
            "34-v1 v1.32.1",
            "34-v2 v1.34.1",
            "",
            "NoRoute: its version v1.32.1 does not fit",
        ),
        (
            "34-v1 latest",
            "34-v2 v1.34.1",
            "",
            "NoRoute: its version \"latest\" is not",
        ),
    ] {
        let mut world = World::new(
            &[from]
                .into_iter()
                .chain(releases.split(", "))
                .collect::<Vec<_>>(),
        );
        world.add_cluster("dev", from);
        world.roll_out(plain());
        let state = describe(&world.run(8)[&0]);
        let moves = world.log.iter().filter_map(|it| match it {
            Happening::Moved(_, to) => Some(format!(
                "{} {}",
                &to.release["p-s-1-".len()..],
                to.kubernetes
            )),
            _ => None,
        });
        assert_eq!(moves.collect::<Vec<_>>().join(", "), writes, "from {from}");
        assert!(
            state.starts_with(end),
            "from {from} with {releases}: {state}"
        );
    }
}

#[test]
fn a_pre_release_is_a_target_only_if_the_rollout_names_it() {
    let mut world = fleet("dev", plain());
    world.publish("34-v2-alpha.1 v1.34.1");
    assert_eq!(world.run(3)[&0], ClusterState::Current);
    let mut spec = plain();
    spec["version"] = "v2-alpha.1".into();
    world.roll_out(spec);
    assert_eq!(world.run(3)[&0], ClusterState::Proven);
}

#[test]
fn only_a_step_on_the_way_is_told_the_destination() {
    let mut world = World::new(&["32-v1 v1.32.1", "33-v1 v1.33.1", V1]);
    world.add_cluster("dev", "32-v1 v1.32.1");
    world.roll_out(plain());
    world.run(6);
    let mut goals: Vec<_> = (world.log.iter())
        .filter_map(|it| match it {
            Happening::Synced(_, goal, _) => Some((
                &*goal.revision.origin.release,
                goal.destination.as_ref().map(|it| &*it.origin.release),
            )),
            _ => None,
        })
        .collect();
    goals.dedup();
    assert_eq!(
        goals,
        [
            ("p-s-1-32-v1", None),
            ("p-s-1-33-v1", Some("p-s-1-34-v1")),
            ("p-s-1-34-v1", None)
        ]
    );
}

#[test]
fn clusters_that_were_moved_to_a_release_get_the_settings_that_it_needs() {
    let faults: [fn(&crate::addon::Revision) -> Option<Problem>; 2] = [
        |it| {
            (it.origin.release.ends_with("v2") && settings_of(it) == 0)
                .then(|| Problem::stall(Reason::RenderFailed, ""))
        },
        |it| (it.origin.release.ends_with("v2") && settings_of(it) == 0).then(unhealthy),
    ];
    for fault in faults {
        let mut world = fleet("dev prod prod", plain());
        world.fault = fault;
        world.set_settings(1);
        world.publish(V2);
        for index in 0..3 {
            world.clusters[index].view.release = Some(Key::new("home", "p-s-1-34-v2"));
            world.reconcile(index, usize::MAX);
        }
        assert_eq!(settings(&world), [0, 0, 0]);
        assert!(world.run(12).values().all(|it| *it == ClusterState::Proven));
        assert_eq!(settings(&world), [1, 1, 1]);
    }
}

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

/// The rollout has stopped the settings 1 at the canary. The last cluster is paused, and was so before the rollout.
fn with_stopped_settings() -> World {
    let mut world = World::new(&[V1, V2]);
    for wave in ["dev", "prod", "prod"] {
        world.add_cluster(wave, V2);
    }
    world.clusters[2].view.paused = true;
    world.roll_out(plain());
    world.run(1);
    world.fault = |it| (settings_of(it) == 1).then(unhealthy);
    world.set_settings(1);
    world.run(12);
    assert!(failure(&world).is_some());
    world
}

#[test]
fn stopped_settings_stay_held_when_the_rollout_lets_go_until_someone_releases_them() {
    let ways_out: [Edit; 4] = [
        World::delete_rollout,
        |world| {
            world
                .clusters
                .iter_mut()
                .for_each(|it| drop(it.view.labels.remove("env")))
        },
        |world| world.roll_out(json!({"stack": "34", "waves": [{"name": "other"}]})),
        |world| {
            world.delete_rollout();
            world.clusters[1].view.release = Some(Key::new("home", "p-s-1-34-v1"));
        },
    ];
    let releases: [(Edit, u64); 3] = [
        (|world| world.set_settings(2), 2),
        (
            |world| {
                world.clusters.iter_mut().for_each(|it| {
                    it.edit_addon(|it| {
                        drop(it.annotations_mut().remove(annotation::SETTINGS_GUARD))
                    })
                })
            },
            1,
        ),
        (
            |world| {
                world.fault = |_| None;
                world.delete_rollout();
                world.roll_out(json!({"stack": "34", "waves": [{"name": "all", "selector": {}}]}));
            },
            1,
        ),
    ];
    for (way, leave) in ways_out.into_iter().enumerate() {
        for (release, expected) in releases {
            let mut world = with_stopped_settings();
            leave(&mut world);
            world.clusters[2].view.paused = false;
            world.run(3);
            assert_eq!(settings(&world), [0, 0, 0], "way {way}");
            assert!(world.clusters.iter().all(|it| {
                it.record
                    .settings_held()
                    .is_some_and(|it| it.reason == Reason::LeftRollout)
            }));

            release(&mut world);
            world.run(10);
            assert_eq!(settings(&world), [expected; 3], "way {way}");
            assert!(
                world
                    .clusters
                    .iter()
                    .all(|it| it.record.settings_held().is_none())
            );
        }
    }
}

#[test]
fn a_new_rollout_releases_no_held_settings_to_a_cluster_whose_class_someone_changes() {
    let mut world = with_stopped_settings();
    world.delete_rollout();
    world.run(2);
    world.roll_out(two_waves(json!({"requireApproval": true}), json!({})));
    world.run(2);
    world.clusters[1].view.release = Some(Key::new("home", "p-s-1-34-v1"));
    world.run(2);
    assert_eq!(settings(&world), [0, 0, 0]);
}

#[test]
fn a_cluster_that_leaves_with_nothing_held_follows_the_stack_again() {
    let mut world = fleet("dev", plain());
    world.delete_rollout();
    world.run(1);
    assert_eq!(world.clusters[0].addon.metadata.annotations, None);
    world.set_settings(1);
    world.run(1);
    assert_eq!(settings(&world), [1]);
}

#[test]
fn a_removal_by_labels_waits_for_its_wave_and_for_an_approval_that_comes_after_it() {
    for was_approved in [false, true] {
        let mut world = fleet(
            "dev prod",
            two_waves(json!({}), json!({"requireApproval": true})),
        );
        if was_approved {
            world.approve("prod");
        }
        world.clusters[1].view.labels.remove("db");
        world.run(8);
        let held = world.clusters[1].record.settings_held().unwrap();
        assert!(
            world.clusters[1].has_db && held.message.contains("chart db waits"),
            "{held}"
        );

        world.approve("prod");
        assert_eq!(world.run(4)[&1], ClusterState::Proven);
        assert!(!world.clusters[1].has_db && world.clusters[1].record.settings_held().is_none());
    }
}

#[test]
fn a_removal_that_no_update_will_bring_is_named() {
    let mut world = World::new(&[V1, V2]);
    world.add_cluster("dev", V2);
    world.roll_out(json!({"stack": "34", "version": "v1", "waves": [{"name": "dev"}]}));
    assert_eq!(world.run(1)[&0], ClusterState::Ahead);
    world.clusters[0].view.labels.remove("db");
    assert!(describe(&world.run(1)[&0]).contains("no update removes chart db"));
}

#[test]
fn an_update_that_stays_in_preflight_shows_that_its_shard_has_it() {
    let mut world = fleet("dev", plain());
    world.fault = |it| {
        it.origin
            .release
            .ends_with("v2")
            .then(|| Problem::retry(Reason::PreflightFailed, ""))
    };
    world.publish(V2);
    world.run(0);
    assert!(!world.clusters[0].update().unwrap().is_taken_up);
    world.run(1);
    assert!(world.clusters[0].update().unwrap().is_taken_up);
}

#[test]
fn a_label_that_also_takes_the_cluster_out_of_its_rollout_removes_nothing() {
    let mut world = fleet("dev", plain());
    world.clusters[0].view.labels.clear();
    world.run(3);
    assert!(world.clusters[0].has_db && world.clusters[0].record.settings_held().is_some());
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
            .any(|it| matches!(it, Happening::Synced(0, goal, _) if goal.checks.len() == 1))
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
fn an_update_that_a_tenant_has_edited_counts_for_nothing() {
    let failure_of_finish = json!({"step": "Finish", "message": "forged"});
    for fields in [
        json!({"step": "Ended", "failure": failure_of_finish}),
        json!({"step": "Ended", "failure": failure_of_finish, "attempt": 999}),
        json!({"step": "Done"}),
        json!({"observedMinutes": 999}),
    ] {
        let mut world = fleet("dev prod", two_waves(json!({"soak": "2m"}), json!({})));
        world.publish(V2);
        assert_eq!(world.run(3)[&0], ClusterState::Soaking);
        world.clusters[0].forge(&fields);
        world.run(5);
        assert!(
            failure(&world).is_none() && world.clusters[1].update().is_none(),
            "{fields}"
        );
        assert!(
            world.run(16).values().all(|it| *it == ClusterState::Proven),
            "{fields}"
        );
    }
}

#[test]
fn updates_without_a_signature_go_on_from_any_step_if_the_progress_has_no_key() {
    for (rounds, step) in [
        (0, UpdatePhase::Preflight),
        (1, UpdatePhase::Finish),
        (2, UpdatePhase::Soak),
    ] {
        let mut world = fleet("dev prod", two_waves(json!({"soak": "1m"}), json!({})));
        world.publish(V2);
        world.run(rounds);
        let before = world.clusters[0].update().unwrap().clone();
        assert_eq!(before.phase(), Some(step));
        world.clusters[0]
            .edit_addon(|it| drop(it.annotations_mut().remove(annotation::UPDATE_SIGNATURE)));
        world.edit_rollout(|it| {
            let text = it.annotations_mut().get_mut(annotation::PROGRESS).unwrap();
            let mut progress: Json = text.parse().unwrap();
            json_patch::merge(&mut progress, &json!({"version": 1, "signingKey": null, "requiresSignatures": null, "proven": null}));
            *text = progress.to_string();
        });
        assert!(world.run(14).values().all(|it| *it == ClusterState::Proven));
        assert_eq!(world.clusters[0].update().unwrap().issued, before.issued);
        assert!(world.progress().unwrap().requires_signatures);
    }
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
fn a_class_that_someone_sets_back_is_left_alone_until_a_retry() {
    let mut world = fleet("dev", plain());
    world.publish(V2);
    world.run(3);
    world.clusters[0].view.release = Some(Key::new("home", "p-s-1-34-v1"));
    assert!(describe(&world.run(5)[&0]).starts_with("ClassSetBack"));
    world.retry();
    assert_eq!(world.run(3)[&0], ClusterState::Proven);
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
fn a_cluster_without_a_route_goes_on_once_the_missing_minor_has_a_release() {
    let mut world = World::new(&["32-v1 v1.32.1", V1]);
    world.add_cluster("dev", "32-v1 v1.32.1");
    world.roll_out(plain());
    assert!(describe(&world.run(2)[&0]).starts_with("NoRoute"));
    world.publish("33-v1 v1.33.1");
    assert_eq!(world.run(6)[&0], ClusterState::Proven);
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
