//! Requests that are refused, and answers that are lost. Neither counts for or against a release.

use std::sync::Arc;

use super::{cluster_writes, management_with, plain, run_workers, with, with_dns_config};
use crate::operator::life::workload;
use crate::support::api_server::ApiServer;
use crate::support::crowd::run_pods;
use crate::support::fleet::{Fleet, release, with_agent, with_objects};
use crate::support::management::shared_workload;
use crate::support::relay::Relay;
use crate::support::site::{ADDON, Site};
use crate::support::wait::eventually;

const REFUSED: &str = "the relay refuses it";

#[test]
fn a_workload_pod_or_node_that_cannot_be_read_proves_nothing() {
    let (server, relay) = (ApiServer::start(), Relay::new());
    let mut fleet = Fleet::on(Site::start(), &server);
    fleet.kubeconfig = relay.before(&fleet.kubeconfig);
    let first = fleet.offer(release(34, "v1"));
    let [dev] = fleet.bring_up(["dev"], &first);
    let second = fleet.offer(with_dns_config(with_agent(release(34, "v2"))));
    let refuse = |path| {
        relay.refuse(Some(path));
        fleet.site.request_reconcile(ADDON, &dev.addon());
    };
    refuse("/nodes?");
    fleet.roll_out(&second, plain());
    fleet.kube(&dev).wait_for("Deployment", "agent");
    run_pods(&fleet.kube(&dev), "agent", 1);

    // In the order of a reconcile, so that none gets through between two refusals.
    for (path, condition, words) in [
        ("/nodes?", "Healthy", "Node list cannot be read"),
        (
            "kube-system/daemonsets?",
            "Healthy",
            "Workload list cannot be read",
        ),
        ("/deployments/agent", "Ready", "reading Deployment"),
        ("/pods?", "Healthy", "its pods cannot be read"),
    ] {
        refuse(path);
        (fleet.site).wait_false(ADDON, &dev.addon(), condition, &[words, REFUSED]);
        assert_eq!(fleet.update(&dev)["step"], "Addons", "{path}");
    }
    assert_eq!(cluster_writes(&fleet), 0);
    relay.refuse(None);
    fleet.site.request_reconcile(ADDON, &dev.addon());
    fleet.await_done(&second);
}

#[test]
fn machines_that_may_not_be_listed_have_not_arrived() {
    let (relay, kinds) = (Relay::new(), ["MachineDeployment", "MachineSet", "Machine"]);
    let mut site = Site::prepare(management_with(&kinds));
    site.route_through(&relay);
    site.operator.start();
    let mut fleet = Fleet::on(site, shared_workload());
    let [first, second] = ["v1", "v2"].map(|it| fleet.offer(release(34, it)));
    let [dev] = fleet.bring_up(["dev"], &first);
    run_workers(&fleet, &dev, "workers", &dev.version);

    for kind in kinds {
        relay.refuse(Some(&format!("/{}s?", kind.to_lowercase())));
        fleet.roll_out(&second, plain());
        fleet.site.request_reconcile(ADDON, &dev.addon());
        let words = [&format!("roles let it list {kind}s"), REFUSED];
        fleet.site.wait_not_ready(ADDON, &dev.addon(), &words);
        assert_eq!(fleet.update(&dev)["step"], "Finish");
    }
    relay.refuse(None);
    fleet.site.request_reconcile(ADDON, &dev.addon());
    fleet.await_done(&second);
}

#[test]
fn a_write_whose_answer_is_lost_needs_no_proof_if_it_has_changed_only_labels() {
    let relay = Arc::new(Relay::new());
    let mut fleet = Fleet::on(Site::start(), shared_workload());
    fleet.kubeconfig = relay.before(&fleet.kubeconfig);
    let app = workload("Deployment", "app", "app", "app:1");
    let labelled = app.replacen("\nspec:", "\n  labels: {version: v2}\nspec:", 1);
    let first = fleet.offer(with_objects(release(34, "v1"), &app));
    let second = fleet.offer(with_objects(release(34, "v2"), &labelled));
    let [dev] = fleet.bring_up(["dev"], &first);
    let kube = fleet.kube(&dev);
    run_pods(&kube, "app", 2);

    let trap = relay.clone();
    relay.overtake("/deployments/app", move || trap.stop_after(0, true));
    // With this, any wait for the pods would outlast the test.
    fleet.roll_out(&second, with(plain(), "stableFor", "1h"));
    eventually("the lost answer", || {
        relay.has_stopped().then_some(()).ok_or(String::new())
    });
    kube.wait_until("Deployment", "app", |it| {
        it["metadata"]["labels"]["version"] == "v2"
    });
    fleet.site.operator.kill();
    relay.go_on();
    fleet.site.operator.start();
    fleet.await_done(&second);
}
