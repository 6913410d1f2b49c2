//! What a ClusterAddon does about changes that others make.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::release_types;
use crate::release::IgnoreRule;

/// What to do when someone changes or deletes an applied object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Drift {
    /// `repair`, `report` or `off`.
    #[serde(default)]
    pub mode: DriftMode,
    /// Objects and fields that are others' to change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    #[serde(deserialize_with = "release_types::lenient")]
    #[schemars(transform = release_types::ignore_rules_schema)]
    pub ignore: Vec<IgnoreRule>,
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
