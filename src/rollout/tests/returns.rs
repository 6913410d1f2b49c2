//! Going back to an earlier release, keeping away from banned ones, and forgetting deleted clusters.

use super::*;
use crate::rollout::fixture::Cluster;

const V3: &str = "34-v3 v1.34.3";

fn back_to(version: &str, mut spec: Json) -> Json {
    (spec["version"], spec["allowRollback"]) = (version.into(), true.into());
    spec
}

fn classes(world: &World) -> Vec<String> {
    let class = |it: &Cluster| {
        format!(
            "{} {}",
            &it.view.release.as_ref().unwrap().name["p-s-1-".len()..],
            it.view.version
        )
    };
    world.clusters.iter().map(class).collect()
}

#[test]
fn clusters_go_back_only_if_that_is_allowed_and_keep_their_kubernetes_version() {
    let mut world = fleet("dev prod", plain());
    world.publish(V3);
    world.run(10);
    let mut spec = plain();
    spec["version"] = "v1".into();
    world.roll_out(spec);
    assert!(world.run(10).values().all(|it| *it == ClusterState::Ahead));

    world.roll_out(back_to("v1", plain()));
    assert!(world.run(10).values().all(|it| *it == ClusterState::Proven));
    assert_eq!(classes(&world), ["34-v1 v1.34.3"; 2]);
}

#[test]
fn the_way_forward_proves_nothing_for_the_way_back() {
    let spec = two_waves(json!({}), json!({"maxConcurrent": 2}));
    let mut world = fleet("dev dev prod prod", spec.clone());
    world.publish(V2);
    world.run(15);
    // The cluster that has proven v2 stays there.
    world.clusters[0].edit_addon(|it| it.spec.hold_rollouts = true);
    world.publish(V3);
    world.run(15);
    world.clusters[0].edit_addon(|it| it.spec.hold_rollouts = false);
    world.clusters[1].edit_addon(|it| it.spec.hold_rollouts = true);
    for cluster in &mut world.clusters[2..] {
        cluster.curable_fault = Some(
            world
                .log
                .iter()
                .find_map(|it| match it {
                    Happening::Ordered(0, update) => Some(update.target.clone()),
                    _ => None,
                })
                .unwrap(),
        );
    }
    world.log.clear();
    world.roll_out(back_to("v2", spec));
    world.run(20);
    assert!(failure(&world).unwrap().contains("prod2"));
    assert!(
        !world
            .log
            .iter()
            .any(|it| matches!(it, Happening::Ordered(3, _)))
    );
    assert_eq!(classes(&world)[2..], [V3; 2]);
}

#[test]
fn the_way_back_needs_a_new_approval_even_for_the_same_target() {
    let mut spec = two_waves(json!({}), json!({"requireApproval": true}));
    spec["version"] = "v2".into();
    let mut world = fleet("dev prod", spec.clone());
    world.publish(V2);
    world.publish(V3);
    world.run(10);
    world.approve("prod");
    world.run(10);
    world.clusters[1].view.release = Some(Key::new("home", "p-s-1-34-v3"));
    world.run(2);
    world.roll_out(back_to("v2", spec));
    assert!(matches!(world.run(10)[&1], ClusterState::Due(_)));
    world.approve("prod");
    assert_eq!(world.run(10)[&1], ClusterState::Proven);
}

#[test]
fn a_block_on_the_way_takes_no_cluster_back_unasked() {
    let mut world = World::new(&["32-v1 v1.32.1", "33-v1 v1.33.1", "33-v2 v1.33.1", V1]);
    world.add_cluster("dev", "32-v1 v1.32.1");
    world.clusters[0].late_machines = Some(Problem::wait(Reason::WaitingForWorkers, ""));
    world.roll_out(plain());
    world.run(15);
    world.block("33", "v2");
    world.retry();
    assert!(describe(&world.run(5)[&0]).starts_with("NoRoute: it has to finish"));
    assert_eq!(classes(&world), ["33-v2 v1.33.1"]);
}

#[test]
fn a_banned_release_is_no_target_and_no_step_and_its_clusters_are_named() {
    let bans: [fn(&mut World, &str, &str); 2] = [World::block, World::withdraw];
    for (ban, reason) in bans.into_iter().zip(["ReleaseBlocked", "ReleaseWithdrawn"]) {
        let mut world = World::new(&["32-v1 v1.32.1", "33-v1 v1.33.1", "33-v2 v1.33.2", V1, V2]);
        world.add_cluster("dev", "32-v1 v1.32.1");
        world.add_cluster("prod", V2);
        ban(&mut world, "33", "v2");
        ban(&mut world, "34", "v2");
        world.roll_out(plain());
        let states = world.run(15);
        let steps = world.log.iter().filter_map(|it| match it {
            Happening::Moved(_, to) => Some(&*to.release),
            _ => None,
        });
        assert!(steps.eq(["p-s-1-33-v1", "p-s-1-34-v1"]));
        assert!(describe(&states[&1]).starts_with(reason), "{states:?}");

        world.roll_out(back_to("v2", plain()));
        assert_eq!(world.plan(0).unwrap_err().reason.as_str(), reason);
    }
}

#[test]
fn blocking_the_named_target_takes_its_trial_back() {
    let mut world = fleet("dev", plain());
    world.publish(V2);
    world.clusters[0].streak = Some(crate::addon::Streak::after(None));
    world.roll_out(back_to("v2", plain()));
    world.run(2);
    assert_eq!(world.clusters[0].revision().origin.release, "p-s-1-34-v2");
    world.block("34", "v2");
    world.run(3);
    assert_eq!(world.clusters[0].revision().origin.release, "p-s-1-34-v1");
}

#[test]
fn a_failure_goes_with_its_cluster_unless_the_next_one_could_not_be_reverted() {
    let late: fn(&mut Cluster) =
        |it| it.late_machines = Some(Problem::wait(Reason::WaitingForWorkers, ""));
    let refused: fn(&mut Cluster) = |it| it.refuses_write = true;
    for (failing, fault, goes_on) in [(0, refused, true), (0, late, false), (1, late, true)] {
        let mut world = fleet("dev dev prod", plain());
        fault(&mut world.clusters[failing]);
        world.publish(V2);
        world.run(20);
        assert!(failure(&world).is_some());
        world.clusters[failing].view.deleting = true;
        let states = world.run(10);
        assert_eq!(failure(&world).is_none(), goes_on);
        assert_eq!(states[&2] == ClusterState::Proven, goes_on);
    }
}

#[test]
fn the_stall_lasts_while_too_many_failed_clusters_are_left() {
    let mut world = fleet(
        "dev prod prod prod",
        two_waves(json!({}), json!({"maxConcurrent": 2})),
    );
    (
        world.clusters[1].refuses_write,
        world.clusters[2].refuses_write,
    ) = (true, true);
    world.publish(V2);
    world.run(20);
    world.clusters.remove(1);
    world.run(3);
    assert!(failure(&world).is_some_and(|it| it.contains("prod2") && !it.contains("prod1")));
    world.clusters.remove(1);
    assert_eq!(world.run(10)[&1], ClusterState::Proven);
}
