//! Fitting a release's addons to some of its clusters.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::unknown_keys::{Form, UnknownKeys};
use super::{ClusterSelector, SecretCopy, SecretRef, Values, ValuesFrom, release_types};
use crate::release::IgnoreRule;

/// What differs for the Clusters with some labels.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AddonOverride {
    /// Its Clusters. Without it, all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster_selector: Option<ClusterSelector>,
    /// Values by chart. They outrank `addonValues`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub values: BTreeMap<String, Values>,
    /// Values from Secrets and ConfigMaps in each Cluster's namespace. This override's `values` outrank them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub values_from: Vec<ValuesFrom>,
    /// The charts to turn on, and the changes to their objects.
    #[serde(flatten)]
    pub tailoring: Tailoring,
    /// Charts to leave out. What they have installed is pruned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub disabled_charts: Vec<String>,
    /// What is others' to change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drift: Option<DriftRules>,
    /// Charts to install after the release's own. One replaces an earlier one of its name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub extra_charts: Vec<ExtraChart>,
    #[serde(flatten)]
    #[schemars(skip)]
    unknown: UnknownKeys,
}

impl AddonOverride {
    /// Fails unless it is clear which Clusters it is for. `place` is its field.
    pub(crate) fn check(&self, place: &str) -> Result<(), String> {
        (self.unknown.check(Form::OVERRIDE))
            .map_err(|why| format!("{place} of the stack: {why}"))?;
        let checked = self
            .cluster_selector
            .as_ref()
            .map_or(Ok(()), ClusterSelector::check);
        checked.map_err(|why| format!("{place}.clusterSelector of the stack: {why}"))
    }
}

/// What both a stack's override and a ClusterAddon can set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tailoring {
    /// Charts to install that are optional, or that an earlier override has disabled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub enabled_charts: Vec<String>,
    /// Changes to the rendered objects, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub patches: Vec<Patch>,
    /// Where containers get their images from. The longest `from` that matches counts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub image_mirrors: Vec<ImageMirror>,
    /// Secrets in the Cluster's namespace to copy to the workload cluster, before any chart is applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub secrets: Vec<SecretCopy>,
}

/// Rules that are added to those of the ClusterAddon.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct DriftRules {
    /// Objects and fields that are others' to change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    #[serde(deserialize_with = "release_types::lenient")]
    #[schemars(transform = release_types::ignore_rules_schema)]
    pub ignore: Vec<IgnoreRule>,
}

/// A change to rendered objects, as in kustomize.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Patch {
    /// The objects to change. Without it, the one that a strategic merge patch names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<PatchTarget>,
    /// A strategic merge patch or a JSON patch, as YAML or JSON.
    #[schemars(length(min = 1, max = 65536))]
    pub patch: String,
    #[serde(flatten)]
    #[schemars(skip)]
    unknown: UnknownKeys,
}

impl Patch {
    /// Fails unless it is clear which objects it is for. `place` is its field.
    pub(crate) fn check(&self, place: &str) -> Result<(), String> {
        (self.unknown.check(Form::PATCH)).map_err(|why| format!("{place}: {why}"))?;
        let checked =
            (self.target.as_ref()).map_or(Ok(()), |it| it.unknown.check(Form::PATCH_TARGET));
        checked.map_err(|why| format!("{place}.target: {why}"))
    }
}

/// Matches the objects that agree with every field that is set. All but the selectors are regular expressions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PatchTarget {
    /// Their API group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The version of their API.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// Their kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Their name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Their namespace. An object that names none has its chart's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Their labels, as `kubectl -l` takes them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_selector: Option<String>,
    /// The same for their annotations.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotation_selector: Option<String>,
    #[serde(flatten)]
    #[schemars(skip)]
    unknown: UnknownKeys,
}

/// A registry, or a path in one, that stands in for another.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ImageMirror {
    /// The start of image names, in whole parts: `quay.io`, or `docker.io/library/nginx`.
    #[schemars(
        length(max = 255),
        pattern(r"^[A-Za-z0-9][A-Za-z0-9._-]*(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)*/?$")
    )]
    pub from: String,
    /// What takes its place, such as `registry.example.org/quay`.
    #[schemars(
        length(max = 255),
        pattern(r"^[A-Za-z0-9][A-Za-z0-9._-]*(:[0-9]+)?(/[a-z0-9][a-z0-9._-]*)*/?$")
    )]
    pub to: String,
}

/// A chart from a chart repository or a registry. The release's signature does not cover it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExtraChart {
    /// The key of its values, and its `.Release.Name`.
    #[schemars(length(max = 53), pattern(r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$"))]
    pub name: String,
    /// An `https://` or `oci://` URL.
    #[schemars(length(max = 1024), pattern(r"^(https?|oci)://[^@?#\s]+$"))]
    pub repository: String,
    /// Its name there. Without it, `name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 250), pattern(r"^[A-Za-z0-9][A-Za-z0-9._-]*$"))]
    pub chart: Option<String>,
    /// A version or a range. What it is first found to be stays pinned.
    #[schemars(length(min = 1, max = 128))]
    pub version: String,
    /// Made if it is missing. Without it, `kube-system`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(r"^[a-z0-9]([a-z0-9-]*[a-z0-9])?$"))]
    pub namespace: Option<String>,
    /// A Secret in the stack's namespace, with the login for that repository.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<SecretRef>,
}
