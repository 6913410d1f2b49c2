//! When a stack's settings reach a cluster.

use super::*;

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
