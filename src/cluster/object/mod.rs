//! Identifies objects, and prepares rendered manifests for one cluster by setting their namespace
//! and our label.
//!
//! The submodules cover the inventory of applied objects, who owns an object, the order of applies
//! and deletes, and reading live objects.

pub mod inventory;
pub mod marks;
pub mod observe;
pub mod order;
pub mod owner;
pub mod provenance;

use std::collections::BTreeMap;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::client::discovery::{Discovery, Kind, split_api_version};
use super::client::path::Path;
use crate::digest::digest;
use crate::helm::Manifest;
use marks::OWNED_LABEL;

/// What makes an object the same one across charts, releases and API versions.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectId {
    /// The API group; empty for the core API.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub group: String,
    /// The kind.
    pub kind: String,
    /// The namespace, unless the kind is cluster-scoped.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The name.
    pub name: String,
}

impl ObjectId {
    /// Whether the object is of this kind.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    /// Whether it runs once and ends, as a Job does.
    pub fn can_finish(&self) -> bool {
        self.is("batch", "Job") || self.is("", "Pod")
    }

    /// Whether it is a `CustomResourceDefinition`.
    pub fn is_crd(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// Whether it can make the API server refuse other objects or their pods.
    pub fn can_refuse_writes(&self) -> bool {
        ["admissionregistration.k8s.io", "apiregistration.k8s.io"].contains(&&*self.group)
            || self.is("", "ResourceQuota")
            || self.is("", "LimitRange")
    }

    /// Whether a change of it can change how pods run. A definition does so only through its objects.
    pub fn can_affect_pods(&self) -> bool {
        !self.is_crd() && !self.is("", "Namespace")
    }

    /// Whether it is a ConfigMap or a Secret.
    pub fn is_configuration(&self) -> bool {
        self.is("", "ConfigMap") || self.is("", "Secret")
    }

    /// What it would be if its kind had no namespaces.
    #[must_use]
    pub fn cluster_scoped(&self) -> Self {
        Self {
            namespace: None,
            ..self.clone()
        }
    }

    /// Whether deleting the object also deletes data that others have put in it.
    pub fn holds_other_data(&self) -> bool {
        self.is_crd()
            || self.is("", "Namespace")
            || self.is("", "PersistentVolumeClaim")
            || self.is("", "PersistentVolume")
    }

    /// Whether deleting it is known to lose nothing that the chart would not bring back.
    pub fn is_stateless(&self) -> bool {
        matches!(
            (self.group.as_str(), self.kind.as_str()),
            ("", "ConfigMap" | "Service")
                | ("apps", "Deployment" | "DaemonSet" | "ReplicaSet")
                | (
                    "batch" | "rbac.authorization.k8s.io" | "scheduling.k8s.io",
                    _
                )
                | ("storage.k8s.io", "StorageClass" | "CSIDriver")
                | ("networking.k8s.io", "IngressClass")
                | ("node.k8s.io", "RuntimeClass")
        )
    }

    /// The JSON pointer to its pod template, if its kind has one.
    pub fn pod_template(&self) -> Option<&'static str> {
        match (self.group.as_str(), self.kind.as_str()) {
            ("apps", "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet")
            | ("batch", "Job") => Some("/spec/template"),
            ("batch", "CronJob") => Some("/spec/jobTemplate/spec/template"),
            _ => None,
        }
    }

    /// Whether its pod template gets our label. That is exactly where the Go operator puts it, so
    /// that taking over restarts no pod.
    pub fn has_labelled_pods(&self) -> bool {
        self.pod_template() == Some("/spec/template")
    }

    /// Where it is on a server that serves its kind so.
    pub fn path(&self, kind: &Kind) -> Path {
        kind.collection(self.namespace.as_deref()).join(&self.name)
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

/// An object as it is to be sent.
#[derive(Clone)]
pub struct Desired {
    /// Its identity.
    pub id: ObjectId,
    /// Its kind, in the version that the chart wrote.
    pub kind: Kind,
    /// The template that rendered it.
    pub source: String,
    /// The whole object.
    pub body: Json,
    /// The digest of `body` as it was rendered. It is stored in the inventory, so changing it needs
    /// a migration.
    pub digest: String,
    /// Whether the chart gave only a `generateName`, as a hook may.
    pub has_generated_name: bool,
}

impl Desired {
    /// Where it is on the server.
    pub fn path(&self) -> Path {
        self.id.path(&self.kind)
    }

    /// Gives an object with a generated name another one, which `seed` decides.
    pub fn rename(&mut self, seed: &impl Serialize) {
        if self.has_generated_name {
            self.id.name = generate_name(&self.body, &(&self.id.name, seed));
            self.body["metadata"]["name"] = self.id.name.as_str().into();
            self.digest = digest(&self.body);
        }
    }

    /// The object as Helm would have rendered it, without what we have added.
    pub fn unmarked(&self) -> Json {
        let mut body = self.body.clone();
        marks::remove_label(&mut body);
        if let Some(template) = body
            .pointer_mut("/spec/template")
            .filter(|_| self.id.has_labelled_pods())
        {
            marks::remove_label(template);
        }
        if self.has_generated_name
            && let Some(metadata) = map_at(&mut body, &["metadata"])
        {
            metadata.remove("name");
        }
        body
    }

    /// Whether it comes from its chart's `crds/` folder, and not from a template.
    pub fn is_in_crds_folder(&self) -> bool {
        self.source.contains("/crds/") && !self.source.contains("/templates/")
    }

    /// Where it is created.
    pub fn collection(&self) -> Path {
        self.kind.collection(self.id.namespace.as_deref())
    }

    /// The text of one of its annotations.
    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.body["metadata"]["annotations"][name].as_str()
    }
}

/// A manifest that cannot be sent to this cluster.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{template}: {cause}")]
pub struct Unresolved {
    /// As much of its identity as is known.
    pub id: ObjectId,
    /// The version of its API.
    pub version: String,
    /// The template that rendered it.
    pub template: String,
    /// What is in the way.
    pub cause: UnresolvedCause,
}

/// Why a manifest cannot be sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum UnresolvedCause {
    #[error("the object has no {0}, or one that is not a string")]
    Lacks(&'static str),
    #[error("the cluster does not serve {kind} in {api_version}{}", advice(served))]
    ApiMissing {
        api_version: String,
        kind: String,
        served: Vec<String>,
    },
}

fn advice(served: &[String]) -> String {
    if served.is_empty() {
        "; install the CRD or provider that brings it".into()
    } else {
        format!(
            ", only in {}; use a release and a provider version that match",
            served.join(", ")
        )
    }
}

/// A chart's manifests, sorted into those that can be sent and those that cannot.
#[derive(Default)]
pub struct Resolved {
    /// In order of identity. Of two manifests for one object, the later one counts.
    pub objects: Vec<Desired>,
    /// In the chart's order.
    pub unresolved: Vec<Unresolved>,
}

/// Prepares a chart's manifests. Kinds that its own CRDs declare count as served.
pub fn resolve(
    manifests: Vec<Manifest>,
    discovery: &Discovery,
    default_namespace: &str,
) -> Resolved {
    let [resolved] = resolve_parts([manifests], discovery, default_namespace);
    resolved
}

/// The same, for a chart whose manifests are applied in several parts.
pub fn resolve_parts<const N: usize>(
    parts: [Vec<Manifest>; N],
    discovery: &Discovery,
    default_namespace: &str,
) -> [Resolved; N] {
    let declared: Vec<Kind> = (parts.iter().flatten())
        .filter(|manifest| manifest.object["kind"] == "CustomResourceDefinition")
        .flat_map(|manifest| Kind::declared_by(&manifest.object))
        .collect();
    parts.map(|part| resolve_part(part, discovery, &declared, default_namespace))
}

fn resolve_part(
    manifests: Vec<Manifest>,
    discovery: &Discovery,
    declared: &[Kind],
    default_namespace: &str,
) -> Resolved {
    let mut objects = BTreeMap::new();
    let (mut unresolved, mut generated_names) = (Vec::new(), 0);
    for Manifest {
        source,
        object: mut body,
    } in manifests
    {
        let metadata = &body["metadata"];
        let has_generated_name = text(&metadata["name"]).is_empty()
            && !text(&metadata["generateName"]).is_empty()
            && metadata["annotations"]["helm.sh/hook"].is_string();
        if has_generated_name {
            generated_names += 1;
            body["metadata"]["name"] = generate_name(&body, &(&source, generated_names)).into();
        }
        match kind_of(&body, discovery, declared) {
            Ok(kind) => {
                let id = identify(&body, kind.namespaced, default_namespace);
                normalize(&mut body, &id);
                let digest = digest(&body);
                objects.insert(
                    id.clone(),
                    Desired {
                        id,
                        kind,
                        source,
                        body,
                        digest,
                        has_generated_name,
                    },
                );
            }
            Err(cause) => unresolved.push(Unresolved {
                id: identify(&body, true, default_namespace),
                version: split_api_version(text(&body["apiVersion"])).1.into(),
                template: source,
                cause,
            }),
        }
    }
    Resolved {
        objects: objects.into_values().collect(),
        unresolved,
    }
}

/// Makes a name from `generateName` and `seed`. The same seed gives the same name, so a retry after
/// a crash creates no second object. Live objects have these names, so changing them needs a
/// migration.
fn generate_name(body: &Json, seed: &impl Serialize) -> String {
    let prefix = text(&body["metadata"]["generateName"]);
    let prefix = &prefix[..prefix.floor_char_boundary(58)];
    format!("{prefix}{}", &digest(seed)[..5])
}

fn text(value: &Json) -> &str {
    value.as_str().unwrap_or_default()
}

fn kind_of(body: &Json, discovery: &Discovery, declared: &[Kind]) -> Result<Kind, UnresolvedCause> {
    let (api_version, kind) = (text(&body["apiVersion"]), text(&body["kind"]));
    let name = text(&body["metadata"]["name"]);
    for (field, value) in [
        ("apiVersion", api_version),
        ("kind", kind),
        ("metadata.name", name),
    ] {
        if value.is_empty() {
            return Err(UnresolvedCause::Lacks(field));
        }
    }
    let is_it = |found: &&Kind| found.name == kind && found.api_version() == api_version;
    let found = discovery
        .find(api_version, kind)
        .or_else(|| declared.iter().find(is_it));
    found.cloned().ok_or_else(|| {
        let served = discovery.versions_of(split_api_version(api_version).0, kind);
        UnresolvedCause::ApiMissing {
            api_version: api_version.into(),
            kind: kind.into(),
            served: served.map(|found| found.version.clone()).collect(),
        }
    })
}

fn identify(body: &Json, namespaced: bool, default_namespace: &str) -> ObjectId {
    let namespace = match text(&body["metadata"]["namespace"]) {
        "" => default_namespace,
        own => own,
    };
    ObjectId {
        group: split_api_version(text(&body["apiVersion"])).0.into(),
        kind: text(&body["kind"]).into(),
        namespace: namespaced.then(|| namespace.into()),
        name: text(&body["metadata"]["name"]).into(),
    }
}

fn normalize(body: &mut Json, id: &ObjectId) {
    if let Some(metadata) = map_at(body, &["metadata"]) {
        // Exported objects carry these, and each would make the apply fail or never settle.
        for field in [
            "namespace",
            "uid",
            "resourceVersion",
            "managedFields",
            "creationTimestamp",
        ] {
            metadata.remove(field);
        }
        if let Some(namespace) = &id.namespace {
            metadata.insert("namespace".into(), namespace.as_str().into());
        }
    }
    label(body, &["metadata", "labels"]);
    if id.has_labelled_pods() {
        label(body, &["spec", "template", "metadata", "labels"]);
    }
    if id.is("", "Secret") {
        fold_string_data(body);
    }
    // Kubernetes fills these in, and would take them back after each apply.
    if id.is("rbac.authorization.k8s.io", "ClusterRole")
        && let Some(role) = body.as_object_mut()
        && role.get("aggregationRule").is_some_and(Json::is_object)
    {
        role.remove("rules");
    }
}

fn label(body: &mut Json, path: &[&str]) {
    if let Some(labels) = map_at(body, path) {
        labels.insert(OWNED_LABEL.0.into(), OWNED_LABEL.1.into());
    }
}

/// The server tracks no ownership of keys that arrive in `stringData`, so it would never remove them.
fn fold_string_data(secret: &mut Json) {
    let Some(plain) = secret["stringData"].as_object() else {
        return;
    };
    let encode = |(key, value): (&String, &Json)| {
        let value = if value.is_null() { "" } else { value.as_str()? };
        Some((key.clone(), BASE64.encode(value).into()))
    };
    // A value of another type is left for the server to refuse.
    let Some(encoded) = plain.iter().map(encode).collect::<Option<Map<_, _>>>() else {
        return;
    };
    let Some(data) = map_at(secret, &["data"]) else {
        return;
    };
    data.extend(encoded);
    if let Some(fields) = secret.as_object_mut() {
        fields.remove("stringData");
    }
}

/// The map at `path`, made where it is absent or null. None if something else is in the way.
pub(super) fn map_at<'a>(root: &'a mut Json, path: &[&str]) -> Option<&'a mut Map<String, Json>> {
    path.iter().try_fold(root.as_object_mut()?, |map, key| {
        let child = map.entry(*key).or_insert(Json::Null);
        if child.is_null() {
            *child = Map::new().into();
        }
        child.as_object_mut()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn resolved(objects: Vec<Json>) -> Resolved {
        let discovery = Discovery::of(&[
            ("v1", "Secret", true),
            ("v1", "Namespace", false),
            ("apps/v1", "Deployment", true),
            ("batch/v1", "CronJob", true),
            ("apiextensions.k8s.io/v1", "CustomResourceDefinition", false),
        ]);
        let manifest = |object| Manifest {
            source: "chart/templates/a.yaml".into(),
            object,
        };
        resolve(
            objects.into_iter().map(manifest).collect(),
            &discovery,
            "home",
        )
    }

    fn object(api_version: &str, kind: &str, metadata: &Json) -> Json {
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
    }

    #[test]
    fn the_namespace_follows_the_discovered_scope() {
        let resolved = resolved(vec![
            object(
                "v1",
                "Namespace",
                &json!({"name": "a", "namespace": "stray"}),
            ),
            object("v1", "Secret", &json!({"name": "b"})),
            object("v1", "Secret", &json!({"name": "b", "namespace": "home"})),
            object("v1", "Secret", &json!({"name": "b", "namespace": "own"})),
        ]);
        let ids: Vec<_> = resolved
            .objects
            .iter()
            .map(|object| object.id.to_string())
            .collect();
        assert_eq!(ids, ["Namespace a", "Secret home/b", "Secret own/b"]);
        assert_eq!(resolved.objects[0].body["metadata"].get("namespace"), None);
    }

    #[test]
    fn pod_templates_are_labelled_except_in_cron_jobs() {
        let metadata = json!({"name": "a", "labels": null});
        let objects = resolved(vec![
            object("apps/v1", "Deployment", &metadata),
            object("batch/v1", "CronJob", &metadata),
        ])
        .objects;
        let labels = json!({"clusterstack.x-k8s.io/instance": "owned"});
        assert_eq!(
            objects[0].body["spec"],
            json!({"template": {"metadata": {"labels": labels}}})
        );
        assert_eq!(objects[1].body["metadata"]["labels"], labels);
        assert_eq!(objects[1].body.get("spec"), None);
    }

    #[test]
    fn string_data_becomes_data() {
        let mut secret = object("v1", "Secret", &json!({"name": "a"}));
        secret["data"] = json!({"kept": "eA==", "both": "eA=="});
        secret["stringData"] = json!({"both": "y"});
        let body = &resolved(vec![secret]).objects[0].body;
        assert_eq!(body["data"], json!({"kept": "eA==", "both": "eQ=="}));
        assert_eq!(body.get("stringData"), None);
    }

    #[test]
    fn a_crd_of_the_same_chart_gives_the_scope() {
        let mut crd = object(
            "apiextensions.k8s.io/v1",
            "CustomResourceDefinition",
            &json!({"name": "pools.example.org"}),
        );
        crd["spec"] = json!({
            "group": "example.org", "scope": "Cluster", "names": {"kind": "Pool", "plural": "pools"},
            "versions": [{"name": "v1", "served": true}],
        });
        let objects = resolved(vec![
            object("example.org/v1", "Pool", &json!({"name": "a"})),
            crd,
        ])
        .objects;
        assert_eq!(
            objects[1].path().to_string(),
            "/apis/example.org/v1/pools/a"
        );
    }

    #[test]
    fn what_cannot_be_sent_says_why() {
        let unresolved = resolved(vec![
            object("apps/v1beta1", "Deployment", &json!({"name": "a"})),
            object("v1", "Secret", &json!("text")),
            json!(["no", "object"]),
        ])
        .unresolved;
        assert_eq!(
            unresolved
                .iter()
                .map(|object| object.cause.to_string())
                .collect::<Vec<_>>(),
            [
                "the cluster does not serve Deployment in apps/v1beta1, only in v1; use a release and a provider version that match",
                "the object has no metadata.name, or one that is not a string",
                "the object has no apiVersion, or one that is not a string",
            ]
        );
    }
}
