//! Chart values, as the resources hold them.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::secrets::NAME_PATTERN;

/// A map of values, as in a chart's `values.yaml`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Values(pub Map<String, Json>);

impl Values {
    /// Whether it sets nothing.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl JsonSchema for Values {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Values".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
    }
}

/// Values for one chart, from a key of a Secret or a ConfigMap in the Cluster's namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ValuesFrom {
    /// The chart's folder; `cluster-addon` in a single-chart release.
    #[schemars(length(min = 1))]
    pub chart: String,
    /// What holds the values.
    pub kind: ValuesKind,
    /// Its name, in which `$(CLUSTER_NAME)` stands for the Cluster's.
    #[schemars(length(min = 1, max = 253), pattern(NAME_PATTERN))]
    pub name: String,
    /// The key whose text is the values, as YAML.
    #[serde(default = "values_yaml")]
    pub key: String,
    /// Go without these values if the object or the key does not exist.
    #[serde(default)]
    pub optional: bool,
    /// Set the one value at this path, such as `cloud.config`, to the key's text. Write a dot inside a name as `\.`. A path cannot lead into a list.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(
        length(max = 250),
        pattern(r"^([^.\[\]\\]|\\.)+(\.([^.\[\]\\]|\\.)+)*$")
    )]
    pub target_path: Option<String>,
}

/// The map of values that has only `value`, at a `targetPath`.
pub(crate) fn value_at(path: &str, value: Json) -> Json {
    let (mut keys, mut key, mut characters) = (Vec::new(), String::new(), path.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => key.extend(characters.next()),
            '.' => keys.push(std::mem::take(&mut key)),
            other => key.push(other),
        }
    }
    let keys = keys.into_iter().chain([key]);
    keys.rfold(value, |inner, key| Map::from_iter([(key, inner)]).into())
}

fn values_yaml() -> String {
    "values.yaml".into()
}

/// A kind that can hold values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ValuesKind {
    /// Its values are kept out of every message.
    Secret,
    /// For values that are no secret.
    ConfigMap,
}

impl ValuesKind {
    /// What its objects have in `kind`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Secret => "Secret",
            Self::ConfigMap => "ConfigMap",
        }
    }
}
