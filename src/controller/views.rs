//! Reduced views of objects that are too numerous to cache in full.

use std::collections::BTreeMap;

use super::addon::Terms;
use crate::api::ConditionType;
use crate::attention::AddonSigns;
use crate::rollout;

/// What is kept of a ClusterAddon.
pub struct AddonView {
    /// Changes with what people write, and not with what the operator writes.
    pub intent: String,
    /// The conditions that metrics count, and whether each is true.
    pub conditions: Vec<(ConditionType, bool)>,
    /// Whether its status says that the cluster needs attention.
    pub signs: AddonSigns,
    /// The UID of its workload cluster's `kube-system` Namespace.
    pub workload: Option<String>,
    /// What it says about its Cluster's deletion.
    pub deletion: Terms,
    /// The UID of the Cluster that owns it.
    pub owner: Option<String>,
    /// What a rollout decides by.
    pub rollout: rollout::AddonFacts,
    /// The selector of the shard that wrote its status.
    pub shard: Option<String>,
}

/// What is kept of a CRD.
pub struct CrdView {
    /// Those of its labels that are Cluster API's.
    pub labels: BTreeMap<String, String>,
}
