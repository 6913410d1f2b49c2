//! Loads a [`Release`] from its assets, and collects every fault on the way. The submodules also
//! read and write releases on disk, and load extra charts.

pub mod assets;
pub mod disk;
pub mod extra;
pub mod outline;
pub mod packaged;

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use super::format::asset_names::{STAGES, VALUES};
use super::format::checksums;
use super::format::layout::{self, Folder};
use super::format::stages::{self, Stages};
use super::render::values::ValuesTemplate;
use super::{
    Addon, ChartRef, ChartSettings, Downloads, Fault, Faults, Findings, METADATA, Metadata,
    Release, ReleaseName, Version, render,
};
use crate::helm::{Allowance, Digest, Files, Helm, unpack};
use crate::limits::Limits;
use assets::Selection;
use packaged::Packaged;

/// What the one chart of the single-chart form is called.
const SINGLE_CHART: &str = "cluster-addon";
/// The values template in a chart folder of the multi-stage form.
pub const FOLDER_VALUES: &str = "overwrite.yaml";

/// A release without faults so far, whose charts may still lack dependencies.
pub struct Unbundled(Inspection);

impl Unbundled {
    /// Loads the assets that [`select_assets`](super::select_assets) chose.
    pub fn load(
        name: &ReleaseName,
        assets: &BTreeMap<String, Bytes>,
        limits: &Limits,
    ) -> Result<Self, Faults> {
        let inspection = inspect(name, assets, limits);
        if inspection.findings.faults.is_empty() {
            Ok(Self(inspection))
        } else {
            Err(Faults(inspection.findings.faults))
        }
    }

    /// The charts to fetch, each once.
    pub fn dependencies(&self) -> Vec<ChartRef> {
        self.0.dependencies()
    }

    /// Adds the fetched charts.
    ///
    /// A class chart that fails to render is not refused here, since the values and APIs that
    /// it is given later may be all it lacks. [`Release::render_class`] has the last word.
    pub fn complete(
        self,
        fetched: &BTreeMap<ChartRef, Bytes>,
        limits: &Limits,
    ) -> Result<Release, Faults> {
        let mut parts = self.0;
        let fetched = fetched
            .iter()
            .map(|(chart, packed)| (chart.clone(), Ok(packed.clone())));
        parts.add_dependencies(&fetched.collect(), limits);
        // Loading does not wait for the memory budget of renders, so this render gets a small
        // limit.
        let trial = limits.narrowed_to(32 << 20);
        let cluster_api_version = parts.try_class(&trial).and_then(Result::ok);
        let (release, findings) = parts.assemble(cluster_api_version);
        release.ok_or(Faults(findings.faults))
    }
}

/// As much of a release as could be loaded, and what is wrong with it so far.
pub struct Inspection {
    name: ReleaseName,
    content: Digest,
    metadata: Option<Metadata>,
    class: Option<Packaged>,
    /// Whether the class chart has no fault of its own, so that rendering it can tell us more.
    class_is_sound: bool,
    helm: Helm,
    addons: BTreeMap<String, Addon>,
    stages: Stages,
    settings: BTreeMap<String, ChartSettings>,
    class_allowance: Allowance,
    addon_allowance: Allowance,
    findings: Findings,
}

/// Checks all that can be checked without dependencies, whatever else is wrong.
pub fn inspect(
    name: &ReleaseName,
    assets: &BTreeMap<String, Bytes>,
    limits: &Limits,
) -> Inspection {
    let mut findings = Findings::default();
    let offered: Vec<&str> = assets.keys().map(String::as_str).collect();
    let metadata = assets.get(METADATA).map(Bytes::as_ref);
    let selection = Selection::make(name, metadata, &offered, limits, &mut findings);
    findings.faults.extend(checksums::check(assets));
    let mut parts = Inspection {
        name: name.clone(),
        content: Digest::of(assets.values().map(Bytes::as_ref)),
        // While metadata.yaml has faults, no chart is blamed for its Helm.
        helm: (selection.metadata.as_ref()).map_or(Helm::NEWEST, |it| it.helm.unwrap_or_default()),
        metadata: selection.metadata,
        class: None,
        class_is_sound: false,
        addons: BTreeMap::new(),
        stages: Stages::new(),
        settings: BTreeMap::new(),
        class_allowance: Allowance::new(limits),
        addon_allowance: Allowance::new(limits),
        findings,
    };
    let tarball = |asset| Some((asset, assets.get(asset)?.as_ref()));
    if let Some(class) = selection.class.and_then(tarball) {
        parts.load_class(class, limits);
    }
    let addon = selection.addon.and_then(tarball);
    let values = assets.get(VALUES).map(Bytes::as_ref);
    if let Some(stages) = assets.get(STAGES) {
        parts.load_multi_stage(addon, stages, limits);
        if values.is_some() {
            let message = format!("is not read, because {STAGES} selects the multi-stage form");
            parts.findings.warnings.push(Fault::new(VALUES, message));
        }
    } else {
        parts.load_single_chart(addon, values, limits);
    }
    parts
}

/// An asset's name and content.
type Tarball<'a> = (&'a str, &'a [u8]);

fn unpack_asset<T>(
    (asset, packed): Tarball,
    allowance: &mut Allowance,
    find_charts: fn(&Files) -> Result<T, layout::Error>,
) -> Result<T, Fault> {
    let files = unpack(packed, allowance).map_err(|error| Fault::new(asset, error))?;
    find_charts(&files).map_err(|error| Fault::new(asset, error))
}

impl Inspection {
    /// The charts to fetch, each once.
    pub fn dependencies(&self) -> Vec<ChartRef> {
        let addons = self.addons.values().map(|addon| &addon.chart);
        let charts = self.class.iter().chain(addons);
        let distinct: BTreeSet<&ChartRef> = charts.flat_map(|chart| &chart.unbundled).collect();
        distinct.into_iter().cloned().collect()
    }

    /// Checks the fetched charts, and that the class chart renders its ClusterClass.
    /// Without a fault, there is a release.
    pub fn finish(mut self, fetched: &Downloads, limits: &Limits) -> (Option<Release>, Findings) {
        self.add_dependencies(fetched, limits);
        let cluster_api_version = self
            .try_class(limits)
            .and_then(|rendered| self.findings.keep(rendered));
        self.assemble(cluster_api_version)
    }

    fn assemble(self, cluster_api_version: Option<String>) -> (Option<Release>, Findings) {
        let parts = self
            .metadata
            .zip(self.class)
            .filter(|_| self.findings.faults.is_empty());
        let release = parts.map(|(metadata, class)| Release {
            name: self.name,
            content: self.content,
            metadata,
            class,
            addons: self.addons,
            stages: self.stages,
            settings: self.settings,
            cluster_api_version,
            outline: std::sync::OnceLock::new(),
            warnings: self.findings.warnings.clone(),
        });
        (release, self.findings)
    }

    fn load_class(&mut self, tarball: Tarball, limits: &Limits) {
        let (allowance, findings) = (&mut self.class_allowance, &mut self.findings);
        let faults_before = findings.faults.len();
        self.class = findings
            .keep(unpack_asset(tarball, allowance, layout::single_chart))
            .and_then(|folder| {
                Packaged::load(tarball.0, folder, self.helm, allowance, limits, findings)
            });
        if let Some(class) = &self.class {
            let (found, expected) = (&class.chart.metadata().version, &self.name.version);
            if found.parse::<Version>().ok().as_ref() != Some(expected) {
                findings.faults.push(class.fault_of_version(format!(
                    "the class chart has version {found}, but the release is {expected}; \
                     make them agree"
                )));
            }
        }
        self.class_is_sound = findings.faults.len() == faults_before;
    }

    fn load_single_chart(
        &mut self,
        tarball: Option<Tarball>,
        values: Option<&[u8]>,
        limits: &Limits,
    ) {
        self.stages = stages::single(SINGLE_CHART);
        let values =
            values.and_then(|bytes| self.findings.keep(ValuesTemplate::parse(VALUES, bytes)));
        let Some(tarball @ (asset, _)) = tarball else {
            return;
        };
        let folder = unpack_asset(tarball, &mut self.addon_allowance, layout::single_addon);
        let Some(folder) = self.findings.keep(folder) else {
            return;
        };
        if folder.files.contains_key(FOLDER_VALUES) {
            self.findings.warnings.push(Fault::new(
                format!("{asset}/{}{FOLDER_VALUES}", folder.prefix),
                format_args!("is not read: without {STAGES}, the values template is {VALUES}"),
            ));
        }
        self.load_addon(SINGLE_CHART.to_owned(), asset, folder, values, limits);

        let Some((addon, metadata)) = self.addons.get(SINGLE_CHART).zip(self.metadata.as_ref())
        else {
            return;
        };
        let found = &addon.chart.chart.metadata().version;
        let expected = &metadata.versions.components.cluster_addon;
        if found != expected {
            let message =
                format!("the addon chart has version {found}, but {METADATA} says {expected}");
            self.findings
                .warnings
                .push(addon.chart.fault_of_version(message));
        }
    }

    fn load_multi_stage(&mut self, tarball: Option<Tarball>, stages: &[u8], limits: &Limits) {
        let folders = tarball.and_then(|tarball| {
            let folders = unpack_asset(tarball, &mut self.addon_allowance, layout::chart_folders);
            Some((tarball.0, self.findings.keep(folders)?))
        });
        let names = (folders.as_ref()).map(|(_, folders)| folders.keys().cloned().collect());
        (self.stages, self.settings) =
            stages::read(stages, names.as_ref(), limits, &mut self.findings);
        let Some((asset, folders)) = folders else {
            return;
        };
        // A step that has a fault of its own is not among the stages.
        let is_understood = self
            .findings
            .faults
            .iter()
            .all(|fault| fault.file != STAGES);
        for (name, folder) in folders {
            let is_optional = self.settings.get(&name).is_some_and(|it| it.optional);
            if is_understood
                && !is_optional
                && self.stages.values().flatten().all(|step| step.name != name)
            {
                let message = format!(
                    "no stage of {STAGES} names the chart {name}, so no new cluster gets it"
                );
                self.findings.warnings.push(Fault::new(
                    format!("{asset}/{}{}", folder.prefix, layout::CHART_FILE),
                    message,
                ));
            }
            let file = format!("{asset}/{}{FOLDER_VALUES}", folder.prefix);
            let values = (folder.files.get(FOLDER_VALUES))
                .and_then(|bytes| self.findings.keep(ValuesTemplate::parse(&file, bytes)));
            self.load_addon(name, asset, folder, values, limits);
        }
    }

    fn load_addon(
        &mut self,
        name: String,
        asset: &str,
        folder: Folder,
        values: Option<ValuesTemplate>,
        limits: &Limits,
    ) {
        let allowance = &mut self.addon_allowance;
        if let Some(chart) = Packaged::load(
            asset,
            folder,
            self.helm,
            allowance,
            limits,
            &mut self.findings,
        ) {
            self.addons.insert(name, Addon { chart, values });
        }
    }

    fn add_dependencies(&mut self, fetched: &Downloads, limits: &Limits) {
        let findings = &mut self.findings;
        if let Some(class) = &mut self.class {
            let faults_before = findings.faults.len();
            class.add_dependencies(fetched, &mut self.class_allowance, limits, findings);
            self.class_is_sound &= findings.faults.len() == faults_before;
        }
        for Addon { chart, .. } in self.addons.values_mut() {
            chart.add_dependencies(fetched, &mut self.addon_allowance, limits, findings);
        }
        // Charts that share a dependency have each reported its faults.
        let mut seen = BTreeSet::new();
        findings.faults.retain(|fault| seen.insert(fault.clone()));
    }

    /// Renders a sound class chart with its own values, and gives its ClusterClass's API version.
    fn try_class(&self, limits: &Limits) -> Option<Result<String, Fault>> {
        let class = self.class.as_ref().filter(|_| self.class_is_sound)?;
        let kubernetes = self.metadata.as_ref().map_or_else(
            || format!("v{}.0", self.name.series.kubernetes()),
            |metadata| metadata.versions.kubernetes.clone(),
        );
        Some(render::try_class(&self.name, class, &kubernetes, limits))
    }
}

#[cfg(test)]
mod tests;
