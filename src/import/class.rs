//! The class chart: a ClusterClass and its templates under new names, with the same specs.
//!
//! Cluster API replaces Machines only if the spec of a patched template changes. The names, labels
//! and annotations of the class's own objects do not count.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value as Json, json};

use super::class_patches::pin_class_name;
use super::class_secret::ClassSecret;
use super::escape::{to_template, to_yaml};
use super::leaves::each_leaf;
use super::live::LiveClass;
use super::names::unique_name;
use super::references::template_refs;
use super::secrets::{KnownSecrets, STAND_IN, guard_template};
use crate::helm::Files;

const CLASS_NAME: &str = "{{ .Release.Name }}-{{ .Chart.Version }}";

/// How the labels and annotations start by which servers and tools track the old objects. Flux or
/// Argo CD would prune a copy that has them.
const BOOKKEEPING: [&str; 14] = [
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "argocd.argoproj.io/",
    "cluster.x-k8s.io/conversion-data",
    "cluster.x-k8s.io/paused",
    "clusterctl.cluster.x-k8s.io",
    "clusterstack.x-k8s.io/",
    "helm.sh/",
    "helm.toolkit.fluxcd.io/",
    "kapp.k14s.io/",
    "kubectl.kubernetes.io/",
    "kustomize.toolkit.fluxcd.io/",
    "meta.helm.sh/",
    "objectset.rio.cattle.io/",
];

#[derive(Default)]
pub struct ClassChart {
    pub files: Files,
    /// By the key of the value that now stands for each.
    pub secrets: BTreeMap<String, ClassSecret>,
    pub notes: Vec<String>,
}

impl ClassChart {
    pub fn new(live: &LiveClass, known: &KnownSecrets) -> Self {
        let (mut chart, mut taken) = (Self::default(), BTreeSet::new());
        let mut new_names = BTreeMap::new();
        for (reference, template) in &live.templates {
            let role = reference.kind.trim_end_matches("Template").to_lowercase();
            let own = (reference.name.strip_prefix(&live.key.name)).unwrap_or(&reference.name);
            let suffix = unique_name(
                &format!("{role}-{}", own.trim_start_matches('-')),
                &mut taken,
            );
            let name = format!("{CLASS_NAME}-{suffix}");
            let actions = vec![("/metadata/name".into(), name.clone())];
            chart.add(
                &format!("template-{suffix}"),
                &portable(template),
                template,
                actions,
                known,
            );
            new_names.insert(reference, name);
        }

        let mut class = portable(&live.object);
        let mut actions = vec![("/metadata/name".into(), CLASS_NAME.into())];
        for (pointer, reference) in template_refs(&live.object) {
            if let Some((place, name)) = class.pointer_mut(&pointer).zip(new_names.get(&reference))
            {
                // Without a namespace, the reference follows the class to any namespace.
                *place = json!({"apiVersion": reference.api_version, "kind": reference.kind, "name": ""});
                actions.push((format!("{pointer}/name"), name.clone()));
            }
        }
        chart.notes = pin_class_name(&mut class, &live.key.name);
        chart.notes.extend(remediation_notes(&class));
        chart.add("cluster-class", &class, &live.object, actions, known);
        chart.add_own_files();
        chart
    }

    /// Adds the template of one `object`, a copy of `live`, with a value in place of each secret.
    fn add(
        &mut self,
        file: &str,
        object: &Json,
        live: &Json,
        mut actions: Vec<(String, String)>,
        known: &KnownSecrets,
    ) {
        each_leaf(object, &mut |leaf| {
            let pointer = leaf.path.pointer();
            if known.is_credential(&leaf)
                && actions.iter().all(|(taken, _)| *taken != pointer)
                && let Some(secret) = ClassSecret::new(&leaf, live)
            {
                let key = format!("secret{}", self.secrets.len() + 1);
                actions.push((pointer, format!("{{{{ toJson .Values.{key} }}}}")));
                self.secrets.insert(key, secret);
            }
        });
        let text = to_template(object, &actions);
        (self.files).insert(format!("templates/{file}.yaml"), text.into());
    }

    fn add_own_files(&mut self) {
        let metadata = "apiVersion: v2\nname: cluster-class\nversion: v1\n";
        self.files.insert("Chart.yaml".into(), metadata.into());
        if !self.secrets.is_empty() {
            let values: Json = self.secrets.keys().map(|key| (key, STAND_IN)).collect();
            (self.files).insert("values.yaml".into(), to_yaml(&values).into());
            let guard = guard_template("set it in classValues of the ClusterStack");
            (self.files).insert("templates/left-out-values.yaml".into(), guard.into());
        }
    }
}

/// The object without what ties it to one server, namespace or tool.
fn portable(live: &Json) -> Json {
    let mut metadata = json!({"name": live["metadata"]["name"]});
    for part in ["labels", "annotations"] {
        let mut entries = (live["metadata"][part].as_object().cloned()).unwrap_or_default();
        entries.retain(|key, _| !BOOKKEEPING.iter().any(|it| key.starts_with(it)));
        if !entries.is_empty() {
            metadata[part] = entries.into();
        }
    }
    let mut object: Map<_, _> = live.as_object().cloned().unwrap_or_default();
    object.remove("status");
    object.insert("metadata".into(), metadata);
    object.into()
}

fn remediation_notes(class: &Json) -> BTreeSet<String> {
    let mut notes = BTreeSet::new();
    each_leaf(class, &mut |leaf| {
        let ends = ["/remediation/templateRef/name", "/remediationTemplate/name"];
        if ends.iter().any(|end| leaf.path.pointer().ends_with(end)) {
            notes.insert(format!(
                "the remediation template {} is not part of the stack; keep it in the namespace of each Cluster",
                leaf.text
            ));
        }
    });
    notes
}
