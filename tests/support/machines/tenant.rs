//! A tenant's pod on a worker, with a real disruption controller to judge its budget.

use serde_json::json;

use super::workload::Workload;
use crate::support::controllers::Controllers;
use crate::support::kube::Kube;

/// The pod and its budget, as `namespace/name`.
pub const POD: &str = "shop/database-0";
pub const BUDGET: &str = "shop/keep-database";

pub struct Tenant {
    kube: Kube,
    _controllers: Controllers,
}

impl Tenant {
    /// Puts a ready pod on the cluster's worker.
    #[track_caller]
    pub fn on(workload: &Workload) -> Self {
        let controllers = Controllers::start(&workload.server, "disruption,serviceaccount");
        let kube = workload.server.kube("").create_namespace("shop");
        kube.wait_for("ServiceAccount", "default");
        kube.apply(&json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "database-0", "labels": {"app": "database"}},
            "spec": {
                "nodeName": workload.worker_node(),
                // No kubelet would confirm that it has stopped.
                "terminationGracePeriodSeconds": 0,
                "containers": [{"name": "main", "image": "example.org/database:1"}],
            },
        }));
        let ready =
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        kube.patch_status("Pod", "database-0", &ready);
        Self {
            kube,
            _controllers: controllers,
        }
    }

    /// Creates a budget that needs the pod, and waits until its status allows no disruption.
    #[track_caller]
    pub fn create_budget(&self) {
        self.kube.apply(&json!({
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"name": "keep-database"},
            "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "database"}}},
        }));
        (self.kube).wait_until("PodDisruptionBudget", "keep-database", |it| {
            it["status"]["currentHealthy"] == 1 && it["status"]["disruptionsAllowed"] == 0
        });
    }

    pub fn delete_budget(&self) {
        self.kube.delete("PodDisruptionBudget", "keep-database");
    }

    pub fn has_pod(&self) -> bool {
        self.kube.find("Pod", "database-0").is_some()
    }
}
