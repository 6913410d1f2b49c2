//! Every check of a release: the operator's own, and then a trial render for one Cluster.

use std::collections::BTreeSet;
use std::path::Path;

use crate::helm::{Ledger, Manifest};
use crate::limits::Limits;
use crate::release::render::offline::{self, Keys};
use crate::release::{
    Assets, ChartDownloader, ClusterFile, ClusterFileError, Downloads, Fault, Findings,
    KubernetesVersion, METADATA, Release, ReleaseName, inspect,
};

const NAMESPACE: &str = "default";

type FurtherCheck<'a> = &'a mut dyn FnMut(&Release) -> Vec<Fault>;

/// What the checks need besides the release.
pub struct Checker<'a> {
    /// The file of the Cluster to render the addons for. Without one, a sample is used.
    pub cluster: Option<&'a Path>,
    /// What loading and rendering may cost.
    pub limits: Limits,
    /// Gets the dependencies that the release does not bundle.
    pub downloader: &'a mut dyn ChartDownloader,
    /// Finds further faults of a release whose class renders.
    pub further: Option<FurtherCheck<'a>>,
}

/// What the checks have found.
pub struct Validation {
    /// What was checked, if it has come as far as a name.
    pub name: Option<ReleaseName>,
    /// Its faults and warnings.
    pub findings: Findings,
}

impl Validation {
    /// Whether there is no fault. There may be warnings.
    pub fn is_valid(&self) -> bool {
        self.findings.faults.is_empty()
    }
}

impl Checker<'_> {
    /// Runs every check, and goes on past each fault.
    pub fn check(
        &mut self,
        name: &ReleaseName,
        assets: &Assets,
    ) -> Result<Validation, ClusterFileError> {
        self.check_after(name, assets, Downloads::new())
    }

    /// Like `check`, but does not download the dependencies in `tried` again.
    pub(crate) fn check_after(
        &mut self,
        name: &ReleaseName,
        assets: &Assets,
        mut tried: Downloads,
    ) -> Result<Validation, ClusterFileError> {
        let limits = &self.limits;
        let read = |path| ClusterFile::read(path, NAMESPACE, limits);
        let cluster = self.cluster.map(read).transpose()?;
        let inspection = inspect(name, assets, limits);
        let mut wanted = inspection.dependencies();
        wanted.retain(|chart| !tried.contains_key(chart));
        tried.extend(self.downloader.download_each(&wanted));
        let (release, mut findings) = inspection.finish(&tried, limits);
        if let Some(release) = release {
            findings.warnings.extend(check_patch_version(&release));
            match offline::class(&release, NAMESPACE, limits) {
                Ok(class) => {
                    check_renders(&release, &class, cluster, limits, &mut findings);
                    let further = self.further.iter_mut();
                    findings
                        .faults
                        .extend(further.flat_map(|check| check(&release)));
                }
                Err(fault) => findings.faults.push(fault),
            }
        }
        Ok(Validation {
            name: Some(name.clone()),
            findings,
        })
    }
}

/// It names no key and no line, since a source folder has the version in another file.
fn check_patch_version(release: &Release) -> Option<Fault> {
    let version = &release.metadata().versions.kubernetes;
    let message = format!(
        "the Kubernetes version {version} has no patch version, so a rollout cannot upgrade a cluster from another minor version to this release; give one, such as {version}.0"
    );
    version
        .parse::<KubernetesVersion>()
        .is_err()
        .then(|| Fault::new(METADATA, message))
}

fn check_renders(
    release: &Release,
    class: &[Manifest],
    cluster: Option<ClusterFile>,
    limits: &Limits,
    findings: &mut Findings,
) {
    findings.faults.extend(release.check_references(class));
    findings.warnings.extend(release.check_class_fields(class));
    findings.warnings.extend(release.check_class_names(class));
    let advice = if cluster.is_some() {
        ""
    } else {
        " (for a sample Cluster; --cluster gives another)"
    };
    let cluster = cluster.unwrap_or_else(|| ClusterFile::sample(release, class, NAMESPACE));
    let (mut charts, mut found) = (Vec::new(), Findings::default());
    for chart in release.chart_names() {
        let generated = &mut Ledger::default();
        let (objects, own) = offline::addons(
            release,
            &[chart],
            &cluster,
            generated,
            Keys::Throwaway,
            limits,
        );
        charts.push((chart, objects));
        found.faults.extend(own.faults);
        found.warnings.extend(own.warnings);
    }
    // Each chart reports the same faults of the Cluster, so duplicates are dropped.
    let mut seen = BTreeSet::new();
    found.faults.retain(|fault| seen.insert(fault.clone()));
    found.warnings.retain(|fault| seen.insert(fault.clone()));
    for fault in found.faults.iter_mut().chain(&mut found.warnings) {
        fault.message += advice;
    }
    findings.faults.extend(found.faults);
    findings.warnings.extend(found.warnings);
    findings
        .warnings
        .extend(release.check_addon_fields(&charts));
}
