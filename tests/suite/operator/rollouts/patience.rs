//! API servers and Nodes that come and go during an update.

use serde_json::json;

use super::{add_dns, plain, set_node, two_waves, with, with_dns_config};
use crate::support::api_server::ApiServer;
use crate::support::crowd::run_pods;
use crate::support::fleet::{Fleet, NAME, release, with_agent};
use crate::support::site::{ADDON, ROLLOUT, Site};
use crate::support::status::is_true;

#[test]
fn a_goaway_fails_no_request_and_a_soak_sits_out_a_restart_of_the_server() {
    let workload = ApiServer::with_flags(&["--goaway-chance=0.02"]);
    let mut fleet = Fleet::on(Site::start(), &workload);
    let [first, second] = ["v1", "v2"].map(|it| fleet.offer(release(34, it)));
    let [dev] = fleet.bring_up(["dev"], &first);
    // Each look reads 256 objects, so it meets five GOAWAYs. Without a grace period, one failed read ends the soak.
    let object = |key| json!({"key": format!("k{key}"), "apiVersion": "v1", "kind": "ConfigMap", "name": "cni"});
    let check = json!({"objects": (0..16).map(object).collect::<Vec<_>>(), "conditions": "true"});
    let soaking = two_waves(json!({"soak": "1h", "checks": vec![check; 16]}), json!({}));
    fleet.roll_out(&second, with(soaking.clone(), "gracePeriod", "0"));
    fleet.await_step(&dev, "Soak");
    fleet.site.reconcile(ADDON, &dev.addon());
    assert_eq!(fleet.update(&dev)["step"], "Soak");
    assert!(!fleet.site.operator.log().contains("cannot be reached"));

    fleet.roll_out(&second, soaking);
    fleet.await_reason("Soaking");
    fleet.site.reconcile(ADDON, &dev.addon());
    workload.kill();
    (fleet.site).wait_false(ADDON, &dev.addon(), "Healthy", &["cannot be reached"]);
    workload.revive();
    fleet.roll_out(&second, two_waves(json!({"soak": "1s"}), json!({})));
    fleet.await_done(&second);
}

#[test]
fn only_a_node_that_stops_being_ready_stops_a_release() {
    let workload = ApiServer::start();
    let (mut fleet, nodes) = (Fleet::on(Site::start(), &workload), workload.kube(""));
    let first = fleet.offer(release(34, "v1"));
    let [dev] = fleet.bring_up(["dev"], &first);
    for (name, is_ready) in [("fine", true), ("drained", true), ("dead", false)] {
        set_node(&nodes, name, is_ready);
    }
    // A Node's age is in whole seconds, and only a younger one is known to be new.
    std::thread::sleep(std::time::Duration::from_secs(1));
    let spec = two_waves(json!({}), json!({}));
    let second = fleet.offer(with_agent(release(34, "v2")));
    fleet.roll_out(&second, spec.clone());
    fleet.kube(&dev).wait_for("Deployment", "agent");
    nodes.patch("Node", "drained", &json!({"spec": {"unschedulable": true}}));
    set_node(&nodes, "drained", false);
    set_node(&nodes, "new", false);
    run_pods(&fleet.kube(&dev), "agent", 1);
    fleet.await_done(&second);

    let third = fleet.offer(with_agent(release(34, "v3")));
    (fleet.kube(&dev)).wait_until("Deployment", "agent", |it| {
        it["metadata"]["generation"] == 2
    });
    // The operator has to remember which Nodes were ready.
    fleet.site.operator.kill();
    set_node(&nodes, "fine", false);
    run_pods(&fleet.kube(&dev), "agent", 1);
    fleet.roll_out(&third, with(spec, "progressDeadline", "3s"));
    fleet.site.operator.start();
    let words = ["step Addons failed: not done within 3s: Node fine is not Ready (NoNetwork);"];
    assert!(is_true(
        &fleet.site.wait_not_ready(ROLLOUT, NAME, &words),
        "Stalled"
    ));
    assert_eq!(fleet.class_of(&dev), second.class_name());
}

#[test]
fn a_system_workload_that_was_unhealthy_proves_no_new_configuration_and_fails_no_revert() {
    let workload = ApiServer::start();
    let mut fleet = Fleet::on(Site::start(), &workload);
    add_dns(&workload.kube("kube-system"));
    let first = fleet.offer(release(34, "v1"));
    let [dev] = fleet.bring_up(["dev"], &first);
    let second = fleet.offer(with_dns_config(release(34, "v2")));
    fleet.roll_out(&second, with(plain(), "progressDeadline", "3s"));
    (fleet.site).wait_not_ready(
        ROLLOUT,
        NAME,
        &["step Addons failed", "Deployment kube-system/dns"],
    );
    fleet.await_step(&dev, "Ended");
    fleet.site.wait_ready(ADDON, &dev.addon());

    // Once it is ignored, the plan announces no eviction, and the update does not wait for it.
    fleet.roll_out(&second, with(plain(), "suspend", true));
    fleet.steer("retry");
    fleet.await_reason("RolloutSuspended");
    let plan = || fleet.command(&format!("plan {NAME}")).1;
    let note = "evicts one pod of Deployment kube-system/dns";
    assert!(plan().contains(note), "{}", plan());
    fleet.set(
        &dev,
        &json!({"drift": {"ignore": [{"kind": "Deployment", "name": "dns"}]}}),
    );
    assert!(!plan().contains(note), "{}", plan());
    fleet.roll_out(&second, plain());
    fleet.await_done(&second);
}
