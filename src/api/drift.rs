//! What a ClusterAddon does about changes that others make.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What to do when someone changes or deletes an applied object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Drift {
    /// `repair`, `report` or `off`.
    #[serde(default)]
    pub mode: DriftMode,
    /// Objects and fields that are others' to change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub ignore: Vec<DriftIgnore>,
}

/// How drift is met.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DriftMode {
    /// Apply the object again, and record an event.
    #[default]
    Repair,
    /// Leave the object, and name it in the condition `InSync`.
    Report,
    /// Do not look.
    Off,
}

/// Matches the objects that agree with every field that is set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DriftIgnore {
    /// Their API group; empty for the core group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Their kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Their namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Their name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// JSON pointers, such as `/spec/replicas`, to fields that keep their live value. Without any, the whole object is not checked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(
        length(max = 64),
        inner(length(max = 1024), pattern(r"^(/([^/~]|~[01])+)+$"))
    )]
    pub paths: Vec<String>,
}
