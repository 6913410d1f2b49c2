//! The ends of Jobs and Pods, which nothing here runs.

use serde_json::json;

use super::kube::{Kube, text};

/// Writes the status that the Job controller would.
pub fn end_job(kube: &Kube, name: &str, succeeds: bool) {
    let now = jiff::Timestamp::now().strftime("%FT%TZ").to_string();
    let (types, reason) = if succeeds {
        (["SuccessCriteriaMet", "Complete"], "CompletionsReached")
    } else {
        (["FailureTarget", "Failed"], "BackoffLimitExceeded")
    };
    let conditions = types.map(|type_| json!({"type": type_, "status": "True", "reason": reason}));
    let status = json!({"startTime": now, "completionTime": succeeds.then_some(&now), "conditions": conditions});
    kube.wait_for("Job", name);
    kube.patch_status("Job", name, &status);
}

/// Writes the status that the kubelet would.
pub fn end_pod(kube: &Kube, name: &str, succeeds: bool) {
    let phase = if succeeds { "Succeeded" } else { "Failed" };
    kube.wait_for("Pod", name);
    kube.patch_status("Pod", name, &json!({"phase": phase}));
}

/// Lets every Helm hook succeed that runs in the client's namespace.
pub fn end_hooks(kube: &Kube) {
    for kind in ["Job", "Pod"] {
        for object in kube.list(kind) {
            let (metadata, status) = (&object["metadata"], &object["status"]);
            let has_ended = status["completionTime"].is_string() || status["phase"] == "Succeeded";
            if has_ended || metadata["annotations"]["helm.sh/hook"].is_null() {
                continue;
            }
            let end = if kind == "Job" { end_job } else { end_pod };
            let kube = kube.in_namespace(text(&metadata["namespace"]));
            end(&kube, text(&metadata["name"]), true);
        }
    }
}
