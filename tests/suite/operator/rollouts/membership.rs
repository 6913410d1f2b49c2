//! Which clusters a rollout has, and what others do to them meanwhile.

use serde_json::json;

use super::{cluster_writes, fleet, plain, two_waves, with};
use crate::operator::overview;
use crate::support::api_server::User;
use crate::support::crowd::run_pods;
use crate::support::fleet::{Fleet, NAME, release, rollout, wave, with_agent};
use crate::support::management::{ClusterApi, Management, shared_workload};
use crate::support::operator::Operator;
use crate::support::site::{ADDON, ROLLOUT, STACK, Site};
use crate::support::status::is_true;
use crate::support::wait::eventually;

#[test]
fn clusters_come_go_and_change_their_wave() {
    let (mut fleet, first) = fleet();
    let [_, prod1, prod2] = fleet.bring_up(["dev", "prod1", "prod2"], &first);
    fleet.roll_out(
        &first,
        two_waves(json!({}), json!({"requireApproval": true})),
    );
    fleet.await_done(&first);
    fleet.set_values(&first, &json!({"mtu": 1400}));
    let second = fleet.offer(release(34, "v2"));
    fleet
        .site
        .wait_not_ready(ROLLOUT, NAME, &["needs an approval", &second.tag()]);

    let ([new_dev], [new_prod]) = (
        fleet.bring_up(["dev2"], &second),
        fleet.bring_up(["prod3"], &first),
    );
    assert_eq!(fleet.applied(&new_dev), "34-v2 v1.34.1 1400");
    assert_eq!(fleet.applied(&new_prod), "34-v1 v1.34.1 1500");
    fleet.site.kube.delete("Cluster", &prod1.name);
    fleet.label(&prod2, "env", "dev");
    fleet.await_applied(&prod2, "34-v2 v1.34.1 1400");
    fleet.steer("approve");
    assert_eq!(fleet.await_done(&second)["status"]["clusters"], 4);
    assert!(!fleet.site.operator.log().contains("WARN"));
}

#[test]
fn a_cluster_that_cannot_move_is_skipped_named_and_tried_again() {
    let (mut fleet, first) = fleet();
    let [unhealthy, unreachable, paused, held, prod] =
        fleet.bring_up(["dev1", "dev2", "dev3", "dev4", "prod"], &first);
    let mut nowhere = shared_workload().kubeconfig(User::Operator);
    nowhere["users"][0]["user"]["token"] = "wrong".into();
    fleet.set(&unhealthy, &json!({"values": {"cni": {"agent": true}}}));
    unreachable.write_kubeconfig(&nowhere);
    (fleet.site.kube).patch("Cluster", &paused.name, &json!({"spec": {"paused": true}}));
    fleet.set(&held, &json!({"holdRollouts": true}));
    for cluster in [&unhealthy, &unreachable] {
        fleet
            .site
            .wait_false(ADDON, &cluster.addon(), "Healthy", &[]);
    }
    let second = fleet.offer(release(34, "v2"));
    fleet.roll_out(&second, plain());
    for (cluster, reason) in [
        (&unhealthy, "Unhealthy"),
        (&unreachable, "ClusterUnreachable"),
        (&paused, "ClusterPaused"),
        (&held, "ClusterHeld"),
    ] {
        fleet.await_blocker(cluster, reason);
    }
    assert!(!is_true(&fleet.await_reason("WaveBlocked"), "Stalled"));
    assert!(fleet.update(&prod).is_null());

    (fleet.site.kube).patch("Cluster", &paused.name, &json!({"spec": {"paused": false}}));
    assert_eq!(
        fleet.await_reason("ClustersLeftOut")["status"]["updated"],
        2
    );
    fleet.set(&unhealthy, &json!({"values": null}));
    unreachable.write_kubeconfig(&fleet.kubeconfig);
    fleet.set(&held, &json!({"holdRollouts": false}));
    fleet.await_done(&second);
}

#[test]
fn the_clusters_that_a_status_has_no_room_for_are_counted() {
    let (mut fleet, first) = fleet();
    let names: [_; 22] = std::array::from_fn(|it| format!("dev{it}"));
    for cluster in fleet.bring_up(names.each_ref().map(String::as_str), &first) {
        fleet.set(&cluster, &json!({"holdRollouts": true}));
    }
    let second = fleet.offer(release(34, "v2"));
    fleet.roll_out(&second, plain());
    (fleet.site.kube).wait_until(ROLLOUT, NAME, |it| it["status"]["moreBlockers"] == 2);
    let (_, printed) = overview::run(&fleet.site, "status --problems");
    assert!(printed.contains("name 2 more clusters"), "{printed}");
}

#[test]
fn the_older_of_two_rollouts_has_a_cluster_and_the_other_says_so() {
    let (mut fleet, first) = fleet();
    let [dev] = fleet.bring_up(["dev"], &first);
    let second = fleet.offer(release(34, "v2"));
    // Its name is the later one, so only its age can count.
    let older = fleet
        .site
        .kube
        .apply(&rollout("older", &first, with(plain(), "version", "v1")));
    let made = super::time(&older["metadata"]["creationTimestamp"]);
    eventually("the next second", || {
        (jiff::Timestamp::now().as_second() > made.as_second())
            .then_some(())
            .ok_or_else(String::new)
    });
    fleet.roll_out(&second, plain());
    let younger = fleet.await_blocker(&dev, "ClusterClaimed");
    assert_eq!(
        younger["status"]["blockers"][0]["message"],
        "the older rollout older has it"
    );
    assert!(fleet.update(&dev).is_null());
    fleet.site.kube.delete(ROLLOUT, "older");
    fleet.await_done(&second);
}

#[test]
fn the_clusters_may_be_in_other_shards_than_the_rollout() {
    let (mut fleet, first) = fleet();
    let [dev1, dev2, prod] = fleet.bring_up(["dev1", "dev2", "prod"], &first);
    let second = fleet.offer(with_agent(release(34, "v2")));
    fleet
        .site
        .operator
        .flag("--shard-selector", "shard!=b")
        .restart();
    let site = &fleet.site;
    let mut other = Operator::new(
        &site.management.server,
        &site.github.api_url(),
        site.charts.url(),
    );
    (other
        .flag("--namespace", site.name())
        .flag("--shard-selector", "shard=b"))
    .start();
    fleet.label(&dev1, "shard", "b");
    fleet.label(&prod, "shard", "b");
    fleet.roll_out(&second, plain());
    for (cluster, waiting) in [
        (&dev1, &[&dev2, &prod][..]),
        (&dev2, &[&prod]),
        (&prod, &[]),
    ] {
        fleet.kube(cluster).wait_for("Deployment", "agent");
        assert!(waiting.iter().all(|it| fleet.update(it).is_null()));
        run_pods(&fleet.kube(cluster), "agent", 1);
    }
    fleet.await_done(&second);
    assert!(other.reconciles(ADDON) > 0 && !other.metrics().contains("rollout_stalled{"));
}

#[test]
fn without_its_rollout_a_cluster_returns_to_its_class_and_the_settings_stay_held() {
    let (mut fleet, first) = fleet();
    let [dev, prod] = fleet.bring_up(["dev", "prod"], &first);
    let key = fleet.kube(&dev).get("Secret", "key");
    fleet.roll_out(&first, with(plain(), "suspend", true));
    fleet.await_done(&first);
    let second = fleet.offer(with_agent(release(34, "v2")));
    fleet.set_values(&first, &json!({"mtu": 1400}));
    fleet.site.wait_ready(STACK, &first.series());
    fleet.roll_out(&second, plain());
    fleet.await_applied(&dev, "34-v2 v1.34.1 1400");
    assert_eq!(fleet.applied(&prod), "34-v1 v1.34.1 1500");

    fleet.site.kube.delete(ROLLOUT, NAME);
    for cluster in [&dev, &prod] {
        fleet.site.kube.wait_until(ADDON, &cluster.addon(), |it| {
            is_true(it, "SettingsHeld") && is_true(it, "Ready")
        });
        assert_eq!(fleet.applied(cluster), "34-v1 v1.34.1 1500");
    }
    fleet.kube(&dev).wait_gone("Deployment", "agent");
    fleet.site.wait_ready(ADDON, &dev.addon());
    assert!(fleet.update(&dev).is_null());
    assert_eq!(fleet.kube(&dev).get("Secret", "key"), key);
    assert_eq!(cluster_writes(&fleet), 0);

    fleet.site.operator.restart();
    assert!(is_true(
        &fleet.site.reconcile(ADDON, &prod.addon()),
        "SettingsHeld"
    ));
    let release =
        json!({"metadata": {"annotations": {"clusterstack.x-k8s.io/settings-guard": null}}});
    fleet.site.kube.patch(ADDON, &dev.addon(), &release);
    fleet.await_applied(&dev, "34-v1 v1.34.1 1400");
    assert_eq!(fleet.applied(&prod), "34-v1 v1.34.1 1500");
    fleet.set_values(&first, &json!({"mtu": 1300}));
    fleet.await_applied(&prod, "34-v1 v1.34.1 1300");
    fleet
        .site
        .kube
        .wait_until(ADDON, &prod.addon(), |it| !is_true(it, "SettingsHeld"));
}

#[test]
fn a_rollout_moves_the_clusters_of_its_own_classes_in_any_namespace_and_no_others() {
    let mut site = Site::prepare(Management::fresh(ClusterApi::V1beta2));
    site.operator.remove_flag("--namespace").start();
    let mut away = Fleet::on(Site::prepare(site.management.clone()), shared_workload());
    let mut home = Fleet::on(site, shared_workload());
    let [first, second] = ["v1", "v2"].map(|it| home.offer(release(34, it)));
    away.offer(first.clone());
    let [stranger, mut guest] = away.bring_up(["dev1", "dev2"], &first);
    guest.class_namespace = Some(home.site.name().into());
    away.site.kube.apply(&guest.object());

    home.roll_out(&second, json!({"waves": [wave("dev", json!({}))]}));
    away.await_applied(&guest, "34-v2 v1.34.1 1500");
    assert_eq!(home.await_done(&second)["status"]["clusters"], 1);
    assert_eq!(away.class_of(&stranger), first.class_name());
}

#[test]
fn a_cluster_that_matches_no_shard_says_so_and_is_left_out_until_one_takes_it() {
    let (mut fleet, first) = fleet();
    let [dev1, dev2] = fleet.bring_up(["dev1", "dev2"], &first);
    fleet.label(&dev1, "shard", "b");
    fleet
        .site
        .operator
        .flag("--shard-selector", "shard!=b")
        .restart();
    let second = fleet.offer(release(34, "v2"));
    fleet.roll_out(&second, plain());

    let addon = fleet
        .site
        .wait_not_ready(ADDON, &dev1.addon(), &["no operator looks after"]);
    assert!(!is_true(&addon, "Healthy"), "{addon}");
    fleet.await_blocker(&dev1, "NotManaged");
    fleet.await_reason("ClustersLeftOut");
    assert_eq!(fleet.class_of(&dev2), second.class_name());

    fleet.label(&dev1, "shard", "a");
    fleet.await_done(&second);
}
