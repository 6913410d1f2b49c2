//! The stored update, and what others do to it or to its Cluster.

use super::*;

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
    let crash: Edit = |it| it.clusters[0].fault = Some(unhealthy());
    let steps: [(&str, usize, Edit); 6] = [
        ("Preflight", 0, |_| {}),
        ("Addons", 1, crash),
        ("Cluster", 1, |it| it.clusters[0].refuses_write = true),
        ("Finish", 1, |_| {}),
        ("Soak", 2, |_| {}),
        ("Revert", 8, crash),
    ];
    for (step, rounds, delay) in steps {
        let mut world = fleet("dev prod", two_waves(json!({"soak": "1m"}), json!({})));
        world.publish(V2);
        world.run(0);
        delay(&mut world);
        world.run(rounds);
        let cluster = &mut world.clusters[0];
        (cluster.fault, cluster.refuses_write) = (None, false);
        let before = cluster.update().unwrap().clone();
        assert_eq!(before.step_name(), step);
        world.clusters[0]
            .edit_addon(|it| drop(it.annotations_mut().remove(annotation::UPDATE_SIGNATURE)));
        world.edit_rollout(|it| {
            let text = it.annotations_mut().get_mut(annotation::PROGRESS).unwrap();
            let mut progress: Json = text.parse().unwrap();
            json_patch::merge(&mut progress, &json!({"version": 1, "signingKey": null, "requiresSignatures": null, "proven": null}));
            *text = progress.to_string();
        });
        let states = world.run(14);
        if step == "Revert" {
            assert!(failure(&world).is_some() && world.clusters[1].update().is_none());
            assert_eq!(world.clusters[0].revision().origin.release, "p-s-1-34-v1");
        } else {
            assert!(
                states.values().all(|it| *it == ClusterState::Proven),
                "{step}"
            );
        }
        assert_eq!(world.clusters[0].update().unwrap().issued, before.issued);
        assert!(world.progress().unwrap().requires_signatures);
    }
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
