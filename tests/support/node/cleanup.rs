//! Removing what a test has left on the node.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::api_server::ApiServer;
use crate::support::installation::shell;
use crate::support::kube::{Kube, text};
use crate::support::wait::eventually;

/// These can refuse the removal of other objects.
const ADMISSION: [&str; 3] = [
    "MutatingWebhookConfiguration",
    "ValidatingWebhookConfiguration",
    "ValidatingAdmissionPolicyBinding",
];

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Object {
    kind: String,
    namespace: String,
    name: String,
}

/// The objects of a node that no test has used yet.
pub struct Baseline(BTreeSet<Object>);

impl Baseline {
    pub fn record(server: &ApiServer) -> Self {
        let kube = server.kube("");
        // A controller would make these again for ever, if they were not in the baseline.
        for namespace in kube.names("Namespace") {
            let kube = kube.in_namespace(&namespace);
            kube.wait_for("ServiceAccount", "default");
            kube.wait_for("ConfigMap", "kube-root-ca.crt");
        }
        Self(objects(&kube))
    }

    /// Removes every other object, whatever its finalizers, and waits until its pods have stopped.
    pub fn restore(&self, server: &ApiServer) {
        let kube = server.kube("");
        // The operator puts objects back for as long as it runs, so this takes several passes.
        eventually("the last test's objects to go", || {
            for kind in ADMISSION {
                for name in kube.names(kind) {
                    kube.purge(kind, &name)?;
                }
            }
            let mut left = objects(&kube);
            left.retain(|object| !self.0.contains(object));
            if left.is_empty() {
                return Ok(());
            }
            for object in &left {
                remove(&kube, object, &left);
            }
            // With no grace at all, a pod's object would go before its containers.
            let pods = "kubectl delete pods --all --all-namespaces --grace-period=1 --wait=false";
            shell(server, &format!("{pods} || true"));
            Err(format!("{left:#?}"))
        });
    }
}

/// The next pass sees whether this has worked.
fn remove(kube: &Kube, object: &Object, left: &BTreeSet<Object>) {
    let Object { kind, name, .. } = object;
    // No finalizer can be lifted in a namespace that has gone.
    if kind == "Namespace" && left.iter().any(|it| it.namespace == *name) {
        let is_active = |it: Value| it["status"]["phase"] == "Active";
        if kube.find(kind, name).is_some_and(is_active) {
            kube.delete(kind, name);
        }
    } else {
        kube.in_namespace(&object.namespace).purge(kind, name).ok();
    }
}

fn objects(kube: &Kube) -> BTreeSet<Object> {
    let identify = |object: &Value| Object {
        kind: text(&object["kind"]).to_owned(),
        namespace: (object["metadata"]["namespace"].as_str().unwrap_or_default()).to_owned(),
        name: text(&object["metadata"]["name"]).to_owned(),
    };
    let all = kube.everything();
    // Events never stop coming, and harm no test.
    let lasting = all.iter().filter(|object| object["kind"] != "Event");
    lasting.map(identify).collect()
}
