//! Rendering a release with a stack's and a ClusterAddon's settings, without any cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value as Json;

use super::effective::EffectiveSettings;
use super::given::{Listed, ValuesLayer};
use super::render::ChartSource;
use super::settings::StackSettings;
use crate::api::{ClusterAddonSpec, ClusterStackSpec, value_at};
use crate::capi;
use crate::helm::{Host, Ledger, Manifest};
use crate::limits::Limits;
use crate::release::offline::{self, Keys};
use crate::release::{
    AddonInput, ChartRef, ClusterFile, DEFAULT_NAMESPACE, Fault, LoadedChart, Release, Stage,
};

/// Gets the charts that a stack adds to a release's own.
pub trait ExtraChartLoader {
    fn load_extra(&mut self, chart: &ChartRef) -> Result<Arc<LoadedChart>, String>;
}

/// Why nothing was rendered.
pub enum Error {
    /// The settings are invalid, or name a chart that cannot be had.
    Settings(String),
    /// A chart has failed. The warnings may explain why.
    Render {
        faults: Vec<Fault>,
        warnings: Vec<String>,
    },
}

/// The specs whose settings apply.
#[derive(Clone, Default)]
pub struct Specs {
    pub stack: Option<ClusterStackSpec>,
    pub addon: Option<ClusterAddonSpec>,
}

impl Specs {
    /// The objects of the class chart.
    pub fn class(
        &self,
        release: &Release,
        namespace: &str,
        limits: &Limits,
    ) -> Result<Vec<Manifest>, Error> {
        let values = self.stack.as_ref().map(|it| it.class_values.0.clone());
        offline::class_with(
            release,
            namespace,
            &values.unwrap_or_default().into(),
            limits,
        )
        .map_err(|fault| Error::Render {
            faults: vec![fault],
            warnings: Vec::new(),
        })
    }

    /// The release as the Cluster in the file would get it.
    pub fn tailor<'a>(&self, release: &'a Arc<Release>, file: &'a ClusterFile) -> Tailored<'a> {
        let labels = file.cluster["metadata"]["labels"]
            .as_object()
            .into_iter()
            .flatten();
        let labels =
            labels.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())));
        let stack = self.stack.as_ref().map(|it| StackSettings {
            addon_values: it.addon_values.clone(),
            addon_overrides: it.addon_overrides.clone(),
            chart_pins: BTreeMap::new(),
        });
        let own = self.addon.clone().unwrap_or_default();
        let mut effective = EffectiveSettings::new(
            &release.outline(),
            &stack.unwrap_or_default(),
            &labels.collect(),
            &own,
        );
        if effective.given.values_from().next().is_some() {
            let warning = "valuesFrom is left out, since it needs the cluster; a placeholder stands in at each targetPath";
            effective.warnings.push(warning.into());
        }
        Tailored {
            release,
            file,
            effective,
        }
    }
}

/// A release, fitted to a Cluster.
pub struct Tailored<'a> {
    release: &'a Arc<Release>,
    file: &'a ClusterFile,
    pub(super) effective: EffectiveSettings,
}

/// What some charts have rendered.
#[derive(Default)]
pub struct Addons {
    /// Each object, after the namespace of its chart.
    pub objects: Vec<(String, Manifest)>,
    pub warnings: Vec<String>,
}

impl Tailored<'_> {
    /// The charts that the stage applies.
    pub fn charts_of(&self, stage: Stage) -> Vec<&str> {
        let mut charts = self.release.charts_of(stage);
        let is_free = |chart: &&str| self.release.steps(stage).iter().all(|it| it.name != *chart);
        if stage == Stage::AfterControlPlaneInitialized {
            charts.extend(
                self.effective
                    .added
                    .iter()
                    .map(String::as_str)
                    .filter(is_free),
            );
        }
        charts.retain(|chart| self.effective.disabled.iter().all(|it| it != chart));
        charts
    }

    /// The release's charts, enabled or not, and the extra charts.
    pub fn all_charts(&self) -> Vec<&str> {
        let extra = self
            .effective
            .added
            .iter()
            .filter(|it| self.effective.extra(it).is_some());
        self.release
            .chart_names()
            .chain(extra.map(String::as_str))
            .collect()
    }

    /// Renders the charts. Values in `generated` are reused, and newly generated values are added
    /// to it.
    pub fn render(
        &self,
        charts: &[&str],
        generated: &mut Ledger,
        keys: Keys,
        loader: &mut dyn ExtraChartLoader,
        limits: &Limits,
    ) -> Result<Addons, Error> {
        let (effective, mut extras) = (&self.effective, BTreeMap::new());
        if let Some(why) = &effective.fault {
            return Err(Error::Settings(why.clone()));
        }
        for (&name, extra) in charts
            .iter()
            .filter_map(|it| Some((it, effective.extra(it)?)))
        {
            let reference = extra
                .reference()
                .map_err(|it| Error::Settings(it.message))?;
            let chart = (loader.load_extra(&reference))
                .map_err(|why| Error::Settings(format!("the extra chart {name}: {why}")))?;
            extras.insert(name, ChartSource::Extra(chart));
        }
        let own = ChartSource::Release(self.release.clone());
        let (mut namespaces, mut matched, mut warnings) =
            (Vec::new(), BTreeSet::new(), effective.warnings.clone());
        let render = |chart: &str, input: &AddonInput, host: &mut Host| {
            let layers = effective.given.layers.iter().filter(|(it, _)| it == chart);
            let values: Vec<Json> = layers.filter_map(|(_, it)| self.values_of(it)).collect();
            let input = AddonInput {
                overrides: &values,
                ..*input
            };
            let origin = extras.get(chart).unwrap_or(&own);
            let (rendered, mut outcome) =
                effective.render(origin, chart, 0, &input, host, limits)?;
            namespaces.extend(std::iter::repeat_n(
                effective.settings(chart).namespace().to_owned(),
                rendered.objects.len(),
            ));
            matched.append(&mut outcome.matched);
            warnings.append(&mut outcome.warnings);
            Ok(rendered)
        };
        let (objects, findings) =
            offline::addons_by(render, self.release, charts, self.file, generated, keys);
        warnings.extend(findings.warnings.iter().map(ToString::to_string));
        if !findings.faults.is_empty() {
            let faults = findings.faults;
            return Err(Error::Render { faults, warnings });
        }
        warnings.extend(effective.changes.unmatched(|it| matched.contains(it)));
        let objects = namespaces.into_iter().zip(objects).collect();
        Ok(Addons { objects, warnings })
    }

    /// Puts the copied Secrets before the charts' objects. They have no data, which only the
    /// management cluster knows.
    pub fn add_copies(&self, addons: &mut Addons) {
        let cluster = capi::key_of(&self.file.cluster);
        let copies = self.effective.given.copies(&cluster);
        let warning = "the copied Secrets have no data here, since that needs the cluster";
        (addons.warnings).extend((!copies.is_empty()).then(|| warning.into()));
        let copies = (copies.iter()).map(|it| (DEFAULT_NAMESPACE.to_owned(), it.manifest()));
        addons.objects.splice(..0, copies);
    }

    /// A chart may insist on a value that comes through `targetPath`, so it gets a placeholder. No
    /// image's name can contain that.
    fn values_of(&self, layer: &ValuesLayer) -> Option<Json> {
        match layer {
            ValuesLayer::Inline(values) => Some(values.0.clone().into()),
            ValuesLayer::From(listed @ Listed { entry, .. }) => {
                let path = entry.target_path.as_ref().filter(|_| !entry.optional)?;
                let cluster = capi::key_of(&self.file.cluster);
                let name = self.effective.given.source_of(listed, &cluster).name;
                let placeholder = format!("(key {} of {} {name})", entry.key, entry.kind.as_str());
                Some(value_at(path, placeholder.into()))
            }
        }
    }
}
