//! What Cluster API's controllers and its providers report.

use serde_json::Value as Json;

use super::json::{items, text};

/// A condition that is false.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unmet<'a> {
    pub reason: &'a str,
    pub message: &'a str,
}

impl Unmet<'_> {
    /// The message, or the reason where there is none.
    pub fn cause(&self) -> &str {
        if self.message.is_empty() {
            self.reason
        } else {
            self.message
        }
    }
}

/// The condition of one of these types that is false, unless it speaks of an earlier spec.
pub fn unmet<'a>(object: &'a Json, types: &[&str]) -> Option<Unmet<'a>> {
    let (found, generation) = (condition(object, types)?, &object["metadata"]["generation"]);
    let observed = &found["observedGeneration"];
    (found["status"] == "False" && (observed.is_null() || observed == generation)).then(|| Unmet {
        reason: text(&found["reason"]).unwrap_or_default(),
        message: text(&found["message"]).unwrap_or_default(),
    })
}

pub(super) fn condition<'a>(object: &'a Json, types: &[&str]) -> Option<&'a Json> {
    let status = &object["status"];
    // v1beta1 has the newer conditions one level down.
    let lists = [&status["v1beta2"]["conditions"], &status["conditions"]];
    let mut conditions = lists.into_iter().flat_map(items);
    conditions.find(|it| types.iter().any(|type_| it["type"] == *type_))
}

/// Whether Cluster API is replacing some of the Cluster's machines.
pub fn is_rolling_out(cluster: &Json) -> bool {
    condition(cluster, &["RollingOut"]).is_some_and(|it| it["status"] == "True")
}

/// Whether Cluster API has reconciled an earlier topology of the Cluster, and not yet this one.
pub fn is_topology_unseen(cluster: &Json) -> bool {
    condition(cluster, &["TopologyReconciled"]).is_some_and(|it| trails(cluster, it))
}

pub(super) fn trails(object: &Json, report: &Json) -> bool {
    let observed = report["observedGeneration"].as_i64();
    observed.is_some() && observed < object["metadata"]["generation"].as_i64()
}

/// Why the Cluster's objects are not as its topology says. An upgrade under way is one cause.
pub fn topology(cluster: &Json) -> Option<Unmet<'_>> {
    unmet(cluster, &["TopologyReconciled"])
}

/// The same, if the cause is a fault.
pub fn topology_failure(cluster: &Json) -> Option<Unmet<'_>> {
    let faults = ["ReconcileFailed", "ClusterClassNotReconciled"];
    topology(cluster).filter(|it| faults.iter().any(|fault| it.reason.ends_with(fault)))
}

/// A Cluster's machines, of the control plane and the workers together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MachineCounts {
    pub desired: u64,
    pub present: u64,
    pub up_to_date: u64,
    pub available: u64,
}

/// None if the Cluster reports none, as before Cluster API v1.9.
pub fn machine_counts(cluster: &Json) -> Option<MachineCounts> {
    let status = cluster["status"]
        .get("v1beta2")
        .unwrap_or(&cluster["status"]);
    let count = |field: &str| {
        let each = ["controlPlane", "workers"].map(|it| status[it][field].as_u64());
        each.into_iter().flatten().reduce(u64::saturating_add)
    };
    Some(MachineCounts {
        desired: count("desiredReplicas")?,
        present: count("replicas").unwrap_or_default(),
        up_to_date: count("upToDateReplicas").unwrap_or_default(),
        available: count("availableReplicas").unwrap_or_default(),
    })
}

/// The versions that a control plane runs. If it reports none, the one that it was told to run.
pub fn control_plane_versions(control_plane: &Json) -> Vec<&str> {
    let status = &control_plane["status"];
    let each = items(&status["versions"]).iter().map(|it| &it["version"]);
    let mut versions: Vec<_> = each.chain([&status["version"]]).filter_map(text).collect();
    if versions.is_empty() {
        versions.extend(text(&control_plane["spec"]["version"]));
    }
    versions
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_condition_counts_if_it_is_false_for_the_present_spec() {
        let condition = |status, generation: Option<u8>, reason| json!([{"type": "TopologyReconciled", "status": status, "observedGeneration": generation, "reason": reason}]);
        let failed = condition("False", None, "TopologyReconcileFailed");
        for (status, expected) in [
            (
                json!({"conditions": condition("False", Some(2), "ReconcileFailed")}),
                true,
            ),
            (
                json!({"conditions": condition("False", Some(1), "ReconcileFailed")}),
                false,
            ),
            (
                json!({"conditions": condition("False", Some(2), "ClusterUpgrading")}),
                false,
            ),
            (json!({"conditions": failed}), true),
            (
                json!({"conditions": failed, "v1beta2": {"conditions": condition("True", Some(2), "")}}),
                false,
            ),
            (json!(null), false),
        ] {
            let cluster = json!({"metadata": {"generation": 2}, "status": status});
            assert_eq!(topology_failure(&cluster).is_some(), expected, "{status}");
        }
    }
}
