//! A ClusterStack and a ClusterStackRelease with every field that the API has.
//!
//! Programs build [`ClusterStackSpec`] and [`ClusterStackReleaseSpec`] with literals, so those cannot
//! gain a field.

use std::ops::Deref;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::Resource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::release::{ClusterStackRelease, ClusterStackReleaseSpec, ClusterStackReleaseStatus};
use super::stack::{ClusterStack, ClusterStackSpec, ClusterStackStatus};
use super::tailoring::AddonOverride;

/// A [`ClusterStack`] with its overrides.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Resource)]
#[resource(inherit = ClusterStack)]
#[non_exhaustive]
pub struct FullClusterStack {
    /// Its name, labels and annotations.
    pub metadata: ObjectMeta,
    /// What is wanted.
    pub spec: WithOverrides<ClusterStackSpec>,
    /// What the operator found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<ClusterStackStatus>,
}

/// A [`ClusterStackRelease`] with its stack's overrides.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Resource)]
#[resource(inherit = ClusterStackRelease)]
#[non_exhaustive]
pub struct FullClusterStackRelease {
    /// Its name, owners and annotations.
    pub metadata: ObjectMeta,
    /// What it takes over from its stack.
    #[serde(default)]
    pub spec: WithOverrides<ClusterStackReleaseSpec>,
    /// What the operator found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<ClusterStackReleaseStatus>,
}

/// A spec, which it dereferences to, and `addonOverrides`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WithOverrides<Spec> {
    /// The fields that every version has.
    #[serde(flatten)]
    pub base: Spec,
    /// What differs for some Clusters, in order. A later one wins.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub addon_overrides: Vec<AddonOverride>,
}

impl<Spec> Deref for WithOverrides<Spec> {
    type Target = Spec;

    fn deref(&self) -> &Spec {
        &self.base
    }
}
