//! The Clusters among the documents of a file.

use serde_json::Value as Json;

use super::outline::Outline;
use crate::helm::yaml;
use crate::limits::Limits;

/// One of the two values, as a JSON pointer from its Cluster.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Field(&'static str);

impl Field {
    pub const VERSION: Self = Self("/spec/topology/version");
    const CLASS: Self = Self("/spec/topology/class");
    const CLASS_REF: Self = Self("/spec/topology/classRef/name");

    /// As it is written in the docs.
    pub fn name(self) -> String {
        self.0[1..].replace('/', ".")
    }
}

/// An object that is a Cluster, or looks like one.
pub struct Manifest {
    pub name: String,
    pub namespace: Option<String>,
    /// Where it is in the list of documents.
    pub pointer: String,
    pub line: usize,
    /// Where its API version has the class.
    pub class: Field,
    pub standing: Standing,
}

/// Whether an object can be a Cluster's manifest.
pub enum Standing {
    /// It sets a class or a version.
    Topology,
    /// It sets neither.
    Patch,
    /// It looks like a Cluster, but its API version or its kind is not Cluster API's.
    Foreign,
}

impl Manifest {
    fn of(object: &Json, pointer: String, outline: &Outline) -> Option<Self> {
        let version =
            (object["apiVersion"].as_str()).and_then(|it| it.strip_prefix("cluster.x-k8s.io/"));
        let is_set = |field: &Field| object.pointer(field.0).is_some_and(|it| !it.is_null());
        let has_topology = [Field::VERSION, Field::CLASS, Field::CLASS_REF]
            .iter()
            .any(is_set);
        let standing = match (object["kind"] == "Cluster", version, has_topology) {
            (true, Some(_), true) => Standing::Topology,
            (true, Some(_), false) => Standing::Patch,
            (false, _, false) => return None,
            _ => Standing::Foreign,
        };
        let is_old = version.is_some_and(|it| it == "v1beta1" || it.starts_with("v1alpha"));
        let metadata =
            |key| yaml::scalar_text(&object["metadata"][key]).filter(|it| !it.is_empty());
        Some(Self {
            name: metadata("name")?,
            namespace: metadata("namespace"),
            line: outline.line(&pointer),
            pointer,
            class: if is_old {
                Field::CLASS
            } else {
                Field::CLASS_REF
            },
            standing,
        })
    }

    pub fn pointer_to(&self, field: Field) -> String {
        [&self.pointer, field.0].concat()
    }
}

/// What a text means, and where its parts stand.
pub struct Parsed {
    /// A list.
    pub documents: Json,
    pub outline: Outline,
}

impl Parsed {
    pub fn of(text: &str, limits: &Limits) -> Result<Self, String> {
        let outline = Outline::of(text, limits)?;
        let documents = documents(text, limits)?;
        Ok(Self { documents, outline })
    }

    pub fn manifests(&self) -> Vec<Manifest> {
        let mut found = Vec::new();
        for (index, document) in self.documents.as_array().into_iter().flatten().enumerate() {
            found.extend(Manifest::of(document, format!("/{index}"), &self.outline));
            let is_list = document["kind"]
                .as_str()
                .is_some_and(|it| it.ends_with("List"));
            let items = document["items"].as_array().filter(|_| is_list);
            for (number, item) in items.into_iter().flatten().enumerate() {
                let pointer = format!("/{index}/items/{number}");
                found.extend(Manifest::of(item, pointer, &self.outline));
            }
        }
        found
    }
}

/// The list of documents. As kubectl does, it tries JSON first, which has escapes that YAML lacks.
pub fn documents(text: &str, limits: &Limits) -> Result<Json, String> {
    let json = serde_json::from_str(text).map(|document: Json| vec![document]);
    let documents = json.or_else(|_| yaml::parse_all(text, limits));
    documents.map(Json::Array).map_err(|why| why.to_string())
}
