//! A stack's settings for its addons, which are part of a revision.

use std::collections::BTreeMap;

use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use crate::api::{AddonOverride, ClusterStackRelease, ExtraChart, Values, annotation};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::ChartRef;
use crate::stored::StoredAnnotation;

const CHART_PINS: StoredAnnotation = StoredAnnotation {
    name: annotation::CHART_PINS,
    version: 1,
    damaged: Reason::InvalidPins,
    remedy: "restore it, or remove it to pin the charts anew",
};

/// A stack's addon settings, which are the same for every cluster. A Cluster's labels select among
/// the overrides.
///
/// The digest of their JSON form is stored. Changing that form needs a migration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StackSettings {
    /// The stack's `addonValues`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub addon_values: BTreeMap<String, Values>,
    /// Its `addonOverrides`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub addon_overrides: Vec<AddonOverride>,
    /// The digest of each of their extra charts that has been fetched, by its [label](ExtraChart::label).
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub chart_pins: BTreeMap<String, String>,
}

/// The annotation that pins extra charts to the content that was first fetched. Changing its key or
/// format needs a migration.
#[derive(Default, Serialize, Deserialize)]
pub struct ChartPins {
    /// Digests, by label.
    pub charts: BTreeMap<String, String>,
}

impl ChartPins {
    /// Empty if the release has none.
    pub fn of(release: &ClusterStackRelease) -> Result<Self, Problem> {
        Ok(CHART_PINS.read(&release.metadata)?.unwrap_or_default())
    }

    /// Writes the pins into the release's annotations.
    pub fn note_in(&self, release: &mut ClusterStackRelease) {
        let annotations = release.annotations_mut();
        if self.charts.is_empty() {
            annotations.remove(CHART_PINS.name);
        } else {
            annotations.insert(CHART_PINS.name.into(), CHART_PINS.encode_sorted(self));
        }
    }
}

impl StackSettings {
    /// The settings that the release has now.
    pub fn of(release: &ClusterStackRelease) -> Self {
        let mut settings = Self {
            addon_values: release.spec.addon_values.clone(),
            addon_overrides: release.spec.addon_overrides.clone(),
            chart_pins: BTreeMap::new(),
        };
        let mut pins = ChartPins::of(release).unwrap_or_default().charts;
        let labels: Vec<_> = settings.extra_charts().map(ExtraChart::label).collect();
        pins.retain(|label, _| labels.contains(label));
        settings.chart_pins = pins;
        settings
    }

    /// The extra charts of all overrides.
    pub fn extra_charts(&self) -> impl Iterator<Item = &ExtraChart> {
        self.addon_overrides.iter().flat_map(|it| &it.extra_charts)
    }

    /// The extra charts that have been fetched, each with its digest.
    pub fn pinned_charts(&self) -> impl Iterator<Item = (&ExtraChart, &str)> {
        (self.extra_charts()).filter_map(|it| Some((it, &**self.chart_pins.get(&it.label())?)))
    }

    /// An extra chart that has not been fetched yet, if there is one.
    pub fn unpinned(&self) -> Option<&ExtraChart> {
        (self.extra_charts()).find(|it| !self.chart_pins.contains_key(&it.label()))
    }
}

impl ExtraChart {
    fn chart_name(&self) -> &str {
        self.chart.as_deref().unwrap_or(&self.name)
    }

    /// The key under which the chart's pin is stored. Changing it needs a migration.
    pub(crate) fn label(&self) -> String {
        let repository = self.repository.trim_end_matches('/');
        format!("{} {} from {repository}", self.chart_name(), self.version)
    }

    pub(crate) fn reference(&self) -> Result<ChartRef, Problem> {
        ChartRef::parse(&self.repository, self.chart_name(), &self.version).map_err(|why| {
            Problem::stall(
                Reason::InvalidSpec,
                format!("the extra chart {} {why}", self.name),
            )
        })
    }
}
