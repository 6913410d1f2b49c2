//! The stored form of a chart's software. Renaming a field needs a migration.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::api::ChartVersion;
use crate::cluster::ObjectId;

/// What the cluster has of one chart folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ChartSoftware {
    pub(super) chart: ChartVersion,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) subcharts: Vec<ChartVersion>,
    /// The versions that were there before, until all of their objects are replaced or pruned.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) earlier: BTreeSet<ChartVersion>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_partial: bool,
    /// Only those that name an image, in the order of their IDs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) objects: Vec<ObjectImages>,
}

/// The images of an object, as it was last written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ObjectImages {
    pub(super) id: ObjectId,
    pub(super) images: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_withheld: bool,
    /// The chart no longer renders it, and it waits to be pruned.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_left_over: bool,
}
