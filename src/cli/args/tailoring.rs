//! `--stack` and `--addon`: settings that are still files, and a release rendered with them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value as Json;

use super::fetch::Fetcher;
use super::object_file;
use crate::api::{ClusterAddon, ClusterAddonSpec, ClusterStack, ClusterStackSpec};
use crate::cli::{Failure, output};
use crate::helm::{Host, Ledger, Manifest};
use crate::limits::Limits;
use crate::release::offline::{self, Keys};
use crate::release::{AddonInput, ClusterFile, Release, Stage};
use crate::tailor::{ChartSource, EffectiveSettings, StackSettings};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct TailoringArgs {
    /// Take the values and the overrides of the ClusterStack in this file
    #[arg(long, value_name = "FILE")]
    stack: Option<PathBuf>,
    /// Take the settings of the ClusterAddon in this file
    #[arg(long, value_name = "FILE")]
    addon: Option<PathBuf>,
}

impl TailoringArgs {
    pub fn read(&self, limits: &Limits) -> Result<Specs, Failure> {
        Specs::read(self.stack.as_deref(), self.addon.as_deref(), limits)
    }
}

/// What the files say.
#[derive(Clone, Default)]
pub struct Specs {
    pub stack: Option<ClusterStackSpec>,
    pub addon: Option<ClusterAddonSpec>,
}

impl Specs {
    pub fn read(
        stack: Option<&Path>,
        addon: Option<&Path>,
        limits: &Limits,
    ) -> Result<Self, Failure> {
        let stack = stack.map(|it| object_file::read::<ClusterStack>(it, limits));
        let addon = addon.map(|it| object_file::read::<ClusterAddon>(it, limits));
        Ok(Self {
            stack: stack.transpose()?.map(|it| it.spec),
            addon: addon.transpose()?.map(|it| it.spec),
        })
    }

    /// The objects of the class chart.
    pub fn class(
        &self,
        release: &Release,
        namespace: &str,
        limits: &Limits,
    ) -> Result<Vec<Manifest>, Failure> {
        let values = self.stack.as_ref().map(|it| it.class_values.0.clone());
        offline::class_with(
            release,
            namespace,
            &values.unwrap_or_default().into(),
            limits,
        )
        .map_err(|fault| output::failure(&[fault]))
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
        if !own.values_from.is_empty() {
            (effective.warnings).push("valuesFrom is left out, since it needs the cluster".into());
        }
        effective.values.extend(own.values);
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
    pub effective: EffectiveSettings,
}

/// What some charts have rendered.
#[derive(Default)]
pub struct Addons {
    /// Each object, after the namespace of its chart.
    pub objects: Vec<(String, Manifest)>,
    pub warnings: Vec<String>,
}

impl Tailored<'_> {
    /// Those that the stage applies.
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

    /// Those that the release ships, whether they are on or off, and the extra ones.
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

    /// What the charts generate is added to `generated`, and what that holds already is replayed.
    pub fn render(
        &self,
        charts: &[&str],
        generated: &mut Ledger,
        keys: Keys,
        fetcher: &mut Fetcher,
    ) -> Result<Addons, Failure> {
        let (effective, limits, mut extras) = (&self.effective, fetcher.limits(), BTreeMap::new());
        effective.fault.clone().map_or(Ok(()), Err)?;
        for (&name, extra) in charts
            .iter()
            .filter_map(|it| Some((it, effective.extra(it)?)))
        {
            let chart = fetcher.chart(&extra.reference()?);
            extras.insert(
                name,
                ChartSource::Extra(chart.map_err(|why| format!("the extra chart {name}: {why}"))?),
            );
        }
        let own = ChartSource::Release(self.release.clone());
        let (mut namespaces, mut matched, mut warnings) =
            (Vec::new(), BTreeSet::new(), effective.warnings.clone());
        let render = |chart: &str, input: &AddonInput, host: &mut Host| {
            let values = effective.values.iter().filter(|(name, _)| name == chart);
            let values: Vec<Json> = values.map(|(_, it)| it.0.clone().into()).collect();
            let input = AddonInput {
                overrides: &values,
                ..*input
            };
            let origin = extras.get(chart).unwrap_or(&own);
            let (rendered, mut outcome) =
                effective.render(origin, chart, 0, &input, host, &limits)?;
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
            output::report(output::warnings(&warnings));
            return Err(output::failure(&findings.faults));
        }
        warnings.extend(effective.changes.unmatched(|it| matched.contains(it)));
        let objects = namespaces.into_iter().zip(objects).collect();
        Ok(Addons { objects, warnings })
    }
}
