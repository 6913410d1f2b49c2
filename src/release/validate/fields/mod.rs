//! Finds the fields that an API server would prune from rendered objects, without asking a server.

mod schemas;
mod walk;

use serde_json::Value as Json;

pub use self::schemas::BUILTIN;
use self::schemas::Crds;
use self::walk::FieldProblem;
use crate::helm::Manifest;
use crate::release::load::packaged::Packaged;
use crate::release::{Fault, KubernetesMinor, Release};

/// A wrong indentation can break every field below it.
const MAX_WARNINGS_PER_OBJECT: usize = 10;

impl Release {
    /// Warnings for the objects of the class chart.
    pub fn check_class_fields(&self, class: &[Manifest]) -> Vec<Fault> {
        // The release does not say which version the management cluster has.
        check(&self.class, class, &Crds::among(class), true)
    }

    /// Warnings for the objects of each addon chart. They share a cluster, and so their CRDs.
    pub fn check_addon_fields(&self, charts: &[(&str, Vec<Manifest>)]) -> Vec<Fault> {
        let crds = Crds::among(charts.iter().flat_map(|(_, objects)| objects));
        let known = BUILTIN.kubernetes.parse::<KubernetesMinor>().ok();
        let may_be_newer = Some(self.name.series.kubernetes()) > known;
        let charts = charts.iter().filter_map(|(name, objects)| {
            Some(check(
                &self.addons.get(*name)?.chart,
                objects,
                &crds,
                may_be_newer,
            ))
        });
        charts.flatten().collect()
    }
}

fn check(chart: &Packaged, objects: &[Manifest], crds: &Crds, may_be_newer: bool) -> Vec<Fault> {
    let warnings = objects.iter().flat_map(|Manifest { source, object }| {
        let messages = messages(object, crds, may_be_newer).into_iter();
        messages.map(|message| chart.fault_of_template(source, message))
    });
    warnings.collect()
}

/// `may_be_newer` says that the cluster may have fields that the built-in schemas lack.
fn messages(object: &Json, crds: &Crds, may_be_newer: bool) -> Vec<String> {
    let metadata = &object["metadata"];
    let [api_version, kind, name, prefix] = [
        &object["apiVersion"],
        &object["kind"],
        &metadata["name"],
        &metadata["generateName"],
    ]
    .map(|field| field.as_str().unwrap_or_default());
    let kind = if kind.is_empty() { "an object" } else { kind };
    let subject = format!("{kind} {}", if name.is_empty() { prefix } else { name });

    let mut messages = Vec::new();
    let is_hook = !metadata["annotations"]["helm.sh/hook"].is_null();
    if name.is_empty() && (prefix.is_empty() || !is_hook) {
        messages.push(
            "metadata.name is missing; only a Helm hook may have generateName in its place".into(),
        );
    }
    let builtin = BUILTIN.of_kind(api_version, kind);
    let schema = builtin.or_else(|| crds.of_kind(api_version, kind));
    let version = &BUILTIN.kubernetes;
    let describe = |(path, problem): (String, FieldProblem)| match problem {
        FieldProblem::Repeated(key) => Some(format!("{path} has {key} twice; keep one")),
        FieldProblem::Unknown { similar, name } => {
            let advice =
                similar.map_or_else(String::new, |field| format!("; did you mean {field}?"));
            if builtin.is_none() && !path.starts_with("metadata.") {
                Some(format!(
                    "{path} is not in its CRD, and will be dropped{advice}"
                ))
            } else if !may_be_newer {
                Some(format!(
                    "{path} is unknown to Kubernetes {version}, and will be dropped{advice}"
                ))
            } else {
                // A name that is neither misspelt nor misplaced is likely a new field.
                (similar.is_some() || BUILTIN.has_field(name)).then(|| {
                    format!("{path} is unknown to Kubernetes {version}, and will be dropped unless a later version has it{advice}")
                })
            }
        }
    };
    // Whatever the kind, the server reads its metadata.
    let problems = walk::problems(object, schema.unwrap_or(&Json::Null));
    let problems = problems.into_iter().filter_map(describe);
    messages.extend(problems.take(MAX_WARNINGS_PER_OBJECT));
    let about = |message| format!("{}: {message}", subject.trim());
    messages.into_iter().map(about).collect()
}

#[cfg(test)]
mod tests;
