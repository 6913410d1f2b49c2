//! The schemas of built-in kinds, and of the CRDs in a release.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value as Json;

use crate::helm::Manifest;

/// `make generate` takes the file from the schemas that a real API server publishes. The types of
/// `k8s-openapi` lack the keys of lists, and would be code in every operator's memory.
pub static BUILTIN: LazyLock<Builtin> =
    LazyLock::new(|| serde_json::from_str(include_str!("builtin.json")).unwrap_or_default());

/// Schemas as in a CRD, with nothing but field names, list keys and how patches merge lists.
#[derive(Default, Deserialize)]
pub struct Builtin {
    /// The minor version that they are of.
    pub kubernetes: String,
    /// A kind's is named `<apiVersion> <kind>`.
    types: BTreeMap<String, Json>,
}

impl Builtin {
    /// None for a kind that Kubernetes does not have.
    pub fn of_kind(&self, api_version: &str, kind: &str) -> Option<&Json> {
        self.types.get(&format!("{api_version} {kind}"))
    }

    /// That of every kind's `metadata`.
    pub fn metadata(&self) -> &Json {
        self.types.get("meta.v1.ObjectMeta").unwrap_or(&Json::Null)
    }

    /// Follows a `$ref`, which no CRD may have.
    pub fn resolve<'a>(&'a self, schema: &'a Json) -> &'a Json {
        let named = schema["$ref"]
            .as_str()
            .and_then(|name| self.types.get(name));
        named.unwrap_or(schema)
    }

    /// Whether any type has a field of this name.
    pub fn has_field(&self, name: &str) -> bool {
        let mut types = self.types.values();
        types.any(|schema| schema["properties"].get(name).is_some())
    }
}

/// Schemas by group, version and kind.
pub struct Crds<'a>(BTreeMap<[&'a str; 3], &'a Json>);

impl<'a> Crds<'a> {
    pub fn among(objects: impl IntoIterator<Item = &'a Manifest>) -> Self {
        let mut schemas = BTreeMap::new();
        for Manifest { object, .. } in objects {
            if object["kind"] != "CustomResourceDefinition" {
                continue;
            }
            let spec = &object["spec"];
            for version in spec["versions"].as_array().into_iter().flatten() {
                let key = [&spec["group"], &version["name"], &spec["names"]["kind"]];
                let key = key.map(|part| part.as_str().unwrap_or_default());
                schemas.insert(key, &version["schema"]["openAPIV3Schema"]);
            }
        }
        Self(schemas)
    }

    pub fn of_kind(&self, api_version: &'a str, kind: &'a str) -> Option<&'a Json> {
        let (group, version) = api_version.split_once('/')?;
        self.0.get(&[group, version, kind]).copied()
    }
}
