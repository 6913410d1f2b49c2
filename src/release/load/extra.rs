//! A chart that a stack adds to a release's own.

use serde_json::{Map, Value as Json};

use super::packaged::load_dependency;
use crate::helm::{Allowance, Chart, Digest, Helm, Host};
use crate::limits::Limits;
use crate::release::render::{Renderable, render_with_overrides};
use crate::release::{AddonInput, ChartRef, ChartSettings, Fault, RenderError, RenderedAddon};

/// A chart from a repository, parsed and ready to render.
pub struct LoadedChart {
    chart: Chart,
    /// What its faults call it, with a final slash.
    origin: String,
    content: Digest,
}

impl LoadedChart {
    /// Loads what a repository has served as `reference`.
    pub fn load(reference: &ChartRef, packed: &[u8], limits: &Limits) -> Result<Self, Fault> {
        let chart = load_dependency(reference, packed, &mut Allowance::new(limits), limits)?;
        Ok(Self {
            origin: format!("{}-{}.tgz/", reference.name, chart.metadata().version),
            content: Digest::of([packed]),
            chart,
        })
    }

    /// The digest of its archive. It is part of a digest that is stored with generated values.
    /// Changing it needs a migration.
    pub fn content(&self) -> Digest {
        self.content
    }

    /// The chart itself.
    pub fn chart(&self) -> &Chart {
        &self.chart
    }

    /// Renders it for a cluster, as `helm` would after so many upgrades.
    pub fn render(
        &self,
        helm: Helm,
        settings: &ChartSettings,
        upgrades: u64,
        input: &AddonInput,
        host: &mut Host,
        limits: &Limits,
    ) -> Result<RenderedAddon, RenderError> {
        render_with_overrides(
            Renderable {
                chart: &self.chart,
                origin: &self.origin,
                helm,
            },
            settings,
            Json::Object(Map::new()),
            upgrades,
            input,
            host,
            limits,
        )
    }
}
