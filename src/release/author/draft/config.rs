//! `csctl.yaml` and `stack.yaml`: which stack a source folder is.

use std::fmt::Display;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::helm::Helm;
use crate::limits::Limits;
use crate::release::format::document::Document;
use crate::release::format::unknown_keys::{self, KnownKeys, UnknownKey};
use crate::release::{Fault, Findings, KubernetesMinor, NameError, Series};

/// The names that the file has had, the usual one first.
pub const CONFIG_FILES: [&str; 3] = ["csctl.yaml", "csmctl.yaml", FLAT_FILE];
/// The config file whose keys are at the top level.
const FLAT_FILE: &str = "stack.yaml";

const FLAT_KEYS: KnownKeys = &["provider", "clusterStackName", "kubernetesVersion", "helm"];
const NESTED_KEYS: KnownKeys = &[
    "apiVersion",
    "config.provider.type",
    "config.provider.apiVersion",
    "config.provider.config",
    "config.clusterStackName",
    "config.kubernetesVersion",
    "config.helm",
];

/// Which cluster stack this folder is the source of. An unknown key is a warning.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", expecting = "a map with the key `config`")]
#[schemars(title = "csctl.yaml")]
pub(in crate::release) struct ConfigFile {
    /// By convention `csctl.clusterstack.x-k8s.io/v1alpha1`.
    #[serde(rename = "apiVersion")]
    _api_version: Option<String>,
    /// The parts of the releases' names.
    config: Parts,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    rename_all = "camelCase",
    expecting = "a map with `provider`, `clusterStackName` and `kubernetesVersion`"
)]
#[schemars(inline)]
struct Parts {
    /// The infrastructure provider.
    provider: Provider,
    /// The stack's name, which follows the provider in a tag.
    cluster_stack_name: String,
    /// The Kubernetes version, such as `v1.32.5`. Its first two numbers are part of a tag.
    kubernetes_version: String,
    /// The major version of Helm that the release was tested with. With it, charts see their upgrades as under that Helm.
    helm: Option<Helm>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map with the key `type`")]
#[schemars(inline)]
struct Provider {
    /// Its name, which is the first part of a tag.
    #[serde(rename = "type")]
    name: String,
}

/// What one file says. A `stack.yaml` beside a `csctl.yaml` need not say all.
#[derive(Deserialize)]
#[serde(
    rename_all = "camelCase",
    expecting = "a map with `provider`, `clusterStackName` and `kubernetesVersion`"
)]
struct Stated {
    provider: Option<String>,
    cluster_stack_name: Option<String>,
    kubernetes_version: Option<String>,
    helm: Option<Helm>,
}

struct File {
    name: &'static str,
    document: Document,
    stated: Stated,
}

impl File {
    fn read(
        name: &'static str,
        content: &[u8],
        limits: &Limits,
        findings: &mut Findings,
    ) -> Option<Self> {
        let document = findings.keep(Document::read(name, content, limits))?;
        let (stated, keys) = if name == FLAT_FILE {
            (document.parse(), FLAT_KEYS)
        } else {
            let stated = document.parse().map(|ConfigFile { config, .. }| Stated {
                provider: Some(config.provider.name),
                cluster_stack_name: Some(config.cluster_stack_name),
                kubernetes_version: Some(config.kubernetes_version),
                helm: config.helm,
            });
            (stated, NESTED_KEYS)
        };
        let stated = findings.keep(stated)?;
        let root = document.parse_untyped(findings);
        // Such a key was meant to affect the release, and would be ignored.
        let loses = |key: &UnknownKey| {
            let meant = key.meant.unwrap_or_default();
            FLAT_KEYS.iter().any(|name| meant.ends_with(name))
        };
        unknown_keys::report(&document, &unknown_keys::find(&root, keys), loses, findings);
        let plugin = root["config"]["provider"]["config"].as_mapping();
        if plugin.is_some_and(|settings| !settings.is_empty()) {
            let message = "config.provider.config is not read: it is for csctl's plugins, and no node image is built";
            let warning = document.fault(&["config", "provider", "config"], message);
            findings.warnings.push(warning);
        }
        Some(Self {
            name,
            document,
            stated,
        })
    }

    fn fault(&self, key: &str, message: impl Display) -> Fault {
        let path = ["config", key];
        let top = usize::from(self.name == FLAT_FILE);
        self.document.fault(&path[top..], message)
    }
}

/// One part of the releases' names, as all files have it.
struct Part {
    key: &'static str,
    get: fn(&Stated) -> Option<&str>,
    check: fn(&str) -> Option<NameError>,
}

const PROVIDER: Part = Part {
    key: "provider",
    get: |stated| stated.provider.as_deref(),
    check: |text| Series::new(text, "a", "1.0").err(),
};
const NAME: Part = Part {
    key: "clusterStackName",
    get: |stated| stated.cluster_stack_name.as_deref(),
    check: |text| Series::new("a", text, "1.0").err(),
};
const KUBERNETES: Part = Part {
    key: "kubernetesVersion",
    get: |stated| {
        Some(
            stated
                .kubernetes_version
                .as_deref()?
                .trim_start_matches('v'),
        )
    },
    check: |text| text.parse::<KubernetesMinor>().err(),
};

impl Part {
    /// The value that the files agree on. A patch version agrees with its minor version, and wins.
    fn agreed<'a>(&self, first: &'a File, others: &'a [File]) -> Result<&'a str, Fault> {
        let key = self.key;
        let refines = |long: &str, short: &str| {
            let rest = long.strip_prefix(short);
            key == KUBERNETES.key && rest.is_some_and(|rest| rest.starts_with('.'))
        };
        let mut agreed: Option<(&File, &str)> = None;
        for file in std::iter::once(first).chain(others) {
            let Some(value) = (self.get)(&file.stated) else {
                continue;
            };
            if let Some(error) = (self.check)(value) {
                return Err(file.fault(key, error));
            }
            match agreed {
                Some((_, known)) if known == value || refines(known, value) => {}
                Some((other, known)) if !refines(value, known) => {
                    let other = other.name;
                    let message =
                        format!("{key} says {value}, but {other} says {known}; make them agree");
                    return Err(file.fault(key, message));
                }
                _ => agreed = Some((file, value)),
            }
        }
        let (_, value) =
            agreed.ok_or_else(|| first.fault(key, format_args!("{key} is missing")))?;
        Ok(value)
    }
}

/// What the files say.
pub struct Config {
    /// The name of the first file.
    pub file: &'static str,
    /// What its releases are named for.
    pub series: Series,
    /// With a leading `v`.
    pub kubernetes: String,
    /// The Helm that its releases name.
    pub helm: Option<Helm>,
}

impl Config {
    /// Reads those of the [`CONFIG_FILES`] that a folder has. `kubernetes` takes the place of their version.
    pub fn read(
        contents: &[(&'static str, Vec<u8>)],
        kubernetes: Option<&str>,
        limits: &Limits,
        findings: &mut Findings,
    ) -> Option<Self> {
        let files: Vec<_> = (contents.iter())
            .filter_map(|(name, content)| File::read(name, content, limits, findings))
            .collect();
        let (first, others) = files.split_first()?;
        let provider = findings.keep(PROVIDER.agreed(first, others));
        let name = findings.keep(NAME.agreed(first, others));
        let kubernetes = kubernetes.or_else(|| findings.keep(KUBERNETES.agreed(first, others)))?;
        let series = Series::new(provider?, name?, kubernetes);
        Some(Self {
            file: first.name,
            helm: files.iter().find_map(|file| file.stated.helm),
            series: findings.keep(series.map_err(|error| first.fault(KUBERNETES.key, error)))?,
            kubernetes: format!("v{}", kubernetes.trim_start_matches('v')),
        })
    }
}
