//! What a release asks of a cluster, without its charts.

use std::collections::{BTreeMap, BTreeSet};

use crate::helm::{Constraint, Version};
use crate::release::format::stages::Stages;
use crate::release::{Action, ChartSettings, Reads, ReleaseName, Stage, Step};

/// A summary of a release. Each cluster holds on to it, so a reconcile that renders nothing need
/// not load the release.
#[derive(Clone, Debug)]
pub struct Outline {
    /// The release.
    pub name: ReleaseName,
    /// The Helm that its charts are rendered and applied as.
    pub helm: crate::helm::Helm,
    /// The version of its addons.
    pub addon_version: String,
    /// The addon charts that it ships, whether or not a stage lists them.
    pub charts: BTreeSet<String>,
    /// The `kubeVersion` of each of those that has one.
    pub kube_versions: BTreeMap<String, String>,
    /// The steps of each stage that has any.
    pub stages: Stages,
    /// The author's settings, for the charts that have any.
    pub settings: BTreeMap<String, ChartSettings>,
    /// The Cluster API version of its ClusterClass, if the class chart renders with its own values.
    pub cluster_api_version: Option<String>,
    /// Whether a values template mentions `.ControlPlane`.
    pub reads_control_plane: bool,
    /// Whether a values template mentions `.InfraCluster`.
    pub reads_infra_cluster: bool,
    /// The parts of the Cluster and its provider objects that the values templates can read.
    pub reads: Reads,
}

impl Outline {
    /// Whether the chart's `kubeVersion` excludes this version of Kubernetes.
    pub fn excludes(&self, chart: &str, kubernetes: &str) -> bool {
        let range = self.kube_versions.get(chart);
        let range = range.and_then(|it| Constraint::parse(it).ok());
        (range.zip(Version::parse(kubernetes).ok())).is_some_and(|(range, it)| !range.matches(&it))
    }

    /// Whether `BeforeClusterDelete` is the only stage that applies the chart.
    pub fn is_only_for_deletion(&self, chart: &str) -> bool {
        let applies = |step: &Step| step.action == Action::Apply && step.name == chart;
        let stages = self.stages.iter().filter(|(_, it)| it.iter().any(applies));
        (stages.map(|(stage, _)| *stage)).eq([Stage::BeforeClusterDelete])
    }

    /// The steps of a stage, in order.
    pub fn steps(&self, stage: Stage) -> &[Step] {
        self.stages.get(&stage).map_or(&[], Vec::as_slice)
    }
}
