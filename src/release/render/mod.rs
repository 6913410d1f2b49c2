//! Renders a release's class, and its addons for one cluster. The submodules also read or build the
//! Cluster to render for.

pub mod cluster_file;
pub mod new_cluster;
pub mod offline;
pub mod reads;
pub mod sample;
pub mod values;
pub mod variable;
pub mod worker_class;

use std::fmt;

use serde_json::{Map, Value as Json};

use super::fault::enumerate;
use super::load::packaged::{Packaged, fault_in};
use super::{ChartSettings, Fault, METADATA, Release, ReleaseName};
use crate::helm::{
    ADVICE, Capabilities, Chart, ChartError, Generator, Helm, Host, Manifest, RenderOptions,
    UnreadValue, merge_values,
};
use crate::limits::Limits;
use crate::reason::Reason;
use values::with_floats;

/// Why a chart of a release did not render. No message quotes a value or the output.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RenderError {
    /// A values template failed, or printed no map of values.
    #[error(transparent)]
    ValuesTemplate(Fault),
    /// The chart's `kubeVersion` excludes the cluster.
    #[error(transparent)]
    KubeVersion(Fault),
    /// The chart failed, or printed something other than objects.
    #[error(transparent)]
    Chart(Fault),
    /// The class chart printed no ClusterClass with the release's name.
    #[error(transparent)]
    ClassMissing(Fault),
    /// A patch of the stack or the ClusterAddon cannot be read or applied.
    #[error(transparent)]
    Patch(Fault),
}

impl RenderError {
    /// The reason for a condition.
    pub fn reason(&self) -> Reason {
        match self {
            Self::ValuesTemplate(_) => Reason::ValuesTemplateFailed,
            Self::KubeVersion(_) => Reason::KubeVersionUnsupported,
            Self::Chart(_) => Reason::RenderFailed,
            Self::ClassMissing(_) => Reason::ClusterClassMissing,
            Self::Patch(_) => Reason::PatchFailed,
        }
    }
}

impl From<RenderError> for Fault {
    fn from(error: RenderError) -> Self {
        let (RenderError::ValuesTemplate(fault)
        | RenderError::KubeVersion(fault)
        | RenderError::Chart(fault)
        | RenderError::Patch(fault)
        | RenderError::ClassMissing(fault)) = error;
        fault
    }
}

/// The cluster that an addon is rendered for.
#[derive(Clone, Copy)]
pub struct AddonInput<'a> {
    /// The Cluster, for `.Cluster`.
    pub cluster: &'a Json,
    /// The object of its `controlPlaneRef`, for `.ControlPlane`.
    pub control_plane: Option<&'a Json>,
    /// The object of its `infrastructureRef`, for `.InfraCluster`.
    pub infra_cluster: Option<&'a Json>,
    /// Maps of values that outrank the values template, weakest first.
    pub overrides: &'a [Json],
    /// The cluster's Kubernetes version and APIs.
    pub capabilities: &'a Capabilities,
}

impl AddonInput<'_> {
    fn template_data(&self) -> Json {
        let objects = [
            ("Cluster", Some(self.cluster)),
            ("ControlPlane", self.control_plane),
            ("InfraCluster", self.infra_cluster),
        ];
        (objects.into_iter())
            .filter_map(|(key, object)| Some((key, object?.clone())))
            .collect()
    }
}

/// An addon chart, rendered for one cluster.
pub struct RenderedAddon {
    /// Its CRDs, manifests and hooks.
    pub objects: Vec<Manifest>,
    /// What its values template did not find.
    pub warnings: Vec<Fault>,
    /// The values in the overrides that no template has read.
    pub unread: Vec<UnreadValue>,
    /// What the values template and the overrides gave the chart. They may be secret.
    pub values: Json,
}

impl fmt::Debug for RenderedAddon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "RenderedAddon({} objects)", self.objects.len())
    }
}

impl Release {
    /// Renders the ClusterClass and its templates. The chart's `lookup` finds nothing.
    pub fn render_class(
        &self,
        namespace: &str,
        values: &Json,
        capabilities: &Capabilities,
        generator: &mut Generator,
        limits: &Limits,
    ) -> Result<Vec<Manifest>, RenderError> {
        let input = ClassInput {
            namespace,
            values,
            capabilities,
        };
        let (objects, _) = render_class(&self.name, &self.class, &input, generator, limits)?;
        Ok(objects)
    }

    /// Renders one of the [`chart_names`](Self::chart_names) for a cluster.
    pub fn render_addon(
        &self,
        chart: &str,
        input: &AddonInput,
        host: &mut Host,
        limits: &Limits,
    ) -> Result<RenderedAddon, RenderError> {
        let settings = self.settings.get(chart).cloned().unwrap_or_default();
        self.render_upgraded_addon(chart, &settings, 0, input, host, limits)
    }

    /// Like `render_addon`, with these settings and after a number of upgrades.
    pub fn render_upgraded_addon(
        &self,
        chart: &str,
        settings: &ChartSettings,
        upgrades: u64,
        input: &AddonInput,
        host: &mut Host,
        limits: &Limits,
    ) -> Result<RenderedAddon, RenderError> {
        let addon = self.addons.get(chart).ok_or_else(|| {
            let shipped = enumerate(self.chart_names());
            let message = format!("has no addon chart {chart:?}; its charts: {shipped}");
            RenderError::Chart(Fault::new(self.name.to_string(), message))
        })?;
        let (values, warnings) = match &addon.values {
            Some(template) => {
                let rendered = template.render(&input.template_data(), host, limits);
                let rendered = rendered.map_err(RenderError::ValuesTemplate)?;
                (rendered.values, rendered.warnings)
            }
            None => (Json::Object(Map::new()), Vec::new()),
        };
        let chart = Renderable::from(&addon.chart);
        let rendered =
            render_with_overrides(chart, settings, values, upgrades, input, host, limits)?;
        Ok(RenderedAddon {
            warnings,
            ..rendered
        })
    }
}

/// A chart, with what every render of it needs.
#[derive(Clone, Copy)]
pub(super) struct Renderable<'a> {
    pub chart: &'a Chart,
    /// What its faults call it.
    pub origin: &'a str,
    /// The Helm to render as, whichever the caller's capabilities name.
    pub helm: Helm,
}

impl<'a> From<&'a Packaged> for Renderable<'a> {
    fn from(packaged: &'a Packaged) -> Self {
        Self {
            chart: &packaged.chart,
            origin: &packaged.origin,
            helm: packaged.helm,
        }
    }
}

pub(super) fn render_with_overrides(
    chart: Renderable,
    settings: &ChartSettings,
    mut values: Json,
    upgrades: u64,
    input: &AddonInput,
    host: &mut Host,
    limits: &Limits,
) -> Result<RenderedAddon, RenderError> {
    let mut given = Json::Null;
    for stronger in input.overrides {
        merge_values(&mut values, &with_floats(stronger));
        merge_values(&mut given, stronger);
    }
    let options = RenderOptions {
        release_name: settings.release_name(),
        namespace: settings.namespace(),
        values: &values,
        capabilities: input.capabilities,
        include_crds: true,
        is_upgrade: upgrades > 0,
        limits,
    };
    let (objects, unread) = render(chart, upgrades, &options, &given, host)?;
    Ok(RenderedAddon {
        objects,
        warnings: Vec::new(),
        unread,
        values,
    })
}

struct ClassInput<'a> {
    namespace: &'a str,
    values: &'a Json,
    capabilities: &'a Capabilities,
}

/// Renders a class chart with nothing but its own values. Gives its ClusterClass's API version.
pub(super) fn try_class(
    name: &ReleaseName,
    class: &Packaged,
    kubernetes: &str,
    limits: &Limits,
) -> Result<String, Fault> {
    let capabilities = Capabilities::assumed_by(class.helm).with_kube_version(kubernetes);
    let input = ClassInput {
        namespace: "default",
        values: &Json::Object(Map::new()),
        capabilities: &capabilities.map_err(|error| Fault::new(METADATA, error))?,
    };
    // The output is dropped, so any time will do.
    let mut generator = Generator::fresh(jiff::Timestamp::UNIX_EPOCH);
    let (_, api_version) = render_class(name, class, &input, &mut generator, limits)?;
    Ok(api_version)
}

/// The objects, and the API version of the ClusterClass among them.
fn render_class(
    name: &ReleaseName,
    class: &Packaged,
    input: &ClassInput,
    generator: &mut Generator,
    limits: &Limits,
) -> Result<(Vec<Manifest>, String), RenderError> {
    let options = RenderOptions {
        release_name: &name.series.to_string(),
        namespace: input.namespace,
        values: &with_floats(input.values),
        capabilities: input.capabilities,
        include_crds: false,
        is_upgrade: false,
        limits,
    };
    let lookup = None;
    let host = &mut Host { generator, lookup };
    let (objects, _) = render(class.into(), 0, &options, &Json::Null, host)?;

    let expected = name.class_name();
    let classes: Vec<_> = objects.iter().filter_map(as_cluster_class).collect();
    let Some((_, api_version)) = classes.iter().find(|(name, _)| *name == expected) else {
        // An object's name is no secret: it would be listed in the status if it were applied.
        let found = enumerate(classes.iter().map(|(name, _)| name));
        return Err(RenderError::ClassMissing(class.fault_of_whole(format!(
            "expected a ClusterClass named {expected}, but found {found}; \
             name it {{{{ .Release.Name }}}}-{{{{ .Chart.Version }}}}"
        ))));
    };
    let api_version = (*api_version).to_owned();
    Ok((objects, api_version))
}

/// The name and API version of a ClusterClass.
fn as_cluster_class(manifest: &Manifest) -> Option<(&str, &str)> {
    let object = &manifest.object;
    let version = object["apiVersion"]
        .as_str()?
        .strip_prefix("cluster.x-k8s.io/")?;
    let name = object["metadata"]["name"].as_str()?;
    (object["kind"] == "ClusterClass").then_some((name, version))
}

fn render(
    Renderable {
        chart,
        origin,
        helm,
    }: Renderable,
    upgrades: u64,
    options: &RenderOptions,
    audited: &Json,
    host: &mut Host,
) -> Result<(Vec<Manifest>, Vec<UnreadValue>), RenderError> {
    let options = &RenderOptions {
        capabilities: &options.capabilities.clone().with_helm(helm),
        ..*options
    };
    let revision = upgrades.cast_signed().saturating_add(1);
    let objects = chart.render_revision(revision, options, audited, host);
    objects.map_err(|error| {
        let mut fault = fault_in(origin, &error);
        if chart.needs_newer_helm(&error, options, host.lookup) {
            fault.message = format!("{}; {ADVICE}", fault.message);
        }
        match error {
            ChartError::KubeVersion { .. } => RenderError::KubeVersion(fault),
            _ => RenderError::Chart(fault),
        }
    })
}

#[cfg(test)]
mod tests;
