//! Rollouts while the operator is killed or their objects are moved. `make soak` sets `KILLS`.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use super::{fleet, plain, time, two_waves, with};
use crate::operator::life::map;
use crate::support::crowd::run_pods;
use crate::support::fleet::{Fleet, NAME, release, update_of, with_agent, with_objects};
use crate::support::installation::Installation;
use crate::support::management::shared_workload;
use crate::support::relay::Relay;
use crate::support::site::{ADDON, ROLLOUT};
use crate::support::status::{is_ready, is_true};
use crate::support::wait::eventually;

#[test]
fn a_restart_and_a_move_shorten_no_soak_invent_no_approval_and_free_no_place() {
    let (mut fleet, first) = fleet();
    let [dev, prod1, prod2] = fleet.bring_up(["dev", "prod1", "prod2"], &first);
    let second = fleet.offer(release(34, "v2"));
    fleet.set(&prod1, &json!({"values": {"cni": {"agent": true}}}));
    fleet.kube(&prod1).wait_for("Deployment", "agent");
    run_pods(&fleet.kube(&prod1), "agent", 1);
    fleet.roll_out(
        &second,
        two_waves(json!({"soak": "6s"}), json!({"requireApproval": true})),
    );
    // As `clusterctl move` leaves them: new objects, with their annotations and no status.
    let uproot = |fleet: &mut Fleet| {
        fleet.site.operator.kill();
        let kube = &fleet.site.kube;
        for (kind, name) in [
            (ROLLOUT, NAME.into()),
            (ADDON, dev.addon()),
            (ADDON, prod1.addon()),
            (ADDON, prod2.addon()),
        ] {
            let mut object = kube.get(kind, &name);
            object["metadata"] =
                json!({"name": name, "annotations": object["metadata"]["annotations"]});
            kube.delete(kind, &name);
            kube.create(&object);
        }
        fleet.site.operator.start();
    };

    let soaking = fleet.await_step(&dev, "Soak");
    uproot(&mut fleet);
    let done = fleet.await_step(&dev, "Done");
    assert!(
        time(&soaking["since"])
            .duration_until(time(&done["since"]))
            .as_secs()
            >= 6
    );
    fleet.await_reason("AwaitingApproval");
    uproot(&mut fleet);
    fleet.await_reason("AwaitingApproval");
    fleet
        .site
        .kube
        .wait_until(ADDON, &prod1.addon(), |it| is_true(it, "Healthy"));
    assert!(fleet.update(&prod1).is_null());

    fleet
        .site
        .kube
        .wait_until(ROLLOUT, NAME, |it| it["status"]["blockers"].is_null());
    fleet.steer("approve");
    fleet.await_applied(&prod1, "34-v2 v1.34.1 1500");
    uproot(&mut fleet);
    fleet.site.wait_ready(ADDON, &prod2.addon());
    fleet.site.kube.wait_until(ROLLOUT, NAME, |it| {
        it["status"]["waves"][1]["moving"] == 1 && it["status"]["blockers"].is_null()
    });
    assert!(fleet.update(&prod2).is_null());
    run_pods(&fleet.kube(&prod1), "agent", 1);
    fleet.await_done(&second);
}

#[test]
fn a_kill_at_any_write_of_a_rollout_or_a_revert_loses_nothing_and_passes_no_limit() {
    let wanted: u32 = std::env::var("KILLS").map_or(8, |count| count.parse().unwrap());
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[13; 32]);
    let mut kills = 0;
    while kills < wanted {
        let (relay, installation) = (Relay::new(), Installation::shared());
        let mut site = installation.site();
        (site.operator).use_kubeconfig(&relay.before(&installation.kubeconfig()));
        site.operator.start();
        let mut fleet = Fleet::on(site, shared_workload());
        fleet.kubeconfig = relay.before(&fleet.kubeconfig);
        let first = fleet.offer(with_objects(release(34, "v1"), &map("goes", "1")));
        let clusters = fleet.bring_up(["dev1", "dev2", "prod"], &first);
        let keys = |fleet: &Fleet| {
            clusters
                .each_ref()
                .map(|it| fleet.kube(it).get("Secret", "key"))
        };
        let before = keys(&fleet);
        let bad = fleet.offer(with_agent(release(34, "v2")));
        let good = fleet.offer(with_objects(release(34, "v3"), &map("comes", "1")));

        let is_reverted = |fleet: &Fleet, rollout: &Value| {
            let addon = fleet.site.kube.get(ADDON, &clusters[0].addon());
            is_true(rollout, "Stalled")
                && update_of(&addon)["step"] == "Ended"
                && is_true(&addon, "Healthy")
        };
        for (target, deadline, objects) in [
            (&bad, "3s", ["cni", "goes"]),
            (&good, "1h", ["cni", "comes"]),
        ] {
            let mut set_trap =
                || relay.stop_after(random.next_u32() % 9, random.next_u32().is_multiple_of(2));
            set_trap();
            fleet.roll_out(
                target,
                with(
                    with(plain(), "version", &*target.version),
                    "progressDeadline",
                    deadline,
                ),
            );
            loop {
                eventually("a stop or the end", || {
                    let rollout = fleet.site.kube.get(ROLLOUT, NAME);
                    let is_over = if deadline == "3s" {
                        is_reverted(&fleet, &rollout)
                    } else {
                        is_ready(&rollout)
                    };
                    (relay.has_stopped() || is_over)
                        .then_some(())
                        .ok_or(rollout.to_string())
                });
                if !relay.has_stopped() {
                    break;
                }
                fleet.site.operator.kill();
                kills += 1;
                let steps = clusters
                    .each_ref()
                    .map(|it| fleet.update(it)["step"].take());
                let is_moving =
                    |step: &&Value| !step.is_null() && *step != "Done" && *step != "Ended";
                assert!(steps.iter().filter(is_moving).count() <= 1, "{steps:?}");
                assert!(
                    clusters
                        .iter()
                        .all(|it| fleet.class_of(it) != bad.class_name())
                );
                assert_eq!(keys(&fleet), before);
                set_trap();
                fleet.site.operator.start();
            }
            for cluster in &clusters {
                assert_eq!(fleet.kube(cluster).names("ConfigMap"), objects);
                assert_eq!(fleet.kube(cluster).find("Deployment", "agent"), None);
            }
            assert_eq!(keys(&fleet), before);
        }
        relay.go_on();
    }
    println!("killed at {kills} points");
}
