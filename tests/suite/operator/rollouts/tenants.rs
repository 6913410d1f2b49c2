//! What the preflight finds among a cluster's own objects and clients. Real drains are in `capi`.

use serde_json::json;

use super::{cluster_writes, plain};
use crate::support::api_server::ApiServer;
use crate::support::fleet::{Fleet, NAME, release};
use crate::support::site::Site;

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
