//! Charts that a change of labels would remove.

use super::*;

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
fn a_label_that_also_takes_the_cluster_out_of_its_rollout_removes_nothing() {
    let mut world = fleet("dev", plain());
    world.clusters[0].view.labels.clear();
    world.run(3);
    assert!(world.clusters[0].has_db && world.clusters[0].record.settings_held().is_some());
}
