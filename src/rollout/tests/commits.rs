//! Clusters that someone else writes.

use super::*;
use crate::capi::ClusterView;
use crate::rollout::{UpdatePhase, awaiting_commit, refuse_write};

fn external(prod: Json) -> Json {
    let mut spec = two_waves(json!({}), prod);
    spec["clusterWrites"] = "External".into();
    spec
}

/// The clusters that `rollout next` would list.
fn next(world: &World) -> Vec<usize> {
    let all = world.clusters.iter().enumerate();
    let awaiting =
        all.filter(|(_, it)| awaiting_commit(&world.namespace, &it.view, &it.facts).is_some());
    awaiting.map(|(index, _)| index).collect()
}

/// The Cluster with another class and version, written as a release is.
fn moved(view: &ClusterView, to: &str) -> ClusterView {
    let (class, version) = to.split_once(' ').unwrap();
    let mut view = view.clone();
    (view.release, view.version) = (
        Some(Key::new("home", format!("p-s-1-{class}"))),
        version.into(),
    );
    view
}

fn commit(world: &mut World, index: usize, to: &str) {
    world.clusters[index].view = moved(&world.clusters[index].view, to);
}

/// A fleet whose canary awaits the commit of `v2`.
fn awaiting(prod: Json) -> World {
    let mut world = fleet("dev prod", external(prod));
    world.publish(V2);
    world.run(3);
    assert_eq!(next(&world), [0]);
    world
}

#[test]
fn each_cluster_waits_for_its_commit_beyond_any_deadline_and_is_never_written() {
    let mut world = awaiting(json!({}));
    world.run(100);
    assert_eq!((next(&world), failure(&world)), (vec![0], None));
    assert!(world.clusters[1].update().is_none());
    for index in [0, 1] {
        assert_eq!(next(&world), [index]);
        commit(&mut world, index, V2);
        world.run(4);
    }
    assert!(world.run(1).values().all(|it| *it == ClusterState::Proven));
    assert!(
        !world
            .log
            .iter()
            .any(|it| matches!(it, Happening::Moved(..)))
    );

    world.set_settings(2);
    world.run(8);
    assert_eq!(settings(&world), [2, 2], "new settings need no commit");
}

#[test]
fn no_commit_is_asked_for_that_the_operator_would_not_write() {
    let edits: [Edit; 8] = [
        |it| {
            it.clusters[0].edit_addon(|it| {
                it.status.as_mut().unwrap().conditions[0].reason = Some("NotManaged".into())
            })
        },
        |it| it.edit_rollout(|it| it.spec.suspend = true),
        |it| it.clusters[0].view.paused = true,
        |it| it.clusters[0].edit_addon(|it| it.spec.hold_rollouts = true),
        |it| it.clusters[0].forge(&json!({"hop": {"release": "p-s-1-34-v9"}})),
        |it| it.block("34", "v2"),
        |it| {
            it.publish("34-v3 v1.34.1");
            it.plan(0).unwrap();
        },
        |it| {
            it.clusters[0].fault = Some(unhealthy());
            it.run(1);
        },
    ];
    for (index, edit) in edits.into_iter().enumerate() {
        let mut world = awaiting(json!({}));
        edit(&mut world);
        assert_eq!(next(&world), [0; 0], "edit {index}");
    }
}

#[test]
fn a_cluster_that_is_written_ahead_of_its_wave_is_named_and_still_needs_the_approval() {
    let mut world = awaiting(json!({"requireApproval": true}));
    commit(&mut world, 0, V2);
    commit(&mut world, 1, V2);
    let states = world.run(10);
    assert!(states[&0] == ClusterState::Proven && matches!(states[&1], ClusterState::Due(_)));
    assert_eq!(world.ahead_of_wave(), [1]);
    world.add_cluster("prod", V2);
    assert_eq!(
        world.ahead_of_wave(),
        [1],
        "a new cluster may have any release"
    );

    world.approve("prod");
    assert_eq!(world.run(5)[&1], ClusterState::Proven);
    assert_eq!(world.ahead_of_wave(), [0; 0]);
}

#[test]
fn what_was_written_before_the_writes_were_staged_is_not_ahead_of_its_wave() {
    let mut world = fleet("dev prod", plain());
    world.edit_rollout(|it| it.spec.suspend = true);
    world.publish(V2);
    commit(&mut world, 1, V2);
    world.run(2);
    world.pass(10);
    world.roll_out(external(json!({})));
    world.run(1);
    assert_eq!(world.ahead_of_wave(), [0; 0]);
}

#[test]
fn admission_lets_only_the_awaited_write_through_and_what_no_wave_stages() {
    let mut world = awaiting(json!({}));
    world.add_cluster("other", V1);
    world.add_cluster("prod", V2);
    assert_eq!(
        world.clusters[0].update().unwrap().phase(),
        Some(UpdatePhase::Cluster)
    );
    let is_allowed = |world: &World, index: usize, to| {
        let cluster = &world.clusters[index];
        refuse_write(
            &world.namespace,
            (&cluster.view, &moved(&cluster.view, to)),
            &cluster.facts,
        )
        .is_none()
    };
    for (index, to, expected) in [
        (0, V2, true),
        (0, "34-v2 v1.34.2", false),
        (0, "34-v1 v1.34.2", false),
        (0, "34-v3 v1.34.1", false),
        (1, V2, false),
        (1, "35-v1 v1.35.1", false),
        (1, "34-v1 v1.34.2", true),
        (2, V2, true),
        (3, V1, true),
    ] {
        assert_eq!(is_allowed(&world, index, to), expected, "{index} to {to}");
    }
    world.clusters[1].edit_addon(|it| it.spec.hold_rollouts = true);
    assert!(is_allowed(&world, 1, V2));
    world.roll_out(plain());
    assert!(is_allowed(&world, 0, "34-v3 v1.34.1"));
}
