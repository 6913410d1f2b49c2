//! What is removed from a workload cluster before its Cluster is deleted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Interval;

/// What to delete in a workload cluster while its cloud controller still runs, so that the cloud keeps nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CleanupOnDelete {
    /// Delete every Service of type `LoadBalancer`, in all namespaces.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub load_balancers: bool,
    /// Delete every `PersistentVolumeClaim`, in all namespaces. Their data is lost.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub volumes: bool,
    /// For how long the deletion of a Cluster may wait. Without it, 10 minutes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Interval>,
}

impl CleanupOnDelete {
    /// Whether it asks for anything to be deleted.
    pub fn deletes_anything(&self) -> bool {
        self.load_balancers || self.volumes
    }
}
