//! Deleting a Cluster whose Machines Cluster API really removes.

use serde_json::{Value, json};

use crate::operator::wait_event;
use crate::support::cloud::{create_load_balancer, is_deleting, release_load_balancer};
use crate::support::installation::shell;
use crate::support::kube::Kube;
use crate::support::machines::release;
use crate::support::machines::site::{MachineSite, ROLL_TIME};
use crate::support::machines::workload::Workload;
use crate::support::site::ADDON;
use crate::support::wait::eventually_after;

/// Deletes a Cluster that asks for the cleanup of its load balancer `shop/front`.
fn delete_with_load_balancer(site: &MachineSite, workload: &Workload, cascade: &str) -> Kube {
    let shop = workload.server.kube("").create_namespace("shop");
    create_load_balancer(&shop, "front");
    let cleanup = json!({"spec": {"cleanupOnDelete": {"loadBalancers": true}}});
    site.kube.patch(ADDON, &workload.addon(), &cleanup);
    site.wait_ready(ADDON, &workload.addon());
    let (namespace, name) = (site.name(), &workload.name);
    let delete =
        format!("kubectl delete cluster {name} -n {namespace} --cascade={cascade} --wait=false");
    shell(&site.management.server, &delete);
    shop.wait_until("Service", "front", is_deleting);
    shop
}

#[track_caller]
pub(super) fn wait_gone(site: &MachineSite, workload: &Workload) {
    eventually_after(ROLL_TIME, "the Cluster to go", || {
        let cluster = site.kube.find("Cluster", &workload.name);
        cluster.map_or(Ok(()), |it| Err(format!("{:#}", it["status"])))
    });
    site.kube.wait_gone(ADDON, &workload.addon());
}

#[test]
#[ignore = "needs CAPI_DIR: make test-capi"]
fn with_the_hook_a_load_balancer_goes_before_any_machine() {
    let stack = release("v1.33.1", "v1");
    let site = MachineSite::with_hooks(&[&stack]);
    let [prod] = site.bring_up(["prod"], &stack);
    let shop = delete_with_load_balancer(&site, &prod, "background");

    let is_held = |it: &Value| {
        it["status"]["conditions"]
            .to_string()
            .contains("shop/front")
    };
    site.kube.wait_until("Cluster", "prod", is_held);
    let asked = site.kube.get("Cluster", "prod");
    assert!(asked["metadata"]["annotations"]["runtime.cluster.x-k8s.io/ok-to-delete"].is_null());
    let machines = prod.machines();
    assert!(machines.len() == 2 && !machines.iter().any(is_deleting));

    release_load_balancer(&shop, "front");
    wait_gone(&site, &prod);
    wait_event(
        &site,
        "Cluster",
        "prod",
        "Normal",
        &["cleanup has finished"],
    );
}

#[test]
#[ignore = "needs CAPI_DIR: make test-capi"]
fn without_the_hook_the_machines_do_not_wait_and_an_event_names_the_load_balancer() {
    let stack = release("v1.33.1", "v1");
    let site = MachineSite::offering(&[&stack]);
    let [prod] = site.bring_up(["prod"], &stack);
    let shop = delete_with_load_balancer(&site, &prod, "background");

    wait_gone(&site, &prod);
    assert!(shop.find("Service", "front").is_some());
    let words = ["may stay behind", "shop/front"];
    wait_event(&site, "Cluster", "prod", "Warning", &words);
}

#[test]
#[ignore = "needs CAPI_DIR: make test-capi"]
fn a_foreground_deletion_takes_the_machines_in_spite_of_the_hook() {
    let stack = release("v1.33.1", "v1");
    let site = MachineSite::with_hooks(&[&stack]);
    let [prod] = site.bring_up(["prod"], &stack);
    let shop = delete_with_load_balancer(&site, &prod, "foreground");

    eventually_after(ROLL_TIME, "the Machines to be deleted", || {
        let are_deleted = prod.machines().iter().all(is_deleting);
        (are_deleted.then_some(())).ok_or_else(|| format!("{:#}", prod.cluster()["status"]))
    });
    release_load_balancer(&shop, "front");
    // The Cluster stays: the provider cannot delete machines whose DevCluster has gone first.
    site.kube.wait_gone(ADDON, &prod.addon());
}
