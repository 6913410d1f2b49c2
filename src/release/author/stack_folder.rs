//! Reading a stack's source folder, and bundling what its charts depend on.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use super::draft::{
    self, ADDON_FOLDER, BuildVersions, CLASS_FOLDER, CONFIG_FILES, Config, Draft, LOOSE_FILES,
};
use crate::helm::{Allowance, Chart, ChartMetadata, Dependency, Files, read_chart_folder, yaml};
use crate::limits::{Exceeded, Limits};
use crate::release::load::disk;
use crate::release::{
    Assets, ChartDownloader, ChartRef, Checker, ClusterFileError, Downloads, FOLDER_VALUES, Fault,
    Findings, METADATA, Validation,
};

/// A stack's source folder, read into memory.
pub struct StackFolder {
    /// Its config and its files.
    pub draft: Draft,
    path: PathBuf,
    /// The dependencies that could not be had, and why.
    failed_downloads: Downloads,
    /// About the files that no build contains.
    warnings: Vec<Fault>,
}

impl StackFolder {
    /// Whether the folder is meant as a stack's source. A release may have a `csctl.yaml` too.
    pub fn is_at(path: &Path) -> bool {
        let has = |name: &str| path.join(name).exists();
        has(CLASS_FOLDER)
            || has(ADDON_FOLDER)
            || (CONFIG_FILES.into_iter().any(has) && !has(METADATA))
    }

    /// `kubernetes` takes the place of the version in its config.
    pub fn read(
        path: &Path,
        kubernetes: Option<&str>,
        limits: Limits,
        downloader: &mut dyn ChartDownloader,
    ) -> Result<Self, Box<Validation>> {
        let mut reader = Reader {
            root: path,
            allowance: Allowance::new(&limits),
            limits,
            downloader,
            downloads: Downloads::new(),
            faults: Vec::new(),
            warnings: Vec::new(),
        };
        let config = reader.config(kubernetes);
        let files = reader.files();
        let Reader {
            mut downloads,
            mut faults,
            mut warnings,
            ..
        } = reader;
        let Some(config) = config.filter(|_| faults.is_empty()) else {
            for fault in faults.iter_mut().chain(&mut warnings) {
                prefix_with_folder(path, fault);
            }
            let findings = Findings { faults, warnings };
            return Err(Box::new(Validation {
                name: None,
                findings,
            }));
        };
        downloads.retain(|_, download| download.is_err());
        Ok(Self {
            draft: Draft {
                config,
                files,
                limits,
            },
            path: path.to_owned(),
            failed_downloads: downloads,
            warnings,
        })
    }

    /// Builds the release and checks it. Faults name the source's files.
    pub fn build(
        &self,
        versions: &BuildVersions,
        checker: &mut Checker,
    ) -> Result<(Assets, Validation), ClusterFileError> {
        let assets = self.draft.build(versions);
        let mut validation = checker.check_after(
            &self.draft.name(versions),
            &assets,
            self.failed_downloads.clone(),
        )?;
        let Findings { faults, warnings } = &mut validation.findings;
        faults.splice(..0, self.draft.faults());
        let limit = self.draft.limits.asset_bytes;
        let oversized = assets
            .iter()
            .filter(|(_, content)| content.len() as u64 > limit);
        faults.extend(oversized.map(|(name, _)| Fault::new(name, Exceeded::AssetBytes(limit))));
        for fault in faults.iter_mut().chain(&mut *warnings) {
            fault.file = self.draft.origin(versions, &fault.file);
        }
        warnings.splice(..0, self.warnings.clone());
        for fault in faults.iter_mut().chain(warnings) {
            prefix_with_folder(&self.path, fault);
        }
        Ok((assets, validation))
    }
}

/// Names the file as the user would, from the working directory.
fn prefix_with_folder(root: &Path, fault: &mut Fault) {
    let path = root.join(fault.file.trim_end_matches('/'));
    fault.file = path
        .strip_prefix(".")
        .unwrap_or(&path)
        .display()
        .to_string();
}

struct Reader<'a> {
    root: &'a Path,
    allowance: Allowance,
    limits: Limits,
    downloader: &'a mut dyn ChartDownloader,
    downloads: Downloads,
    faults: Vec<Fault>,
    warnings: Vec<Fault>,
}

impl Reader<'_> {
    fn config(&mut self, kubernetes: Option<&str>) -> Option<Config> {
        let contents: Vec<_> = CONFIG_FILES
            .into_iter()
            .filter_map(|name| Some((name, self.file(name)?)))
            .collect();
        if contents.is_empty() && self.faults.is_empty() {
            self.faults.push(Fault::new(
                CONFIG_FILES[0],
                "is missing; it names the provider, the stack and the Kubernetes version",
            ));
        }
        let mut findings = Findings::default();
        let config = Config::read(&contents, kubernetes, &self.limits, &mut findings);
        self.faults.extend(findings.faults);
        self.warnings.extend(findings.warnings);
        for name in CONFIG_FILES {
            let misspelt = name.replace(".yaml", ".yml");
            if self.root.join(&misspelt).exists() {
                let message = format_args!("is not read; call it {name}");
                self.warnings.push(Fault::new(misspelt, message));
            }
        }
        if self.root.join(METADATA).exists() {
            let message = "is not read: a build writes its own, from the config and the version";
            self.warnings.push(Fault::new(METADATA, message));
        }
        config
    }

    fn files(&mut self) -> Files {
        let mut files = Files::new();
        for name in LOOSE_FILES {
            files.extend(
                self.file(name)
                    .map(|content| (name.to_owned(), content.into())),
            );
            let misspelt = name.replace(".yaml", ".yml");
            if !files.contains_key(name) && self.root.join(&misspelt).exists() {
                self.faults.push(Fault::new(
                    misspelt,
                    format_args!("would not be read; call it {name}"),
                ));
            }
        }
        let mut charts = vec![CLASS_FOLDER.to_owned()];
        // Without stages, a folder of charts is read as well, and the checks then say what it lacks.
        match self.subcharts(ADDON_FOLDER) {
            several
                if !several.is_empty()
                    && (files.contains_key(LOOSE_FILES[0]) || !self.is_chart(ADDON_FOLDER)) =>
            {
                charts.extend(several)
            }
            _ => charts.push(ADDON_FOLDER.to_owned()),
        }
        for folder in charts {
            let mut chart = self.chart(&folder, 0);
            // Helm has no use for it, so `.helmignore` may well hide it.
            chart.extend(
                self.file(&format!("{folder}{FOLDER_VALUES}"))
                    .map(|content| (FOLDER_VALUES.to_owned(), content.into())),
            );
            files.extend(
                chart
                    .into_iter()
                    .map(|(path, content)| (format!("{folder}{path}"), content)),
            );
        }
        files
    }

    fn is_chart(&self, folder: &str) -> bool {
        self.root.join(folder).join("Chart.yaml").is_file()
    }

    fn subcharts(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.root.join(folder))
            .into_iter()
            .flatten()
            .flatten();
        let folders =
            entries.filter_map(|entry| Some(format!("{folder}{}/", entry.file_name().to_str()?)));
        let mut charts: Vec<_> = folders
            .filter(|inner| self.is_chart(inner) && !inner[folder.len()..].starts_with('.'))
            .collect();
        charts.sort();
        charts
    }

    /// A file, unless it is absent or unreadable.
    fn file(&mut self, name: &str) -> Option<Vec<u8>> {
        let path = self.root.join(name);
        let read = path
            .is_file()
            .then(|| disk::read_file(&path, &self.limits))?;
        read.map_err(|error| self.faults.push(Fault::new(name, error)))
            .ok()
    }

    /// A chart's files, with each dependency that can be had. Why another cannot is for the checks to say.
    fn chart(&mut self, folder: &str, depth: u64) -> Files {
        let read = match depth {
            _ if depth > self.limits.subchart_depth => Err(Fault::new(
                folder,
                Exceeded::SubchartDepth(self.limits.subchart_depth),
            )),
            _ if !self.is_chart(folder) => {
                Err(Fault::new(format!("{folder}Chart.yaml"), "is missing"))
            }
            _ => read_chart_folder(&self.root.join(folder), &mut self.allowance, &self.limits)
                .map_err(|error| match error.place() {
                    Some((file, position)) => {
                        Fault::new(format!("{folder}{file}"), error.cause()).at(position)
                    }
                    None => Fault::new(folder, error),
                }),
        };
        let Ok(mut files) = read.map_err(|fault| self.faults.push(fault)) else {
            return Files::new();
        };
        let loaded = Chart::from_files(
            draft::provisional(&files, &self.limits),
            &mut Allowance::new(&self.limits),
            &self.limits,
        );
        let faults_before = self.faults.len();
        for dependency in loaded
            .map(|chart| chart.missing_dependencies())
            .unwrap_or_default()
        {
            match dependency.repository.strip_prefix("file://") {
                // A chart that depends on itself twice would otherwise be read 2^depth times.
                Some(_) if self.faults.len() > faults_before => {}
                Some(path) if disk::is_plain_name(&dependency.name) => {
                    let inner = self.chart(
                        &format!("{}/", Path::new(folder).join(path).display()),
                        depth + 1,
                    );
                    files.extend(inner.into_iter().map(|(path, content)| {
                        (format!("charts/{}/{path}", dependency.name), content)
                    }));
                }
                _ => self.bundle(&dependency, &mut files),
            }
        }
        files
    }

    fn bundle(&mut self, dependency: &Dependency, files: &mut Files) {
        let Some(declared) = ChartRef::of(dependency) else {
            return;
        };
        let wanted = self
            .locked(&declared, files)
            .unwrap_or_else(|| declared.clone());
        if !self.downloads.contains_key(&wanted) {
            self.downloads
                .extend(self.downloader.download_each(std::slice::from_ref(&wanted)));
        }
        let bundled = self.downloads[&wanted].clone().and_then(|packed| {
            let chart = Chart::from_archive(&packed, &self.limits)
                .map_err(|error| format!("dependency {wanted}: {error}"))?;
            let ChartMetadata { name, version, .. } = chart.metadata();
            if !wanted.is_met_by(name, version) {
                return Err(format!(
                    "the repository served {name} {version} in place of {wanted}"
                ));
            }
            files.insert(format!("charts/{name}-{version}.tgz"), packed);
            Ok(())
        });
        if let Err(why) = bundled {
            self.downloads.insert(declared, Err(why));
        }
    }

    /// The version in `Chart.lock`, so that a range gives the same build each time.
    fn locked(&self, declared: &ChartRef, files: &Files) -> Option<ChartRef> {
        let lock: Json =
            yaml::parse(&yaml::decode(files.get("Chart.lock")?).ok()?, &self.limits).ok()?;
        let mut entries = lock["dependencies"].as_array()?.iter();
        let version = entries.find_map(|entry| {
            let (name, version) = (entry["name"].as_str()?, entry["version"].as_str()?);
            declared.is_met_by(name, version).then_some(version)
        })?;
        Some(ChartRef {
            version: version.into(),
            ..declared.clone()
        })
    }
}
