//! `metadata.yaml`: the versions that a release is made of.

use std::fmt::Display;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use super::document::Document;
use super::unknown_keys::{self, KnownKeys};
use crate::helm::Helm;
use crate::limits::Limits;
use crate::release::{Fault, Findings, KubernetesMinor, METADATA, NameError, ReleaseName, Version};

const VERSION_PATTERN: &str = "^v(0|[1-9][0-9]*)(-[a-z][a-z0-9]*[.-][a-z0-9]+)?$";
const KUBERNETES_PATTERN: &str = r"^v?[0-9]+\.[0-9]+(\.[0-9]+([-+].+)?)?$";

const STACK: &[&str] = &["versions", "clusterStack"];
const KUBERNETES: &[&str] = &["versions", "kubernetes"];
const ADDON: &[&str] = &["versions", "components", "clusterAddon"];
const KEYS: KnownKeys = &[
    "apiVersion",
    "helm",
    "versions.clusterStack",
    "versions.kubernetes",
    "versions.components.clusterAddon",
    "versions.components.nodeImage",
];

// Serde would stop at the first missing field. These default to empty, and `read` reports each.

/// The versions that a cluster stack release is made of. An unknown key is a warning.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", expecting = "a map with the key `versions`")]
#[schemars(title = "metadata.yaml")]
pub struct Metadata {
    /// By convention `metadata.clusterstack.x-k8s.io/v1alpha1`.
    pub api_version: Option<String>,
    /// The major version of Helm that the release was tested with. Its charts are rendered and upgraded as under that Helm.
    pub helm: Option<Helm>,
    /// The versions of the release, of Kubernetes and of the components.
    #[serde(default)]
    #[schemars(!default)]
    pub versions: Versions,
}

/// The versions of the release, of Kubernetes and of the components.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", expecting = "a map of versions")]
#[schemars(!default)]
pub struct Versions {
    /// The version in the release's tag, which is also that of the class chart.
    #[schemars(pattern(VERSION_PATTERN))]
    pub cluster_stack: String,
    /// The Kubernetes version. Its first two numbers are those in the release's tag.
    #[schemars(pattern(KUBERNETES_PATTERN))]
    pub kubernetes: String,
    /// The versions of the parts that can stay the same from one release to the next.
    pub components: Components,
}

/// The versions of the parts that can stay the same from one release to the next.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", expecting = "a map of versions")]
#[schemars(!default)]
pub struct Components {
    /// The version in the name of the addon asset. It moves only when the addons change.
    #[schemars(pattern(VERSION_PATTERN))]
    pub cluster_addon: String,
    /// The version of the node images, for providers that use it.
    pub node_image: Option<String>,
}

/// What could be read of the file.
#[derive(Default)]
pub(crate) struct Reading {
    /// All of it, in canonical spellings, unless it has a fault.
    pub metadata: Option<Metadata>,
    /// The addon version, which names an asset and so is of use despite other faults.
    pub addon_version: Option<Version>,
}

/// Reads the file and checks it against the release's name.
pub(crate) fn read(
    name: &ReleaseName,
    bytes: &[u8],
    limits: &Limits,
    findings: &mut Findings,
) -> Reading {
    let parsed = Document::read(METADATA, bytes, limits)
        .and_then(|document| Ok((document.parse::<Metadata>()?, document)));
    let Some((mut metadata, document)) = findings.keep(parsed) else {
        return Reading::default();
    };
    // A required key that is misspelt is a fault below.
    let root = document.parse_untyped(findings);
    let unknown = unknown_keys::find(&root, KEYS);
    unknown_keys::report(&document, &unknown, |_| false, findings);
    let versions = &mut metadata.versions;

    let stack = field::<Version>(&document, STACK, &versions.cluster_stack).and_then(|version| {
        agree(&document, STACK, &version, &name.version, name).map(|()| version)
    });
    let stack = findings.keep(stack);
    let kubernetes = field::<KubernetesMinor>(&document, KUBERNETES, &versions.kubernetes)
        .and_then(|minor| {
            agree(
                &document,
                KUBERNETES,
                &minor,
                &name.series.kubernetes(),
                name,
            )
        });
    let kubernetes = findings.keep(kubernetes);
    let addon = field::<Version>(&document, ADDON, &versions.components.cluster_addon);
    let addon_version = findings.keep(addon);

    let metadata = match (stack, kubernetes, &addon_version) {
        (Some(stack), Some(()), Some(addon)) => {
            versions.cluster_stack = stack.to_string();
            versions.kubernetes = format!("v{}", versions.kubernetes.trim_start_matches('v'));
            versions.components.cluster_addon = addon.to_string();
            Some(metadata)
        }
        _ => None,
    };
    Reading {
        metadata,
        addon_version,
    }
}

fn field<T>(document: &Document, path: &[&str], text: &str) -> Result<T, Fault>
where
    T: FromStr<Err = NameError>,
{
    let key = path.join(".");
    if text.is_empty() {
        return Err(document.fault(path, format_args!("{key} is missing")));
    }
    text.parse()
        .map_err(|error| document.fault(path, format_args!("{key}: {error}")))
}

fn agree<T: PartialEq + Display>(
    document: &Document,
    path: &[&str],
    found: &T,
    tagged: &T,
    name: &ReleaseName,
) -> Result<(), Fault> {
    if found == tagged {
        return Ok(());
    }
    let key = path.join(".");
    let message = format!("{key} says {found}, but the tag {name} says {tagged}; make them agree");
    Err(document.fault(path, message))
}

#[cfg(test)]
mod tests;
