//! Looking at real pods.

use serde_json::Value;

use crate::support::kube::{Kube, items, text};
use crate::support::wait::eventually;

pub fn name(pod: &Value) -> &str {
    text(&pod["metadata"]["name"])
}

/// The image of its first container.
pub fn image(pod: &Value) -> &str {
    text(&pod["spec"]["containers"][0]["image"])
}

/// Whether the kubelet reports it as ready, and nobody has deleted it.
pub fn is_ready(pod: &Value) -> bool {
    let mut conditions = items(&pod["status"]["conditions"]).iter();
    pod["metadata"]["deletionTimestamp"].is_null()
        && conditions.any(|it| it["type"] == "Ready" && it["status"] == "True")
}

/// Why its first container has not started, such as `ImagePullBackOff`.
pub fn waiting_reason(pod: &Value) -> Option<&str> {
    pod["status"]["containerStatuses"][0]["state"]["waiting"]["reason"].as_str()
}

/// Waits until the client's namespace has just `count` pods, all ready and with this image.
#[track_caller]
pub fn wait_running(kube: &Kube, count: usize, wanted_image: &str) -> Vec<Value> {
    eventually(&format!("{count} pods of {wanted_image}"), || {
        let pods = kube.list("Pod");
        let runs = |pod| is_ready(pod) && image(pod) == wanted_image;
        if pods.len() == count && pods.iter().all(runs) {
            return Ok(pods);
        }
        Err(table(&pods))
    })
}

/// Waits until a pod in the client's namespace has failed to pull its image.
#[track_caller]
pub fn wait_pull_failure(kube: &Kube) -> Value {
    eventually("a pod that cannot pull its image", || {
        let pods = kube.list("Pod");
        let has_failed = |pod: &&Value| {
            matches!(
                waiting_reason(pod),
                Some("ErrImagePull" | "ImagePullBackOff")
            )
        };
        (pods.iter().find(has_failed).cloned()).ok_or_else(|| table(&pods))
    })
}

/// A line for each pod, much as `kubectl get pods` prints.
pub fn table(pods: &[Value]) -> String {
    let line = |pod: &Value| {
        let state = if pod["metadata"]["deletionTimestamp"].is_string() {
            "Terminating"
        } else if is_ready(pod) {
            "Ready"
        } else {
            waiting_reason(pod).unwrap_or_else(|| text(&pod["status"]["phase"]))
        };
        let namespace = text(&pod["metadata"]["namespace"]);
        format!("{namespace}/{} {} {state}", name(pod), image(pod))
    };
    pods.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The last warnings among the events of the client's namespace.
pub fn warnings(kube: &Kube) -> String {
    let mut events = kube.list("Event");
    events.retain(|event| event["type"] == "Warning");
    events.sort_by_key(|event| event["metadata"]["creationTimestamp"].to_string());
    let line = |event: &Value| {
        let (object, reason) = (&event["involvedObject"]["name"], &event["reason"]);
        format!("{object} {reason} {}", event["message"])
    };
    let last = &events[events.len().saturating_sub(20)..];
    last.iter().map(line).collect::<Vec<_>>().join("\n")
}
