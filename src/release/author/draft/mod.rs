//! From a stack's source files to the assets of a release.

pub(crate) mod config;
mod placeholders;
mod successor;
mod versions;

use std::collections::BTreeMap;

use bytes::Bytes;
use serde_json::json;

pub use self::config::{CONFIG_FILES, Config};
pub(crate) use self::placeholders::offsets as placeholder_offsets;
pub use self::successor::{NextRelease, is_worth_comparing};
pub use self::versions::BuildVersions;
use crate::helm::{Files, pack};
use crate::limits::Limits;
use crate::release::format::asset_names::{STAGES, VALUES};
use crate::release::format::checksums;
use crate::release::format::layout::CHART_FILE;
use crate::release::{CHECKSUMS, Fault, METADATA, ReleaseName, Version};

/// The folder of the class chart.
pub const CLASS_FOLDER: &str = "cluster-class/";
/// The folder of the addon chart, or of the folders of the addon charts.
pub const ADDON_FOLDER: &str = "cluster-addon/";
/// The files beside those that a release takes over.
pub const LOOSE_FILES: [&str; 3] = [STAGES, VALUES, NODE_IMAGES];
const NODE_IMAGES: &str = "node-images.yaml";

/// A stack's source, with every dependency that could be had among its files.
pub struct Draft {
    /// Which stack it is.
    pub config: Config,
    /// By their paths in the source folder.
    pub files: Files,
    /// What reading it may cost.
    pub limits: Limits,
}

/// A chart's files in a form that can be loaded before the versions are known.
pub fn provisional(files: &Files, limits: &Limits) -> Files {
    let versions = BuildVersions::all(&Version::FIRST);
    let filled = files
        .iter()
        .map(|(path, content)| (path.clone(), placeholders::fill(content, &versions)));
    let mut files: Files = filled.collect();
    if let Some(chart) = files.get_mut(CHART_FILE) {
        *chart = placeholders::with_version(chart, "v1", limits);
    }
    files
}

impl Draft {
    /// The faults that no build of it would show.
    pub fn faults(&self) -> Vec<Fault> {
        self.files
            .iter()
            .flat_map(|(path, content)| placeholders::unknown(path, content))
            .collect()
    }

    /// The release that a build is.
    pub fn name(&self, versions: &BuildVersions) -> ReleaseName {
        self.config.series.release(versions.class.clone())
    }

    /// `v0-sha.<hash>`, which changes with anything that goes into a build.
    pub fn hashed_version(&self) -> Version {
        Version::of_hash(&self.hash("")[..7])
    }

    /// Every asset. Equal sources and versions give equal bytes.
    pub fn build(&self, versions: &BuildVersions) -> BTreeMap<String, Bytes> {
        let mut assets = self.loose_files(versions);
        let [class, addon] = self.tarball_names(versions);
        assets.insert(class, pack(&self.class_files(versions)));
        assets.insert(addon, pack(&self.addon_files(versions)));
        let BuildVersions {
            class,
            addon,
            node_image,
        } = versions;
        let helm = self
            .config
            .helm
            .map(|helm| format!("helm: {helm}\n"))
            .unwrap_or_default();
        let metadata = format!(
            "apiVersion: metadata.clusterstack.x-k8s.io/v1alpha1\n{helm}versions:\n  clusterStack: {class}\n  kubernetes: {}\n  \
             components:\n    clusterAddon: {addon}\n    nodeImage: {node_image}\n",
            self.config.kubernetes
        );
        assets.insert(METADATA.into(), metadata.into());
        let hashes = json!({
            "clusterStack": self.hash(""),
            "clusterAddonDir": self.hash(ADDON_FOLDER),
            "clusterAddonValues": self.hash(if self.is_multi_stage() { STAGES } else { VALUES }),
        });
        assets.insert("hashes.json".into(), format!("{hashes:#}\n").into());
        assets.insert(CHECKSUMS.into(), checksums::write(&assets).into());
        assets
    }

    /// The source file that a file of a build has come from.
    pub fn origin(&self, versions: &BuildVersions, file: &str) -> String {
        let [class, addon] = self.tarball_names(versions);
        let inside = |asset: &str| Some(file.strip_prefix(asset)?.trim_start_matches('/'));
        match (inside(&class), inside(&addon)) {
            (Some(""), _) => CLASS_FOLDER.into(),
            (_, Some(path)) if path.is_empty() || self.is_multi_stage() => {
                format!("{ADDON_FOLDER}{path}")
            }
            (Some(path), _) | (_, Some(path)) => path.into(),
            _ if file == METADATA => self.config.file.into(),
            _ => file.into(),
        }
    }

    fn is_multi_stage(&self) -> bool {
        self.files.contains_key(STAGES)
    }

    fn tarball_names(&self, versions: &BuildVersions) -> [String; 2] {
        let series = &self.config.series;
        [
            format!("{series}-cluster-class-{}.tgz", versions.class),
            format!("{series}-cluster-addon-{}.tgz", versions.addon),
        ]
    }

    fn filled(
        &self,
        prefix: &str,
        versions: &BuildVersions,
    ) -> impl Iterator<Item = (String, Bytes)> {
        let files = self
            .files
            .iter()
            .filter(move |(path, _)| path.starts_with(prefix));
        files.map(move |(path, content)| (path.clone(), placeholders::fill(content, versions)))
    }

    /// A chart as Helm packages it: in one folder, and with this version.
    fn packaged(&self, folder: &str, version: &Version, versions: &BuildVersions) -> Files {
        let mut files: Files = self.filled(folder, versions).collect();
        if let Some(chart) = files.get_mut(&format!("{folder}{CHART_FILE}")) {
            *chart = placeholders::with_version(chart, &version.to_string(), &self.limits);
        }
        files
    }

    fn class_files(&self, versions: &BuildVersions) -> Files {
        self.packaged(CLASS_FOLDER, &versions.class, versions)
    }

    fn addon_files(&self, versions: &BuildVersions) -> Files {
        if !self.is_multi_stage() {
            return self.packaged(ADDON_FOLDER, &versions.addon, versions);
        }
        let files = self.filled(ADDON_FOLDER, versions);
        files
            .map(|(path, content)| (path[ADDON_FOLDER.len()..].to_owned(), content))
            .collect()
    }

    fn loose_files(&self, versions: &BuildVersions) -> Files {
        let mut files: Files = LOOSE_FILES
            .iter()
            .flat_map(|name| self.filled(name, versions))
            .collect();
        // GitHub rejects empty assets. The Go operator requires a values template in a single-chart
        // release.
        files.retain(|name, content| !content.is_empty() || name == STAGES);
        if !self.is_multi_stage() {
            files
                .entry(VALUES.into())
                .or_insert_with(|| "values: |\n  {}\n".into());
        }
        files
    }

    /// Hashes the files whose paths start with `prefix`. With an empty prefix, the series and the
    /// Kubernetes version are included.
    fn hash(&self, prefix: &str) -> String {
        let files = self
            .files
            .iter()
            .filter(|(path, _)| path.starts_with(prefix));
        let listing = checksums::write(
            &files
                .map(|(path, content)| (path.clone(), content.clone()))
                .collect(),
        );
        let config = if prefix.is_empty() {
            format!("{} {}\n", self.config.series, self.config.kubernetes)
        } else {
            String::new()
        };
        checksums::of((config + &listing).as_bytes())
    }
}
