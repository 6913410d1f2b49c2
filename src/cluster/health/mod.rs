//! Decides whether an object is healthy, by the rules of kstatus. `stuck_pods` finds broken pods
//! that no controller replaces.

pub mod stuck_pods;

use serde_json::Value as Json;

use super::object::ObjectId;

/// The built-in APIs whose other kinds have no status worth reading.
const INERT_GROUPS: [&str; 14] = [
    "",
    "admissionregistration.k8s.io",
    "apps",
    "autoscaling",
    "batch",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "flowcontrol.apiserver.k8s.io",
    "networking.k8s.io",
    "node.k8s.io",
    "policy",
    "rbac.authorization.k8s.io",
    "scheduling.k8s.io",
    "storage.k8s.io",
];

/// Says what is wrong with an object.
type Rule = fn(&Json) -> Option<String>;

fn rule_for(id: &ObjectId) -> Option<Rule> {
    Some(match (id.group.as_str(), id.kind.as_str()) {
        ("apps", "Deployment") => deployment,
        ("apps", "DaemonSet") => daemon_set,
        ("apps", "StatefulSet") => stateful_set,
        ("apps", "ReplicaSet") => replica_set,
        ("batch", "Job") => job,
        ("", "Pod") => pod,
        ("", "PersistentVolumeClaim") => claim,
        ("apiextensions.k8s.io", _) => {
            |crd| unless(crd, "NamesAccepted").or_else(|| required(crd, "Established"))
        }
        ("apiregistration.k8s.io", _) => |service| required(service, "Available"),
        (group, _) if INERT_GROUPS.contains(&group) => return None,
        _ => |object| unless(object, "Ready"),
    })
}

impl ObjectId {
    /// Whether objects of this kind can be unhealthy.
    pub fn has_health(&self) -> bool {
        rule_for(self).is_some()
    }
}

/// Why the object is unhealthy, worded to follow its name.
pub(super) fn unhealthy_reason(id: &ObjectId, object: &Json) -> Option<String> {
    let rule = rule_for(id)?;
    if !object["metadata"]["deletionTimestamp"].is_null() {
        return Some("is being deleted".into());
    }
    let observed = &object["status"]["observedGeneration"];
    if observed.is_number() && *observed != object["metadata"]["generation"] {
        return Some(UNSEEN.into());
    }
    (when(object, "Stalled").or_else(|| when(object, "Reconciling"))).or_else(|| rule(object))
}

const UNSEEN: &str = "has not been seen by its controller since it changed";

/// How a Job or a Pod has ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Completion {
    /// It has not ended yet.
    Pending,
    /// It has succeeded.
    Succeeded,
    /// It has failed, for this reason.
    Failed(String),
}

/// How the Job or Pod has ended.
pub fn completion(object: &Json) -> Completion {
    let phase = &object["status"]["phase"];
    if when(object, "Complete").is_some() || phase == "Succeeded" {
        Completion::Succeeded
    } else if let Some(failed) = find(object, "Failed").filter(|it| it["status"] == "True") {
        Completion::Failed(format!("has failed{}", cause(failed)))
    } else if phase == "Failed" {
        Completion::Failed(format!("has failed{}", cause(&object["status"])))
    } else {
        Completion::Pending
    }
}

fn deployment(object: &Json) -> Option<String> {
    let wanted = replicas(object);
    let progress = find(object, "Progressing");
    if let Some(stuck) = progress.filter(|it| it["reason"] == "ProgressDeadlineExceeded") {
        return Some(format!("makes no progress{}", cause(stuck)));
    }
    let counts = [
        ("updatedReplicas", "updated"),
        ("availableReplicas", "available"),
        ("readyReplicas", "ready"),
    ];
    when(object, "ReplicaFailure")
        .or_else(|| short_of(object, wanted, &counts))
        .or_else(|| surplus(object, wanted))
        .or_else(|| unless(object, "Available"))
}

fn daemon_set(object: &Json) -> Option<String> {
    // Until the controller has seen the DaemonSet, its status says that no pod is wanted.
    if object["status"]["observedGeneration"].is_null() {
        return Some(UNSEEN.into());
    }
    let counts = [
        ("currentNumberScheduled", "scheduled"),
        ("updatedNumberScheduled", "updated"),
        ("numberAvailable", "available"),
        ("numberReady", "ready"),
    ];
    short_of(object, count(object, "desiredNumberScheduled"), &counts)
}

fn stateful_set(object: &Json) -> Option<String> {
    let (strategy, status) = (&object["spec"]["updateStrategy"], &object["status"]);
    if strategy["type"] == "OnDelete" {
        return None;
    }
    let wanted = replicas(object);
    let held_back = strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
    let is_rolling = status["currentRevision"] != status["updateRevision"];
    let to_update = if is_rolling {
        wanted.saturating_sub(held_back)
    } else {
        0
    };
    short_of(object, wanted, &[("readyReplicas", "ready")])
        .or_else(|| surplus(object, wanted))
        .or_else(|| short_of(object, to_update, &[("updatedReplicas", "updated")]))
}

fn replica_set(object: &Json) -> Option<String> {
    let counts = [
        ("availableReplicas", "available"),
        ("readyReplicas", "ready"),
    ];
    when(object, "ReplicaFailure")
        .or_else(|| short_of(object, replicas(object), &counts))
        .or_else(|| surplus(object, replicas(object)))
}

fn job(object: &Json) -> Option<String> {
    let is_waiting = object["status"]["startTime"].is_null() && object["spec"]["suspend"] != true;
    match completion(object) {
        Completion::Failed(why) => Some(why),
        Completion::Pending if is_waiting => Some("has not started".into()),
        Completion::Pending | Completion::Succeeded => None,
    }
}

fn pod(object: &Json) -> Option<String> {
    match completion(object) {
        Completion::Failed(why) => Some(why),
        Completion::Succeeded => None,
        Completion::Pending => unless(object, "PodScheduled").or_else(|| required(object, "Ready")),
    }
}

fn claim(object: &Json) -> Option<String> {
    (object["status"]["phase"] != "Bound").then(|| "is not bound".into())
}

fn replicas(object: &Json) -> i64 {
    object["spec"]["replicas"].as_i64().unwrap_or(1)
}

fn count(object: &Json, field: &str) -> i64 {
    object["status"][field].as_i64().unwrap_or(0)
}

/// The first of the status's counts that is below `wanted`.
fn short_of(object: &Json, wanted: i64, counts: &[(&str, &str)]) -> Option<String> {
    counts.iter().find_map(|(field, state)| {
        let found = count(object, field);
        (found < wanted).then(|| format!("has {found} of {wanted} pods {state}"))
    })
}

fn surplus(object: &Json, wanted: i64) -> Option<String> {
    let extra = count(object, "replicas").saturating_sub(wanted);
    (extra > 0).then(|| format!("has {extra} more pods than it should"))
}

fn find<'a>(object: &'a Json, type_: &str) -> Option<&'a Json> {
    let conditions = object["status"]["conditions"].as_array()?;
    conditions
        .iter()
        .find(|condition| condition["type"] == type_)
}

/// Returns a message if the condition is true.
fn when(object: &Json, type_: &str) -> Option<String> {
    let condition = find(object, type_).filter(|it| it["status"] == "True")?;
    Some(format!("reports {type_}{}", cause(condition)))
}

/// Returns a message if the condition is present and not true.
fn unless(object: &Json, type_: &str) -> Option<String> {
    let condition = find(object, type_).filter(|it| it["status"] != "True")?;
    Some(format!("is not {type_}{}", cause(condition)))
}

/// Returns a message if the condition is absent or not true.
fn required(object: &Json, type_: &str) -> Option<String> {
    match find(object, type_) {
        Some(_) => unless(object, type_),
        None => Some(format!("is not {type_} yet")),
    }
}

fn cause(condition: &Json) -> String {
    let parts = ["reason", "message"].map(|field| condition[field].as_str().unwrap_or_default());
    let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    if parts.is_empty() {
        String::new()
    } else {
        format!(" ({})", parts.join(": "))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_kind_says_why_it_does_not_run() {
        let condition = |type_: &str, status: &str, reason: &str| json!({"conditions": [{"type": type_, "status": status, "reason": reason}]});
        let rolled = json!({"replicas": 2, "updatedReplicas": 2, "availableReplicas": 2, "readyReplicas": 2});
        let with = |field: &str, value: i64| {
            let mut status = rolled.clone();
            status[field] = value.into();
            status
        };
        let agents = |ready: i64| {
            json!({"observedGeneration": 3, "desiredNumberScheduled": 2, "currentNumberScheduled": 2,
                   "updatedNumberScheduled": 2, "numberAvailable": ready, "numberReady": ready})
        };
        for (kind, status, expected) in [
            ("apps/Deployment", rolled.clone(), ""),
            ("apps/Deployment", json!({}), "has 0 of 2 pods updated"),
            (
                "apps/Deployment",
                with("readyReplicas", 1),
                "has 1 of 2 pods ready",
            ),
            (
                "apps/Deployment",
                with("replicas", 3),
                "has 1 more pods than it should",
            ),
            ("apps/Deployment", with("observedGeneration", 2), UNSEEN),
            (
                "apps/Deployment",
                condition("Progressing", "False", "ProgressDeadlineExceeded"),
                "makes no progress (ProgressDeadlineExceeded)",
            ),
            (
                "apps/DaemonSet",
                json!({"desiredNumberScheduled": 0}),
                UNSEEN,
            ),
            ("apps/DaemonSet", agents(1), "has 1 of 2 pods available"),
            ("apps/DaemonSet", agents(2), ""),
            ("apps/StatefulSet", rolled.clone(), ""),
            (
                "apps/StatefulSet",
                json!({"readyReplicas": 2, "updatedReplicas": 1, "updateRevision": "b"}),
                "has 1 of 2 pods updated",
            ),
            (
                "apps/ReplicaSet",
                condition("ReplicaFailure", "True", "Quota"),
                "reports ReplicaFailure (Quota)",
            ),
            ("batch/Job", json!({}), "has not started"),
            ("batch/Job", json!({"startTime": "then"}), ""),
            ("batch/Job", condition("Complete", "True", ""), ""),
            (
                "batch/Job",
                condition("Failed", "True", "BackoffLimitExceeded"),
                "has failed (BackoffLimitExceeded)",
            ),
            ("/Pod", json!({"phase": "Succeeded"}), ""),
            (
                "/Pod",
                condition("PodScheduled", "False", "Unschedulable"),
                "is not PodScheduled (Unschedulable)",
            ),
            (
                "/PersistentVolumeClaim",
                json!({"phase": "Pending"}),
                "is not bound",
            ),
            (
                "apiextensions.k8s.io/CustomResourceDefinition",
                json!({}),
                "is not Established yet",
            ),
            (
                "apiregistration.k8s.io/APIService",
                condition("Available", "False", "MissingEndpoints"),
                "is not Available (MissingEndpoints)",
            ),
            ("example.org/Issuer", json!("no map"), ""),
            (
                "example.org/Issuer",
                condition("Ready", "Unknown", "Starting"),
                "is not Ready (Starting)",
            ),
            (
                "example.org/Issuer",
                condition("Stalled", "True", "Bad"),
                "reports Stalled (Bad)",
            ),
            ("/ConfigMap", condition("Ready", "False", "Odd"), ""),
        ] {
            let (group, name) = kind.split_once('/').unwrap();
            let id = ObjectId {
                group: group.into(),
                kind: name.into(),
                ..ObjectId::default()
            };
            let object =
                json!({"metadata": {"generation": 3}, "spec": {"replicas": 2}, "status": status});
            assert_eq!(
                unhealthy_reason(&id, &object).unwrap_or_default(),
                expected,
                "{kind} {status}"
            );
        }
    }
}
