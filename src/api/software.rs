//! The charts and images of a cluster, in a ClusterAddon's status.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The charts and images that the operator has put into a cluster, and has not removed since.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Software {
    /// One entry for each chart folder.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub charts: Vec<InstalledChart>,
    /// The folders of charts that the cluster may have, and that could not be rendered to find out more.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unrecorded: Vec<String>,
    /// Whether entries are left out, because the record would exceed 32 KiB.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
}

/// What a cluster has of one chart folder.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstalledChart {
    /// The chart's folder in the release, or the name of an extra chart.
    pub folder: String,
    /// The chart whose objects were sent last.
    #[serde(flatten)]
    pub chart: ChartVersion,
    /// Its subcharts, at any depth, that have objects in this cluster.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subcharts: Vec<ChartVersion>,
    /// Earlier versions of the chart and its subcharts, some of whose objects are not replaced or pruned yet.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<ChartVersion>,
    /// Whether the chart was applied only in part.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
    /// The full names of the images in its objects, after `imageMirrors`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<String>,
    /// Whether an image is left out, because its name has a value from a Secret.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub images_withheld: bool,
}

/// A chart, as its `Chart.yaml` names it.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
pub struct ChartVersion {
    /// The chart's name.
    pub name: String,
    /// The chart's version.
    pub version: String,
}

impl ChartVersion {
    /// This chart and its subcharts. A wrapper with the name of its subchart is left out, since its
    /// version says nothing of the software of that name.
    pub fn with<'a>(&'a self, subcharts: &'a [Self]) -> impl Iterator<Item = &'a Self> {
        let is_wrapper = (subcharts.iter()).any(|it| it.name.eq_ignore_ascii_case(&self.name));
        (!is_wrapper).then_some(self).into_iter().chain(subcharts)
    }
}
