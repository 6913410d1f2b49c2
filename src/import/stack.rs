//! The imported stack: its source folder, and the ClusterStack that installs it.

use serde_json::{Value as Json, json};

use super::addons::{Addon, Addons};
use super::class::ClassChart;
use super::escape::to_yaml;
use super::leaves::ValuePath;
use super::secrets::STAND_IN;
use crate::helm::Files;
use crate::key::Key;
use crate::release::draft::{ADDON_FOLDER, CLASS_FOLDER};
use crate::release::{NameError, ReleaseName, Series, Version};

/// Holds the charts that the stack cannot have yet. `package` does not read it.
pub const INCOMPLETE_FOLDER: &str = "incomplete/";
/// The ClusterStack that installs the first release.
pub const STACK_FILE: &str = "cluster-stack.yaml";
/// Ends the name of the Secret in which each Cluster has the values that were left out.
pub const SECRET_SUFFIX: &str = "-addon-values";
/// Stands in for the addons if there are none, because a release needs a chart.
const EMPTY_CHART: &str = "no-addons";
/// With more values than this, one file of values is easier to supply than a key for each.
const MAX_TARGET_PATHS: usize = 5;
/// The bounds of one override in the CRD.
const MAX_VALUES_FROM: usize = 64;
const LONGEST_TARGET_PATH: usize = 250;

/// Which stack it is.
pub struct StackName {
    provider: String,
    name: String,
    kubernetes: String,
    /// Its first release.
    pub release: ReleaseName,
}

impl StackName {
    pub fn new(provider: &str, name: &str, kubernetes: &str) -> Result<Self, NameError> {
        Ok(Self {
            release: Series::new(provider, name, kubernetes)?.release(Version::FIRST),
            provider: provider.into(),
            name: name.into(),
            kubernetes: kubernetes.into(),
        })
    }
}

/// A key of the Secret that supplies the values which were left out.
pub struct SecretKey<'a> {
    pub addon: &'a Addon,
    pub key: String,
    pub content: KeyContent<'a>,
}

pub enum KeyContent<'a> {
    /// The text of one value.
    Value(&'a ValuePath),
    /// A values file in YAML that sets these values.
    File(&'a [ValuePath]),
}

pub struct ImportedStack {
    pub name: StackName,
    pub cluster: Key,
    /// The API version in which the Cluster was read, such as `v1beta2`.
    pub cluster_api_version: String,
    /// The Cluster's present class. The stack goes into its namespace.
    pub old_class: Key,
    pub class: ClassChart,
    pub addons: Addons,
    /// What limits the import as a whole.
    pub notes: Vec<String>,
}

impl ImportedStack {
    /// The charts that the stack installs.
    pub fn complete(&self) -> impl Iterator<Item = &Addon> {
        self.addons.charts.iter().filter(|it| it.is_complete())
    }

    /// The source folder.
    pub fn files(&self) -> Files {
        let own = [
            ("csctl.yaml", self.config()),
            ("clusteraddon.yaml", self.stages()),
            (STACK_FILE, self.cluster_stack()),
        ];
        let mut files: Files = (own.iter())
            .map(|(name, content)| ((*name).into(), to_yaml(content).into()))
            .collect();
        let mut add = |folder: &str, chart: &Files| {
            files.extend((chart.iter()).map(|(path, it)| (format!("{folder}{path}"), it.clone())));
        };
        add(CLASS_FOLDER, &self.class.files);
        for addon in &self.addons.charts {
            let parent = if addon.is_complete() {
                ADDON_FOLDER
            } else {
                INCOMPLETE_FOLDER
            };
            add(&format!("{parent}{}/", addon.folder), &addon.chart.files);
        }
        if self.complete().next().is_none() {
            let metadata = format!("apiVersion: v2\nname: {EMPTY_CHART}\nversion: 1.0.0\n");
            files.insert(
                format!("{ADDON_FOLDER}{EMPTY_CHART}/Chart.yaml"),
                metadata.into(),
            );
        }
        files
    }

    fn config(&self) -> Json {
        json!({
            "apiVersion": "csctl.clusterstack.x-k8s.io/v1alpha1",
            "config": {
                "provider": {"type": self.name.provider},
                "clusterStackName": self.name.name,
                "kubernetesVersion": self.name.kubernetes,
                "helm": self.addons.helm.to_string().parse::<u8>().ok(),
            },
        })
    }

    fn stages(&self) -> Json {
        let settings = |Addon {
                            release, folder, ..
                        }: &Addon| {
            (
                folder.clone(),
                json!({"releaseName": release.name, "namespace": release.namespace}),
            )
        };
        let mut names: Vec<_> = self.complete().map(|it| it.folder.as_str()).collect();
        names.extend(names.is_empty().then_some(EMPTY_CHART));
        let steps: Json = (names.iter())
            .map(|name| json!({"name": name, "action": "apply"}))
            .collect();
        json!({
            "apiVersion": "clusteraddonconfig.x-k8s.io/v1alpha1",
            "clusterAddonVersion": "clusteraddons.clusterstack.x-k8s.io/v1alpha1",
            "charts": self.complete().map(settings).collect::<Json>(),
            "addonStages": {"AfterControlPlaneInitialized": steps},
        })
    }

    /// The ClusterStack, with a source for the user to fill in.
    pub fn cluster_stack(&self) -> Json {
        let ReleaseName { series, version } = &self.name.release;
        let mut spec = json!({
            "provider": self.name.provider,
            "name": self.name.name,
            "kubernetesVersion": series.kubernetes().to_string(),
            "channel": "stable",
            "autoSubscribe": false,
            "versions": [version.to_string()],
            "source": {"github": {"owner": "OWNER", "repository": "REPOSITORY"}},
            "adoptHelmReleases": true,
        });
        let sources: Vec<_> = self
            .secret_keys()
            .iter()
            .map(SecretKey::values_from)
            .collect();
        if !sources.is_empty() {
            spec["addonOverrides"] = (sources.chunks(MAX_VALUES_FROM))
                .map(|it| json!({"valuesFrom": it}))
                .collect();
        }
        if !self.class.secrets.is_empty() {
            spec["classValues"] = self
                .class
                .secrets
                .keys()
                .map(|key| (key, STAND_IN))
                .collect();
        }
        json!({
            "apiVersion": "clusterstack.x-k8s.io/v1alpha1",
            "kind": "ClusterStack",
            "metadata": {"name": series.to_string(), "namespace": self.old_class.namespace},
            "spec": spec,
        })
    }

    pub fn secret_keys(&self) -> Vec<SecretKey<'_>> {
        let mut keys = Vec::new();
        for addon in self.complete() {
            let (paths, folder) = (&addon.chart.left_out, &addon.folder);
            let names = paths.iter().map(|path| (format!("{folder}.{path}"), path));
            let fits = names
                .clone()
                .all(|(name, _)| name.len() <= LONGEST_TARGET_PATH);
            if addon.chart.lacks_only_strings && fits && paths.len() <= MAX_TARGET_PATHS {
                keys.extend(names.map(|(key, path)| SecretKey {
                    addon,
                    key,
                    content: KeyContent::Value(path),
                }));
            } else {
                keys.push(SecretKey {
                    addon,
                    key: format!("{folder}.yaml"),
                    content: KeyContent::File(paths),
                });
            }
        }
        keys
    }
}

impl SecretKey<'_> {
    fn values_from(&self) -> Json {
        let name = format!("$(CLUSTER_NAME){SECRET_SUFFIX}");
        let mut entry =
            json!({"chart": self.addon.folder, "kind": "Secret", "name": name, "key": self.key});
        if let KeyContent::Value(path) = self.content {
            entry["targetPath"] = path.to_string().into();
        }
        entry
    }
}
