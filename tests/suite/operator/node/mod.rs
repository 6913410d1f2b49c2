//! The operator and its addons as pods of a real node. `make test-node` runs these.

mod admission;
mod harness;
mod revert;
mod source_outage;

use crate::support::fleet::{release, with_objects};
use crate::support::stack::Stack;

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
