//! What templates see: `.Chart`, `.Files`, `.Capabilities`, `.Release` and the rest of the dot.

mod capabilities;
mod files;
mod metadata;
mod record;

use super::RenderOptions;
use super::tree::Node;
use crate::helm::template::{Map, MapType, Value};

/// The parts of the dot that are the same for every chart of a render.
pub(super) struct Shared {
    release: Value,
    capabilities: Value,
}

impl Shared {
    pub fn new(options: &RenderOptions, revision: i64) -> Self {
        let release = Map::from_iter([
            ("Name", options.release_name.into()),
            ("Namespace", options.namespace.into()),
            ("IsUpgrade", options.is_upgrade.into()),
            ("IsInstall", (!options.is_upgrade).into()),
            ("Revision", Value::Int(revision)),
            ("Service", "Helm".into()),
        ]);
        Self {
            release: release.into(),
            capabilities: capabilities::object(options.capabilities),
        }
    }

    /// The dot of one chart, still without `.Template`.
    pub fn dot(&self, node: &Node, is_root: bool, values: Map, subcharts: Map) -> Map {
        Map::from_iter([
            ("Capabilities", self.capabilities.clone()),
            ("Chart", metadata::object(node, is_root)),
            ("Files", files::object(&node.chart.files)),
            ("Release", self.release.clone()),
            ("Subcharts", subcharts.into()),
            (
                "Values",
                values.with_type(MapType::Values(node.helm)).into(),
            ),
        ])
    }
}
