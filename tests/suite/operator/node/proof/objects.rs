//! The objects of the releases, as JSON, which a chart's template may be.

use serde_json::{Value, json};

use crate::support::node::BUSYBOX;

/// A script that goes on until its pod is deleted.
pub const RUN: &str = "trap exit TERM; sleep inf & wait";

/// Merges YAML entries into an object.
pub fn with(mut object: Value, at: &str, entries: &str) -> Value {
    let entries = serde_yaml::from_str(&format!("{{{entries}}}")).unwrap();
    json_patch::merge(object.pointer_mut(at).unwrap(), &entries);
    object
}

pub const SPEC: &str = "/spec";
pub const POD: &str = "/spec/template/spec";
pub const CONTAINER: &str = "/spec/template/spec/containers/0";

pub fn object(api_version: &str, kind: &str, name: &str, entries: &str) -> Value {
    let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "HOME"}});
    with(object, "", entries)
}

/// A pod's spec. Its folder `/memory` outlasts a restart.
pub fn pod_spec(script: &str) -> Value {
    json!({
        "terminationGracePeriodSeconds": 1,
        "volumes": [{"name": "memory", "emptyDir": {}}],
        "containers": [{
            "name": "main",
            "image": BUSYBOX,
            "command": ["sh", "-c", script],
            "volumeMounts": [{"name": "memory", "mountPath": "/memory"}],
        }],
    })
}

/// The workload `app`, with one pod that runs the script.
pub fn workload(kind: &str, script: &str) -> Value {
    let mut workload = object("apps/v1", kind, "app", "");
    workload["spec"] = json!({
        "selector": {"matchLabels": {"app": "app"}},
        "template": {"metadata": {"labels": {"app": "app"}}, "spec": pod_spec(script)},
    });
    workload
}

pub fn app(script: &str) -> Value {
    workload("Deployment", script)
}

pub fn app_from(image: &str) -> Value {
    with(app(RUN), CONTAINER, &format!("image: '{image}'"))
}

pub fn on_delete(kind: &str, image: &str) -> Value {
    let workload = with(
        workload(kind, RUN),
        SPEC,
        "updateStrategy: {type: OnDelete}",
    );
    with(workload, CONTAINER, &format!("image: '{image}'"))
}

/// It is ready while the file `/memory/ready` exists.
pub fn probed(workload: Value) -> Value {
    let probe = "readinessProbe: {exec: {command: [test, -e, /memory/ready]}, periodSeconds: 2, failureThreshold: 1, timeoutSeconds: 30}";
    with(workload, CONTAINER, probe)
}

pub fn settings(value: &str) -> Value {
    object(
        "v1",
        "ConfigMap",
        "settings",
        &format!("data: {{key: '{value}'}}"),
    )
}

/// It has the settings in its environment.
pub fn configured(workload: Value) -> Value {
    with(
        workload,
        CONTAINER,
        "envFrom: [{configMapRef: {name: settings}}]",
    )
}

pub fn hanging_reader() -> Value {
    let script = format!("test $key = good && touch /memory/ready; {RUN}");
    probed(configured(app(&script)))
}

pub fn job(script: &str, backoff_limit: u32) -> Value {
    let mut job = object("batch/v1", "Job", "task", "");
    job["spec"] = json!({"backoffLimit": backoff_limit, "template": {"spec": pod_spec(script)}});
    with(job, POD, "restartPolicy: Never")
}
