//! A chart together with its place in a release, so that its faults name the asset.

use std::collections::BTreeSet;
use std::fmt::Display;

use crate::helm::{Allowance, Chart, ChartError, ChartMetadata, Helm, unpack};
use crate::limits::Limits;
use crate::release::format::document::Document;
use crate::release::format::layout::{self, CHART_FILE, Folder};
use crate::release::{ChartRef, Downloads, Fault, Findings};

pub(crate) struct Packaged {
    pub chart: Chart,
    /// The asset and the folder in it, with a final slash.
    pub origin: String,
    /// The Helm version that the chart's release names.
    pub helm: Helm,
    /// Its `Chart.yaml`, for the lines of faults.
    manifest: Document,
    /// The dependencies that are yet to be added.
    pub unbundled: BTreeSet<ChartRef>,
}

impl Packaged {
    /// Loads a chart, and checks its templates and that its dependencies can be had.
    pub fn load(
        asset: &str,
        folder: Folder,
        helm: Helm,
        allowance: &mut Allowance,
        limits: &Limits,
        findings: &mut Findings,
    ) -> Option<Self> {
        let origin = format!("{asset}/{}", folder.prefix);
        let manifest = folder.files.get(CHART_FILE).cloned().unwrap_or_default();
        let manifest = Document::read(&format!("{origin}{CHART_FILE}"), &manifest, limits);
        let manifest = findings.keep(manifest)?;
        let chart = Chart::from_files(folder.files, allowance, limits);
        let chart = findings.keep(chart.map_err(|error| fault_in(&origin, &error)))?;
        let mut packaged = Self {
            chart,
            origin,
            helm,
            manifest,
            unbundled: BTreeSet::new(),
        };
        for error in packaged.chart.check_templates(helm) {
            findings.faults.push(packaged.fault(&error));
        }
        for (dependency, bundled) in packaged.chart.stale_dependencies() {
            let (name, version) = (&dependency.name, &dependency.version);
            let message = format!(
                "charts/ has {name} {bundled}, not {version}; remove it there, so that the right one is fetched"
            );
            findings
                .warnings
                .push(packaged.fault_of_dependency(name, version, "version", message));
        }
        packaged.unbundled = packaged.references(findings);
        Some(packaged)
    }

    fn references(&self, findings: &mut Findings) -> BTreeSet<ChartRef> {
        let missing = self.chart.missing_dependencies();
        let references = missing.iter().filter_map(|dependency| {
            let (name, version) = (&dependency.name, &dependency.version);
            let reference =
                ChartRef::new(&dependency.repository, name, version).map_err(|why| {
                    self.fault_of_dependency(name, version, why.key(),
                    format_args!(
                        "the dependency {name} is not in charts/, and cannot be fetched because \
                         it {why}; bundle it with `helm dependency update`"
                    ),
                )
                });
            findings.keep(reference)
        });
        references.collect()
    }

    /// Adds the unbundled dependencies. They count against the allowance of the chart's asset.
    pub fn add_dependencies(
        &mut self,
        fetched: &Downloads,
        allowance: &mut Allowance,
        limits: &Limits,
        findings: &mut Findings,
    ) {
        for reference in std::mem::take(&mut self.unbundled) {
            let loaded = match fetched.get(&reference) {
                Some(Ok(packed)) => load_dependency(&reference, packed, allowance, limits),
                Some(Err(why)) => Err(self.unfetched(&reference, why)),
                None => Err(self.unfetched(&reference, "this dependency was not fetched")),
            };
            if let Some(dependency) = findings.keep(loaded) {
                let origin = format!("{}-{}.tgz/", reference.name, dependency.metadata().version);
                for error in dependency.check_templates(self.helm) {
                    findings.faults.push(fault_in(&origin, &error));
                }
                self.chart.add_dependency(dependency);
            }
        }
    }

    fn unfetched(&self, reference: &ChartRef, why: &str) -> Fault {
        self.fault_of_dependency(&reference.name, &reference.version, "name", why)
    }

    /// A fault at one key of a dependency in `Chart.yaml`.
    fn fault_of_dependency(
        &self,
        name: &str,
        version: &str,
        key: &str,
        message: impl Display,
    ) -> Fault {
        let declared = self.chart.metadata().dependencies.iter().flatten();
        let before = declared.take_while(|other| other.name != name || other.version != version);
        self.manifest
            .fault(&["dependencies", &before.count().to_string(), key], message)
    }

    /// Places an error of this chart in the release.
    pub fn fault(&self, error: &ChartError) -> Fault {
        fault_in(&self.origin, error)
    }

    /// A fault of the chart as a whole.
    pub fn fault_of_whole(&self, message: String) -> Fault {
        Fault::new(self.origin.trim_end_matches('/'), message)
    }

    /// A fault of the template that a manifest names as its source, which starts with the chart's name.
    pub fn fault_of_template(&self, source: &str, message: String) -> Fault {
        let path = source.split_once('/').map_or(source, |(_, path)| path);
        Fault::new(format!("{}{path}", self.origin), message)
    }

    /// A fault at the `version` of its `Chart.yaml`.
    pub fn fault_of_version(&self, message: String) -> Fault {
        self.manifest.fault(&["version"], message)
    }
}

pub(crate) fn load_dependency(
    reference: &ChartRef,
    packed: &[u8],
    allowance: &mut Allowance,
    limits: &Limits,
) -> Result<Chart, Fault> {
    let place = format!("dependency {reference}");
    let files = unpack(packed, allowance).map_err(|error| Fault::new(&place, error))?;
    let folder = layout::single_chart(&files).map_err(|error| Fault::new(&place, error))?;
    let chart = Chart::from_files(folder.files, allowance, limits)
        .map_err(|error| Fault::new(&place, error))?;
    let ChartMetadata { name, version, .. } = chart.metadata();
    if !reference.is_met_by(name, version) {
        let message = format!("the repository served {name} {version} in its place");
        return Err(Fault::new(place, message));
    }
    Ok(chart)
}

pub(crate) fn fault_in(origin: &str, error: &ChartError) -> Fault {
    match error.place() {
        Some((file, position)) => Fault::new(format!("{origin}{file}"), error.cause())
            .at(position)
            .showing(error.excerpt()),
        None => Fault::new(origin.trim_end_matches('/'), error.cause()),
    }
}
