//! What a failed update has broken is held against the next one.

use std::thread;

use serde_json::{Value, json};

use super::reverts::outcomes;
use super::{
    add_dns, cluster_writes, plain, run_control_plane, set_node, two_waves, with, with_dns_config,
};
use crate::support::api_server::ApiServer;
use crate::support::cluster::Cluster;
use crate::support::crowd::run_pods;
use crate::support::fleet::{Fleet, NAME, release, update_of, with_agent};
use crate::support::site::{ADDON, ROLLOUT, Site};
use crate::support::stack::Stack;
use crate::support::status::is_true;

/// Two clusters at `v1` with the ready Node `lost`, and the release `v2`.
fn with_a_node_to_lose(workload: &ApiServer) -> (Fleet<'_>, Stack, [Cluster; 2]) {
    let mut fleet = Fleet::on(Site::start(), workload);
    let [first, second] = ["v1", "v2"].map(|it| fleet.offer(release(34, it)));
    let clusters = fleet.bring_up(["dev", "prod"], &first);
    set_node(&workload.kube(""), "lost", true);
    (fleet, second, clusters)
}

#[test]
fn a_retry_does_not_excuse_a_node_that_was_lost_in_the_soak() {
    let workload = ApiServer::start();
    let (fleet, second, [dev, prod]) = with_a_node_to_lose(&workload);
    let nodes = workload.kube("");
    let soaking = two_waves(json!({"soak": "1h"}), json!({}));
    fleet.roll_out(&second, with(soaking, "gracePeriod", "0"));
    fleet.await_step(&dev, "Soak");
    set_node(&nodes, "lost", false);
    fleet.site.request_reconcile(ADDON, &dev.addon());
    (fleet.site).wait_not_ready(ROLLOUT, NAME, &["step Soak failed", "Node lost"]);
    fleet.site.await_rest(ADDON, &dev.addon());
    // `Healthy` covers Nodes only during an update, and no watch would tell of this one's return.
    (fleet.site.kube).wait_until(ADDON, &dev.addon(), |it| is_true(it, "Healthy"));

    fleet.roll_out(&second, hasty(plain()));
    fleet.steer("retry");
    (fleet.site).wait_not_ready(ROLLOUT, NAME, &["step Finish failed", "Node lost"]);
    assert!(fleet.update(&prod).is_null());
}

const DNS: &str = "Deployment kube-system/dns";

/// Fails the first cluster's update to `v2` in this step, as the Deployment `kube-system/dns` breaks.
fn break_dns<'a>(workload: &'a ApiServer, step: &str) -> (Fleet<'a>, [Cluster; 2]) {
    let (mut fleet, system) = (
        Fleet::on(Site::start(), workload),
        workload.kube("kube-system"),
    );
    add_dns(&system);
    run_pods(&system, "dns", 2);
    let first = fleet.offer(release(34, "v1"));
    let [dev, prod] = fleet.bring_up(["dev", "prod"], &first);
    if step == "Finish" {
        run_control_plane(&fleet, &dev, "v1.33.1");
    }
    let second = fleet.offer(with_dns_config(release(34, "v2")));
    let soaking = two_waves(json!({"soak": "1h"}), json!({}));
    fleet.roll_out(&second, soaking.clone());
    fleet.await_step(&dev, step);
    run_pods(&system, "dns", 0);
    run_control_plane(&fleet, &dev, "v1.34.1");
    fleet.site.request_reconcile(ADDON, &dev.addon());
    fleet
        .site
        .wait_false(ADDON, &dev.addon(), "Healthy", &[DNS]);
    fleet.roll_out(&second, with(hasty(soaking), "gracePeriod", "0"));
    (fleet.site).wait_not_ready(ROLLOUT, NAME, &[&format!("step {step} failed"), DNS]);
    fleet.site.reconcile(ADDON, &dev.addon());
    (fleet, [dev, prod])
}

fn hasty(spec: Value) -> Value {
    with(spec, "progressDeadline", "3s")
}

#[test]
fn a_broken_system_workload_may_wait_for_the_machines_and_no_reverted_trial_excuses_it() {
    thread::scope(|scope| {
        for step in ["Finish", "Soak"] {
            scope.spawn(move || {
                let workload = ApiServer::start();
                let (mut fleet, [dev, prod]) = break_dns(&workload, step);
                let bad = fleet.offer(with_dns_config(with_agent(release(34, "v3"))));
                (fleet.site).wait_not_ready(ROLLOUT, NAME, &["step Addons failed", "agent"]);
                (fleet.site.kube).wait_until(ADDON, &dev.addon(), |it| {
                    outcomes(it).contains(&"Reverted") && update_of(it)["step"] == "Ended"
                });
                fleet.site.reconcile(ADDON, &dev.addon());

                fleet.roll_out(&bad, plain());
                let next = fleet.offer(with_dns_config(release(34, "v4")));
                fleet.await_step(&dev, "Finish");
                fleet
                    .site
                    .wait_false(ADDON, &dev.addon(), "Healthy", &[DNS]);
                assert!(fleet.update(&prod).is_null());
                run_pods(&workload.kube("kube-system"), "dns", 2);
                fleet.site.request_reconcile(ADDON, &dev.addon());
                fleet.await_done(&next);
            });
        }
    });
}

#[test]
fn a_node_that_a_trial_has_lost_holds_its_revert_and_the_next_trial() {
    let workload = ApiServer::start();
    let (fleet, second, [dev, prod]) = with_a_node_to_lose(&workload);
    let nodes = workload.kube("");
    // A metric without a Prometheus holds the trial.
    let service = json!({"namespace": "default", "name": "none", "port": 1});
    let metric = json!({"name": "up", "service": service, "query": "up", "condition": "value > 0"});
    fleet.roll_out(&second, two_waves(json!({"metrics": [metric]}), json!({})));
    fleet.await_applied(&dev, "34-v2 v1.34.1 1500");
    set_node(&nodes, "lost", false);
    fleet.roll_out(&second, hasty(plain()));
    let words = ["the revert has not restored the cluster", "Node lost"];
    let addon = fleet.site.wait_not_ready(ADDON, &dev.addon(), &words);
    assert!(outcomes(&addon).contains(&"RevertFailed"), "{addon}");

    let failed = fleet.update(&dev);
    fleet.steer("retry");
    (fleet.site.kube).wait_until(ADDON, &dev.addon(), |it| {
        let update = update_of(it);
        update["attempt"] != failed["attempt"] && update["step"] == "Ended"
    });
    (fleet.site).wait_not_ready(ROLLOUT, NAME, &["step Addons failed", "Node lost"]);
    assert!(cluster_writes(&fleet) == 0 && fleet.update(&prod).is_null());

    set_node(&nodes, "lost", true);
    fleet.site.request_reconcile(ADDON, &dev.addon());
    fleet.site.wait_ready(ADDON, &dev.addon());
    fleet.roll_out(&second, plain());
    fleet.steer("retry");
    fleet.await_done(&second);
}
