//! The operator and its addons as pods of a real node. `make test-node` runs these.

mod admission;
mod harness;
mod helm_releases;
mod one_way;
mod proof;
mod revert;
mod source_outage;

use serde_json::{Value, json};

use crate::support::cluster::Cluster;
use crate::support::fleet::{Fleet, release, wave, with_objects};
use crate::support::kube::{describe, items};
use crate::support::node::{BUSYBOX, MISSING_IMAGE};
use crate::support::site::ADDON;
use crate::support::stack::Stack;
use crate::support::status::is_true;

/// A release with the Deployment `web`, whose two pods run this image.
fn release_with_pods(version: &str, image: &str) -> Stack {
    let deployment = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: HOME}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: main
          image: IMAGE
          readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}
";
    with_objects(release(34, version), &deployment.replace("IMAGE", image))
}

fn release_of(version: &str, objects: &[String]) -> Stack {
    with_objects(release(34, version), &objects.join("\n---\n"))
}

/// A workload with one pod. `spec` and `container` hold further entries of YAML maps in flow style.
fn workload(kind: &str, name: &str, image: &str, spec: &str, container: &str) -> String {
    format!(
        "apiVersion: apps/v1
kind: {kind}
metadata: {{name: {name}, namespace: HOME}}
spec: {{
  selector: {{matchLabels: {{app: {name}}} }},
  template: {{
    metadata: {{labels: {{app: {name}}} }},
    spec: {{terminationGracePeriodSeconds: 1, containers: [{{name: main, image: '{image}', {container} }}]}}
  }},
  {spec}
}}"
    )
}

/// A fail-closed webhook for the workloads of the cluster's namespace, whose pod never starts.
fn dead_webhook() -> String {
    let webhook = "
apiVersion: v1
kind: Service
metadata: {name: guard, namespace: HOME}
spec: {selector: {app: guard}, ports: [{port: 443}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
webhooks:
  - name: guard.example.org
    admissionReviewVersions: [v1]
    sideEffects: None
    timeoutSeconds: 2
    clientConfig: {service: {name: guard, namespace: HOME}}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: HOME}}
    rules: [{apiGroups: [apps], apiVersions: [v1], operations: ['*'], resources: [deployments]}]";
    workload("Deployment", "guard", MISSING_IMAGE, "", "") + "\n---" + webhook
}

/// A hook that fails once the controllers have had time to act on the release's objects.
fn failing_hook() -> String {
    format!(
        "apiVersion: batch/v1
kind: Job
metadata: {{name: verify, namespace: HOME, annotations: {{helm.sh/hook: post-upgrade}} }}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{{name: main, image: '{BUSYBOX}', command: [sh, -c, 'sleep 6; false']}}]"
    )
}

/// The spec of a rollout with one wave.
fn canary(deadline: &str) -> Value {
    json!({"waves": [wave("dev", json!({}))], "progressDeadline": deadline})
}

/// Waits until the cluster's one trial is reverted. It must be healthy by then.
#[track_caller]
fn assert_reverted(fleet: &Fleet, cluster: &Cluster) {
    let addon = fleet
        .site
        .kube
        .wait_until(ADDON, &cluster.addon(), |addon| {
            let history = items(&addon["status"]["history"]).iter();
            history
                .map(|it| &it["outcome"])
                .eq(["Succeeded", "Reverted", "Succeeded"].iter())
        });
    assert!(is_true(&addon, "Healthy"), "{}", describe(&addon));
}
