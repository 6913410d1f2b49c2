//! The inputs of a render.

use serde_json::Value as Json;

use super::Capabilities;
use crate::limits::Limits;

/// What a render depends on, besides the chart and its [`Host`](crate::helm::template::Host).
#[derive(Clone, Copy)]
pub struct RenderOptions<'a> {
    /// `.Release.Name`
    pub release_name: &'a str,
    /// `.Release.Namespace`
    pub namespace: &'a str,
    /// A map that overrides the chart's values, or null.
    pub values: &'a Json,
    /// `.Capabilities`
    pub capabilities: &'a Capabilities,
    /// Whether the files in `crds/` come first.
    pub include_crds: bool,
    /// `.Release.IsUpgrade`
    pub is_upgrade: bool,
    /// What the render may cost.
    pub limits: &'a Limits,
}
