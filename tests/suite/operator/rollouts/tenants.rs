//! What the preflight finds among a cluster's own objects and clients. Real drains are in `capi`.

use serde_json::json;

use super::{cluster_writes, management_with, plain, run_workers, two_waves};
use crate::support::api_server::ApiServer;
use crate::support::fleet::{Fleet, NAME, release, with_objects};
use crate::support::kube::Kube;
use crate::support::management::shared_workload;
use crate::support::site::{ROLLOUT, Site};

/// Of these, only `closed` would hold a drain.
fn add_budgets(tenant: &Kube) {
    tenant.apply(
        &json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}),
    );
    for (name, drain) in [("closed", ""), ("exempt", "skip"), ("idle", "")] {
        let labels = json!({"app": name, "cluster.x-k8s.io/drain": drain});
        let spec = json!({"maxUnavailable": 0, "selector": {"matchLabels": labels}});
        tenant.apply(&json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name}, "spec": spec}));
        if name != "idle" {
            let spec = json!({"containers": [{"name": "main", "image": "a"}]});
            tenant.apply(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels}, "spec": spec}));
            tenant.patch_status("Pod", name, &json!({"phase": "Running"}));
        }
    }
}

#[test]
fn a_closed_budget_or_a_removed_api_skips_a_cluster_whose_machines_would_be_replaced() {
    // Kubernetes 1.37 removes this API.
    let workload = ApiServer::with_flags(&["--runtime-config=networking.k8s.io/v1beta1=true"]);
    let (mut fleet, tenant) = (
        Fleet::on(Site::start(), &workload),
        workload.kube("default"),
    );
    let first = fleet.offer(release(35, "v1"));
    let [dev] = fleet.bring_up(["dev"], &first);
    tenant
        .get_path("/apis/networking.k8s.io/v1beta1/ipaddresses")
        .unwrap();
    add_budgets(&tenant);

    // This class makes the same machines.
    let same_machines = fleet.offer(release(35, "v2"));
    fleet.roll_out(&same_machines, plain());
    fleet.await_done(&same_machines);

    let [next, last] = [36, 37].map(|minor| fleet.offer(release(minor, "v1")));
    fleet.roll_out(&last, super::with(plain(), "suspend", true));
    let budget = "PodDisruptionBudget default/closed allows no disruption; mend that";
    let (status, printed) = fleet.command(&format!("plan {NAME}"));
    assert!(
        status == 0 && printed.contains(&format!("skipped as UpgradeBlocked: {budget}")),
        "{printed}"
    );
    fleet.roll_out(&last, plain());
    let blocked = fleet.await_blocker(&dev, "UpgradeBlocked");
    assert!(
        blocked["status"]["blockers"].to_string().contains(budget),
        "{blocked}"
    );
    assert_eq!(cluster_writes(&fleet), 1);

    tenant.delete("PodDisruptionBudget", "closed");
    let api = "ipaddresses of networking.k8s.io/v1beta1, which Kubernetes 1.37 removes";
    (fleet.site.kube).wait_until("ClusterStackRollout", NAME, |it| {
        it["status"]["blockers"].to_string().contains(api)
    });
    assert_eq!(fleet.class_of(&dev), next.class_name());
    fleet.set(&dev, &json!({"skipChecks": ["RemovedApis"]}));
    fleet.await_done(&last);
}

#[test]
fn neither_holds_the_release_that_mends_what_an_earlier_one_has_done() {
    let workload = ApiServer::with_flags(&["--runtime-config=networking.k8s.io/v1beta1=true"]);
    let mut fleet = Fleet::on(Site::start(), &workload);
    let removed = "{apiVersion: networking.k8s.io/v1beta1, kind: ServiceCIDR, metadata: {name: more}, spec: {cidrs: [10.9.0.0/24]}}";
    let [first, bad] = ["v1", "v2"].map(|it| fleet.offer(with_objects(release(36, it), removed)));
    let [dev] = fleet.bring_up(["dev"], &first);
    let never = json!({"objects": [], "conditions": "false"});
    let soaking = |checks| two_waves(json!({"soak": "1h", "checks": checks}), json!({}));
    fleet.roll_out(&bad, soaking(json!([])));
    fleet.await_step(&dev, "Soak");
    fleet.roll_out(&bad, soaking(json!([never])));
    (fleet.site).wait_not_ready(ROLLOUT, NAME, &["step Soak failed"]);
    add_budgets(&workload.kube("default"));

    let cure = fleet.offer(with_objects(release(36, "v3"), removed).replace(
        "metadata.yaml",
        "v1.36.1",
        "v1.36.2",
    ));
    fleet.roll_out(&cure, plain());
    fleet.await_applied(&dev, "36-v3 v1.36.2 1500");
    fleet.await_done(&cure);

    fleet.set(&dev, &json!({"skipChecks": ["DisruptionBudgets"]}));
    let next = fleet.offer(release(37, "v1"));
    fleet.roll_out(&next, super::with(plain(), "suspend", true));
    fleet.await_reason("RolloutSuspended");
    let plan = || fleet.command(&format!("plan {NAME}")).1;
    assert!(
        plan().contains("the addons have used servicecidrs of"),
        "{}",
        plan()
    );
    assert!(!plan().contains("UpgradeBlocked"), "{}", plan());
    workload
        .kube("")
        .get_path("/apis/networking.k8s.io/v1beta1/ipaddresses")
        .unwrap();
    assert!(
        plan().contains("UpgradeBlocked: a client uses ipaddresses"),
        "{}",
        plan()
    );
}

#[test]
fn deferred_workers_that_are_behind_already_hold_any_update() {
    let site = Site::start_on(management_with(&["MachineDeployment"]));
    let mut fleet = Fleet::on(site, shared_workload());
    let [first, second] = ["v1", "v2"].map(|it| fleet.offer(release(34, it)));
    let [dev] = fleet.bring_up(["dev"], &first);
    let deferral = json!({"annotations": {"topology.cluster.x-k8s.io/defer-upgrade": ""}});
    let workers =
        json!({"machineDeployments": [{"class": "worker", "name": "slow", "metadata": deferral}]});
    (fleet.site.kube).patch(
        "Cluster",
        &dev.name,
        &json!({"spec": {"topology": {"workers": workers}}}),
    );
    run_workers(&fleet, &dev, "slow", "v1.33.1");
    fleet.roll_out(&second, plain());
    let held = fleet.await_blocker(&dev, "ClusterHeld");
    assert!(
        held["status"]["blockers"]
            .to_string()
            .contains("slow is at v1.33.1"),
        "{held}"
    );
    assert_eq!(fleet.class_of(&dev), first.class_name());
    run_workers(&fleet, &dev, "slow", "v1.34.1");
    fleet.await_done(&second);
}
