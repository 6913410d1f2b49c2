//! What a release is: its name, its assets, its stages, and how it renders.
//!
//! Loading does no I/O, and so takes three steps with the caller's downloads between them:
//! [`select_assets`], then [`Unbundled::load`], then [`Unbundled::complete`].
//! [`inspect`] runs the same checks, and goes on past every fault.
//!
//! An author starts with a [`skeleton`], builds it as a [`StackFolder`], and has a [`Checker`]
//! render it [`offline`]. These use local files, and leave downloads to a [`ChartDownloader`].

mod author;
mod fault;
#[cfg(test)]
mod fixture;
mod format;
mod load;
mod name;
mod render;
mod validate;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

pub use author::stack_folder::StackFolder;
pub use author::{draft, skeleton};
pub use fault::{Fault, Faults, Findings};
pub use format::asset_names::{CHECKSUMS, METADATA, SIGNATURE};
pub use format::chart_settings::{ChartSettings, DEFAULT_NAMESPACE, IgnoreRule};
pub use format::checksums;
pub use format::dependency::{ChartDownloader, ChartRef, Downloads, is_dependency_asset};
pub use format::metadata::{Components, Metadata, Versions};
pub use format::stages::{Action, Stage, Step, Wait, WaitObject};
pub use format::wait::{Verdict, WaitError};
pub use load::assets::{
    Assets, form_asset, is_worth_inspecting, name_from_asset, read_metadata, select_assets,
};
pub use load::disk;
pub use load::extra::LoadedChart;
pub use load::outline::Outline;
pub use load::{FOLDER_VALUES, Inspection, Unbundled, inspect};
pub use name::error::NameError;
pub use name::kubernetes::{KubernetesMinor, KubernetesVersion, has_reached};
pub use name::version::{Version, newest};
pub use name::{ReleaseName, Series};
pub use render::cluster_file::{ClusterFile, ClusterFileError};
pub(crate) use render::new_cluster::{NewCluster, VariableCheck, set_variables};
pub use render::offline;
pub use render::reads::Reads;
pub(crate) use render::values::{is_same_value, with_floats};
pub use render::variable::{Variable, is_cidr};
pub(crate) use render::worker_class::{WorkerClass, worker_classes};
pub use render::{AddonInput, RenderError, RenderedAddon};
pub use validate::check::{Checker, Validation};
pub use validate::fields::BUILTIN;
pub use validate::publishing;

use crate::helm::{Chart, Digest, Helm};
use crate::limits::Limits;
use format::stages::Stages;
use load::packaged::{Packaged, fault_in};
use render::values::ValuesTemplate;

/// A valid release with all of its dependencies, parsed and ready to render.
pub struct Release {
    name: ReleaseName,
    content: Digest,
    metadata: Metadata,
    class: Packaged,
    addons: BTreeMap<String, Addon>,
    stages: Stages,
    settings: BTreeMap<String, ChartSettings>,
    cluster_api_version: Option<String>,
    outline: OnceLock<Arc<Outline>>,
    warnings: Vec<Fault>,
}

struct Addon {
    chart: Packaged,
    values: Option<ValuesTemplate>,
}

impl Release {
    /// The name that it was loaded under, and that its content agrees with.
    pub fn name(&self) -> &ReleaseName {
        &self.name
    }

    /// The digest of the release's assets. It is part of a digest that is stored with generated
    /// values. Changing it needs a migration.
    pub fn content(&self) -> Digest {
        self.content
    }

    /// Its `metadata.yaml`, with every version in its canonical spelling.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// What its author probably did not intend, as far as loading it shows.
    pub fn warnings(&self) -> &[Fault] {
        &self.warnings
    }

    /// Whether its addons behave as under Helm's `install` and `upgrade`, because it names its Helm.
    pub fn follows_helm(&self) -> bool {
        self.metadata.helm.is_some()
    }

    /// The Helm version whose behavior its charts are rendered and applied with.
    pub fn helm(&self) -> Helm {
        self.class.helm
    }

    /// The steps of a stage, in order. A single-chart release has one, in the first stage.
    pub fn steps(&self, stage: Stage) -> &[Step] {
        self.stages.get(&stage).map_or(&[], Vec::as_slice)
    }

    /// The charts that a stage applies, each once.
    pub fn charts_of(&self, stage: Stage) -> Vec<&str> {
        let mut charts = Vec::new();
        for step in self.steps(stage) {
            if step.action == Action::Apply && !charts.contains(&step.name.as_str()) {
                charts.push(&step.name);
            }
        }
        charts
    }

    /// The addon charts that it ships, whether or not a stage lists them.
    pub fn chart_names(&self) -> impl Iterator<Item = &str> {
        self.addons.keys().map(String::as_str)
    }

    /// The addon chart in this folder.
    pub fn chart(&self, folder: &str) -> Option<&Chart> {
        self.addons.get(folder).map(|it| &it.chart.chart)
    }

    /// The values of an addon chart, or without a name of the class chart, before any template or user sets one.
    pub fn default_values(
        &self,
        chart: Option<&str>,
        limits: &Limits,
    ) -> Result<serde_json::Value, Fault> {
        let addon = chart.and_then(|it| self.addons.get(it));
        let packaged = addon.map_or(&self.class, |it| &it.chart);
        (packaged.chart.default_values(self.helm(), limits))
            .map_err(|error| fault_in(&packaged.origin, &error))
    }

    /// The Cluster API version of its ClusterClass, such as `v1beta1`.
    ///
    /// Unknown if the class chart does not render with its own values alone.
    pub fn cluster_api_version(&self) -> Option<&str> {
        self.cluster_api_version.as_deref()
    }

    /// All that is needed to plan for a cluster. The clusters of a release share it.
    pub fn outline(&self) -> Arc<Outline> {
        (self.outline.get_or_init(|| Arc::new(self.make_outline()))).clone()
    }

    fn make_outline(&self) -> Outline {
        Outline {
            name: self.name.clone(),
            helm: self.helm(),
            addon_version: self.metadata.versions.components.cluster_addon.clone(),
            charts: self.addons.keys().cloned().collect(),
            kube_versions: (self.addons.iter())
                .map(|(name, it)| (name.clone(), it.chart.chart.metadata().kube_version.clone()))
                .filter(|(_, range)| !range.is_empty())
                .collect(),
            stages: self.stages.clone(),
            settings: self.settings.clone(),
            cluster_api_version: self.cluster_api_version.clone(),
            reads_control_plane: self.values_template_reads("ControlPlane"),
            reads_infra_cluster: self.values_template_reads("InfraCluster"),
            reads: Reads::new(self.values_templates().flat_map(ValuesTemplate::reads)),
        }
    }

    fn values_template_reads(&self, key: &str) -> bool {
        self.values_templates().any(|it| it.mentions(key))
    }

    fn values_templates(&self) -> impl Iterator<Item = &ValuesTemplate> {
        self.addons.values().filter_map(|it| it.values.as_ref())
    }
}

impl fmt::Debug for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Release({})", self.name)
    }
}
