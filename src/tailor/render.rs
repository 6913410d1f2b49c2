//! Rendering one chart as a cluster is to have it.

use std::sync::Arc;

use super::changes::Outcome;
use super::effective::EffectiveSettings;
use super::given::PlannedCopy;
use crate::capi;
use crate::helm::{Chart, Digest, Host};
use crate::limits::Limits;
use crate::release::{AddonInput, LoadedChart, Release, RenderError, RenderedAddon};
use crate::text::enumerate;

/// Where a chart is.
pub enum ChartSource {
    /// Among the release's own.
    Release(Arc<Release>),
    /// It is an extra chart.
    Extra(Arc<LoadedChart>),
}

impl ChartSource {
    /// Whether new values count as an upgrade. A chart from a repository was written for Helm.
    pub fn follows_helm(&self) -> bool {
        match self {
            Self::Release(release) => release.follows_helm(),
            Self::Extra(_) => true,
        }
    }

    /// The chart that is rendered for this folder.
    pub fn chart(&self, folder: &str) -> Option<&Chart> {
        match self {
            Self::Release(release) => release.chart(folder),
            Self::Extra(extra) => Some(extra.chart()),
        }
    }

    /// The digest of its content.
    pub fn content(&self) -> Digest {
        match self {
            Self::Release(release) => release.content(),
            Self::Extra(chart) => chart.content(),
        }
    }
}

impl EffectiveSettings {
    /// Renders the chart, and then patches its objects and mirrors their images. `input` has the values.
    pub fn render(
        &self,
        origin: &ChartSource,
        chart: &str,
        upgrades: u64,
        input: &AddonInput,
        host: &mut Host,
        limits: &Limits,
    ) -> Result<(RenderedAddon, Outcome), RenderError> {
        let settings = self.settings(chart);
        let mut rendered = match origin {
            ChartSource::Release(release) => {
                release.render_upgraded_addon(chart, &settings, upgrades, input, host, limits)?
            }
            ChartSource::Extra(extra) => {
                extra.render(self.helm, &settings, upgrades, input, host, limits)?
            }
        };
        let mut outcome =
            (self.changes).apply(&mut rendered.objects, settings.namespace(), limits)?;
        let (objects, cluster) = (&mut rendered.objects, capi::key_of(input.cluster));
        outcome.replacing = (self.given).leave_out_copied(objects, settings.namespace(), &cluster);
        (outcome.warnings).extend(
            outcome
                .replacing
                .iter()
                .map(PlannedCopy::replacement_warning),
        );
        if !rendered.unread.is_empty() {
            let unread = enumerate(&rendered.unread, ", ");
            (outcome.warnings).insert(0, format!("no template reads the value {unread}"));
        }
        for warning in &mut outcome.warnings {
            *warning = format!("chart {chart}: {warning}");
        }
        Ok((rendered, outcome))
    }
}
