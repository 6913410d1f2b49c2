//! Which releases a cluster goes through.

use super::*;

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
fn a_cluster_without_a_route_goes_on_once_the_missing_minor_has_a_release() {
    let mut world = World::new(&["32-v1 v1.32.1", V1]);
    world.add_cluster("dev", "32-v1 v1.32.1");
    world.roll_out(plain());
    assert!(describe(&world.run(2)[&0]).starts_with("NoRoute"));
    world.publish("33-v1 v1.33.1");
    assert_eq!(world.run(6)[&0], ClusterState::Proven);
}
