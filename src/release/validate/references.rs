//! The templates that a ClusterClass refers to. Cluster API checks their form, but not that they exist.

use serde_json::Value as Json;

use crate::helm::Manifest;
use crate::release::{Fault, Release};

impl Release {
    /// A fault of the class chart's template that an object names as its source.
    pub fn class_fault(&self, source: &str, message: String) -> Fault {
        self.class.fault_of_template(source, message)
    }

    /// A fault for each reference of a ClusterClass to an object that the class chart does not render.
    pub fn check_references(&self, class: &[Manifest]) -> Vec<Fault> {
        let group = |object: &Json| {
            object["apiVersion"]
                .as_str()
                .and_then(|text| Some(text.split_once('/')?.0.to_owned()))
        };
        let mut faults = Vec::new();
        for manifest in class
            .iter()
            .filter(|manifest| manifest.object["kind"] == "ClusterClass")
        {
            let mut references = Vec::new();
            for part in ["infrastructure", "controlPlane", "workers"] {
                collect(&manifest.object["spec"][part], false, &mut references);
            }
            for (reference, is_remediation) in references {
                let (kind, name) = (&reference["kind"], &reference["name"]);
                let mut of_kind = class
                    .iter()
                    .map(|it| &it.object)
                    .filter(|it| it["kind"] == *kind && group(it) == group(reference));
                let names: Vec<_> = of_kind
                    .clone()
                    .filter_map(|object| object["metadata"]["name"].as_str())
                    .collect();
                // Cluster API looks for a remediation template in the Cluster's namespace, so a
                // chart may leave those to its users.
                let is_left_to_users = is_remediation && names.is_empty();
                if !is_left_to_users && !of_kind.any(|object| object["metadata"]["name"] == *name) {
                    let (kind, found) = (
                        kind.as_str().unwrap_or_default(),
                        crate::release::fault::enumerate(names),
                    );
                    let message = format!(
                        "the ClusterClass refers to the {kind} {name}, which the chart does not render; it renders of that kind: {found}"
                    );
                    faults.push(self.class_fault(&manifest.source, message));
                }
            }
        }
        faults.dedup();
        faults
    }
}

/// Each reference, and whether it is in a health check. v1beta1 calls one `ref` or
/// `remediationTemplate`, and v1beta2 `templateRef`.
fn collect<'a>(value: &'a Json, is_in_check: bool, references: &mut Vec<(&'a Json, bool)>) {
    match value {
        Json::Array(items) => items
            .iter()
            .for_each(|item| collect(item, is_in_check, references)),
        Json::Object(fields) => {
            for (key, inner) in fields {
                let is_reference =
                    matches!(key.as_str(), "ref" | "templateRef" | "remediationTemplate");
                if is_reference && inner["kind"].is_string() {
                    references.push((inner, is_in_check));
                } else {
                    let is_check = matches!(key.as_str(), "healthCheck" | "machineHealthCheck");
                    collect(inner, is_in_check || is_check, references);
                }
            }
        }
        _ => {}
    }
}
