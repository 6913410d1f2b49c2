//! The references of a ClusterClass to its templates, in v1beta1 and v1beta2.

use std::fmt;

use serde_json::Value as Json;

use crate::capi::{items, text};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct TemplateRef {
    pub api_version: String,
    pub kind: String,
    pub name: String,
}

impl fmt::Display for TemplateRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

/// Each reference with its JSON pointer. A health check's remediation template is not among them,
/// because Cluster API looks for that in the Cluster's namespace.
pub fn template_refs(class: &Json) -> Vec<(String, TemplateRef)> {
    let parts = [
        "infrastructure",
        "controlPlane",
        "controlPlane/machineInfrastructure",
    ];
    let mut parts = parts.map(String::from).to_vec();
    for list in ["machineDeployments", "machinePools"] {
        for (index, workers) in items(&class["spec"]["workers"][list]).iter().enumerate() {
            // v1beta1 has the references one level deeper.
            let level = workers.get("template").map_or("", |_| "/template");
            let roles = ["bootstrap", "infrastructure"];
            parts.extend(roles.map(|role| format!("workers/{list}/{index}{level}/{role}")));
        }
    }
    let pointers = (parts.iter())
        .flat_map(|part| ["templateRef", "ref"].map(|key| format!("/spec/{part}/{key}")));
    let found = pointers.filter_map(|pointer| {
        let field = |name| Some(text(&class.pointer(&pointer)?[name])?.to_owned());
        let reference = TemplateRef {
            api_version: field("apiVersion").unwrap_or_default(),
            kind: field("kind")?,
            name: field("name")?,
        };
        Some((pointer, reference))
    });
    found.collect()
}
