//! `csctl.yaml`: which stack a source folder is.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::limits::Limits;
use crate::release::document::Document;
use crate::release::{Fault, Faults, KubernetesMinor, NameError, Series};

/// The names that the file has had, the usual one first.
pub const CONFIG_FILES: [&str; 3] = ["csctl.yaml", "csmctl.yaml", "stack.yaml"];

/// Which cluster stack this folder is the source of. Unknown keys are ignored.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", expecting = "a map with the key `config`")]
#[schemars(title = "csctl.yaml")]
pub(in crate::release) struct ConfigFile {
    /// By convention `csctl.clusterstack.x-k8s.io/v1alpha1`.
    #[serde(rename = "apiVersion")]
    _api_version: Option<String>,
    /// The parts of the releases' names.
    config: Parts<Provider>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    rename_all = "camelCase",
    expecting = "a map with `provider`, `clusterStackName` and `kubernetesVersion`"
)]
#[schemars(inline)]
struct Parts<P> {
    /// The infrastructure provider.
    provider: P,
    /// The stack's name, which follows the provider in a tag.
    cluster_stack_name: String,
    /// The Kubernetes version, such as `v1.32.5`. Its first two numbers are part of a tag.
    kubernetes_version: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(expecting = "a map with the key `type`")]
#[schemars(inline)]
struct Provider {
    /// Its name, which is the first part of a tag.
    #[serde(rename = "type")]
    name: String,
}

/// What the file says.
pub struct Config {
    /// The file's name.
    pub file: &'static str,
    /// What its releases are named for.
    pub series: Series,
    /// With a leading `v`.
    pub kubernetes: String,
}

impl Config {
    /// `kubernetes` takes the place of the file's own version.
    pub fn read(
        file: &'static str,
        content: &[u8],
        kubernetes: Option<&str>,
        limits: &Limits,
    ) -> Result<Self, Faults> {
        let one = |fault: Fault| Faults(vec![fault]);
        let document = Document::read(file, content, limits).map_err(one)?;
        let (root, parts): (&[&str], Parts<String>) = if file == "stack.yaml" {
            (&[], document.parse().map_err(one)?)
        } else {
            let Parts {
                provider,
                cluster_stack_name,
                kubernetes_version,
            } = document.parse::<ConfigFile>().map_err(one)?.config;
            (
                &["config"],
                Parts {
                    provider: provider.name,
                    cluster_stack_name,
                    kubernetes_version,
                },
            )
        };
        let kubernetes = kubernetes.unwrap_or(&parts.kubernetes_version);
        let fault = |key, error: NameError| document.fault(&[root, &[key]].concat(), error);
        // That names the first fault only, so each part is then tried alone.
        let series =
            Series::new(&parts.provider, &parts.cluster_stack_name, kubernetes).map_err(|_| {
                let checks = [
                    ("provider", Series::new(&parts.provider, "a", "1.0").err()),
                    (
                        "clusterStackName",
                        Series::new("a", &parts.cluster_stack_name, "1.0").err(),
                    ),
                    (
                        "kubernetesVersion",
                        kubernetes.parse::<KubernetesMinor>().err(),
                    ),
                ];
                Faults(
                    checks
                        .into_iter()
                        .filter_map(|(key, error)| Some(fault(key, error?)))
                        .collect(),
                )
            })?;
        Ok(Self {
            file,
            series,
            kubernetes: format!("v{}", kubernetes.trim_start_matches('v')),
        })
    }
}
