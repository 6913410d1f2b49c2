//! The health of one object, by its own status.
//!
//! The states are those that kstatus and Argo CD know. Unlike them, these rules take no silence for
//! success: a Job has to finish, and an `OnDelete` workload needs ready pods.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::Verdict::{Degraded, Failed, Progressing};
use super::conditions::{self, cause, find, is_stale, is_true, required, unless, when};
use super::pods::Pod;
use super::{Ailment, Completion, Verdict, completion};
use crate::cluster::ObjectId;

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

/// The conditions by which a custom resource is judged.
const USUAL_CONDITIONS: [&str; 5] = ["Stalled", "Degraded", "Reconciling", "Ready", "Available"];

/// A Job whose pods have failed this often is degraded, whatever its `backoffLimit`.
const JOB_FAILURES: i64 = 3;

const UNSEEN: &str = "has not been seen by its controller since it changed";

type Rule = fn(&Json) -> Option<Ailment>;

fn built_in_rule(id: &ObjectId) -> Option<Rule> {
    Some(match (id.group.as_str(), id.kind.as_str()) {
        ("apps", "Deployment") => deployment,
        ("apps", "DaemonSet") => daemon_set,
        ("apps", "StatefulSet") => stateful_set,
        ("apps", "ReplicaSet") => replica_set,
        ("batch", "Job") => job,
        ("", "Pod") => pod,
        ("", "PersistentVolumeClaim") => claim,
        ("apiextensions.k8s.io", _) => crd,
        ("apiregistration.k8s.io", _) => |it| judge(Progressing, required(it, "Available")),
        _ => return None,
    })
}

impl ObjectId {
    /// Whether objects of this kind can be unhealthy.
    pub fn has_health(&self) -> bool {
        built_in_rule(self).is_some() || self.is_custom_resource()
    }

    /// Whether its kind is none that Kubernetes itself is known to serve.
    pub fn is_custom_resource(&self) -> bool {
        !INERT_GROUPS.contains(&&*self.group) && built_in_rule(self).is_none()
    }
}

/// What keeps the object from being healthy, if anything does.
pub fn ailment(id: &ObjectId, object: &Json) -> Option<Ailment> {
    let ailment = if !id.has_health() {
        return None;
    } else if !object["metadata"]["deletionTimestamp"].is_null() {
        Progressing.because("is being deleted")
    } else if is_stale(object, &object["status"]) {
        Progressing.because(UNSEEN)
    } else {
        built_in_rule(id).unwrap_or(custom_resource)(object)?
    };
    let mut counts = ["replicas", "currentNumberScheduled", "active"].into_iter();
    Some(Ailment {
        has_pods: id.pod_template().is_some() && counts.any(|it| count(object, it) > 0),
        ..ailment
    })
}

fn judge(verdict: Verdict, why: Option<String>) -> Option<Ailment> {
    why.map(|it| verdict.because(it))
}

fn custom_resource(object: &Json) -> Option<Ailment> {
    let usual = conditions::all(object);
    let mut usual = usual
        .filter(|it| USUAL_CONDITIONS.iter().any(|type_| it["type"] == *type_))
        .peekable();
    if usual.peek().is_some() && usual.all(|it| is_stale(object, it)) {
        return Some(Progressing.because(UNSEEN));
    }
    // Many operators call themselves degraded while they roll their pods.
    let degraded = is_true(object, "Progressing").map_or(Degraded, |_| Progressing);
    let unready = || {
        (when(object, "Reconciling"))
            .or_else(|| unless(object, "Ready"))
            .or_else(|| unless(object, "Available"))
    };
    judge(Failed, when(object, "Stalled"))
        .or_else(|| judge(degraded, when(object, "Degraded")))
        .or_else(|| judge(Progressing, unready()))
}

fn deployment(object: &Json) -> Option<Ailment> {
    let wanted = replicas(object);
    let progress = find(object, "Progressing");
    // The controller keeps trying after its deadline, and says so until a pod gets ready.
    let stuck = (progress.filter(|it| it["reason"] == "ProgressDeadlineExceeded"))
        .map(|it| format!("makes no progress{}", cause(it)));
    let counts = [
        ("updatedReplicas", "updated"),
        ("availableReplicas", "available"),
        ("readyReplicas", "ready"),
    ];
    let behind = short_of(object, wanted, &counts)
        .or_else(|| surplus(object, wanted))
        .or_else(|| unless(object, "Available"))
        .map(|why| match object["spec"]["paused"].as_bool() {
            Some(true) => format!("is paused, and {why}"),
            _ => why,
        });
    judge(Degraded, stuck.or_else(|| when(object, "ReplicaFailure")))
        .or_else(|| judge(Progressing, behind))
}

fn daemon_set(object: &Json) -> Option<Ailment> {
    // Until the controller has seen the DaemonSet, its status says that no pod is wanted.
    if object["status"]["observedGeneration"].is_null() {
        return Some(Progressing.because(UNSEEN));
    }
    let wanted = count(object, "desiredNumberScheduled");
    let to_update = if is_on_delete(object) { 0 } else { wanted };
    let running = [("numberAvailable", "available"), ("numberReady", "ready")];
    let behind = short_of(object, wanted, &[("currentNumberScheduled", "scheduled")])
        .or_else(|| short_of(object, to_update, &[("updatedNumberScheduled", "updated")]))
        .or_else(|| short_of(object, wanted, &running));
    judge(Progressing, behind)
}

fn stateful_set(object: &Json) -> Option<Ailment> {
    let (strategy, status) = (&object["spec"]["updateStrategy"], &object["status"]);
    let wanted = replicas(object);
    let held_back = strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
    let is_rolling = status["currentRevision"] != status["updateRevision"];
    let to_update = if is_rolling && !is_on_delete(object) {
        wanted.saturating_sub(held_back)
    } else {
        0
    };
    let behind = short_of(object, wanted, &[("readyReplicas", "ready")])
        .or_else(|| surplus(object, wanted))
        .or_else(|| short_of(object, to_update, &[("updatedReplicas", "updated")]));
    judge(Progressing, behind)
}

fn replica_set(object: &Json) -> Option<Ailment> {
    let wanted = replicas(object);
    let counts = [
        ("availableReplicas", "available"),
        ("readyReplicas", "ready"),
    ];
    let behind = short_of(object, wanted, &counts).or_else(|| surplus(object, wanted));
    judge(Degraded, when(object, "ReplicaFailure")).or_else(|| judge(Progressing, behind))
}

fn job(object: &Json) -> Option<Ailment> {
    let failures = count(object, "failed");
    Some(match completion(object) {
        Completion::Succeeded => return None,
        Completion::Failed(why) => Failed.because(why),
        Completion::Pending if object["spec"]["suspend"] == true => return None,
        Completion::Pending if failures >= JOB_FAILURES && count(object, "succeeded") == 0 => {
            Degraded.because(format!("has failed {failures} times, and never succeeded"))
        }
        Completion::Pending if object["status"]["startTime"].is_null() => {
            Progressing.because("has not started")
        }
        Completion::Pending => Progressing.because("has not succeeded yet"),
    })
}

fn pod(object: &Json) -> Option<Ailment> {
    match completion(object) {
        Completion::Succeeded => None,
        Completion::Failed(why) => Some(Failed.because(why)),
        Completion::Pending => Pod::deserialize(object).unwrap_or_default().ailment(),
    }
}

fn claim(object: &Json) -> Option<Ailment> {
    match object["status"]["phase"].as_str() {
        Some("Bound") => None,
        Some("Lost") => Some(Failed.because("has lost its volume")),
        _ => Some(Progressing.because("is not bound")),
    }
}

fn crd(object: &Json) -> Option<Ailment> {
    judge(Degraded, unless(object, "NamesAccepted"))
        .or_else(|| judge(Progressing, required(object, "Established")))
}

/// How many of a workload's pods are ready, and how many more it wants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Readiness {
    ready: i64,
    missing: i64,
}

impl Readiness {
    /// Reads it from the status of a live workload.
    pub fn of(id: &ObjectId, workload: &Json) -> Self {
        let (wanted, ready) = match id.kind.as_str() {
            "DaemonSet" => (count(workload, "desiredNumberScheduled"), "numberReady"),
            _ => (replicas(workload), "readyReplicas"),
        };
        let ready = count(workload, ready);
        let missing = wanted.saturating_sub(ready).max(0);
        Self { ready, missing }
    }

    /// Scaling or a change of Nodes moves only one of the two counts, so both have to be worse, unless no pod is left.
    pub fn is_worse_than(self, before: Self) -> bool {
        let may_miss = if self.ready == 0 { 0 } else { before.missing };
        self.ready < before.ready && self.missing > may_miss
    }
}

/// Whether the controller leaves the pods of an earlier template in place.
pub fn is_on_delete(workload: &Json) -> bool {
    workload["spec"]["updateStrategy"]["type"] == "OnDelete"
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
