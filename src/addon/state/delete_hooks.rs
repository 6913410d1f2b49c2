//! A chart's delete hooks, as they were rendered when it was last applied.
//!
//! Helm stores them too. By the time a chart is removed, its values or its repository may be gone.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::addon::render::values::Secrets;
use crate::cluster::ObjectId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeleteHooks {
    /// The hooks that are Jobs or Pods, or all if there is none. Messages name these.
    pub names: Vec<ObjectId>,
    /// Empty if the release names no Helm version, so that they do not run.
    pub objects: Vec<Json>,
    /// The secret values in them, which no message may show.
    #[serde(default, skip_serializing_if = "Secrets::is_empty")]
    pub secrets: Secrets,
    /// The objects that the chart consists of: its workloads, or else all that it can delete.
    pub core: BTreeSet<ObjectId>,
    /// Whether the `pre-delete` hooks are done, so that the chart's objects may go.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_released: bool,
}
