//! Secrets that are copied from a Cluster's namespace into its workload cluster.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Stands for the Cluster's name in `secrets` and `valuesFrom`.
const CLUSTER_NAME: &str = "$(CLUSTER_NAME)";

/// An object's name, in which that variable may appear. It keeps a misspelt variable from being stored.
pub(super) const NAME_PATTERN: &str = r"^([a-z0-9.-]|\$\(CLUSTER_NAME\))+$";
const NAMESPACE_PATTERN: &str = r"^([a-z0-9-]|\$\(CLUSTER_NAME\))+$";

/// With the value `"true"`, this label lets a stack of another namespace use a Secret or a ConfigMap.
pub const SHARE_LABEL: &str = "clusterstack.x-k8s.io/share-with-addons";

/// A Secret in the Cluster's namespace that is copied to the workload cluster. In each field, `$(CLUSTER_NAME)` stands for the Cluster's name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretCopy {
    /// The name of the original.
    #[schemars(length(max = 253), pattern(NAME_PATTERN))]
    pub name: String,
    /// The name of the copy. Without it, `name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), pattern(NAME_PATTERN))]
    pub target_name: Option<String>,
    /// The namespace of the copy, which is made if it is missing. Without it, `kube-system`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), pattern(NAMESPACE_PATTERN))]
    pub target_namespace: Option<String>,
}

/// The name, with the Cluster's name in place of the variable.
pub(crate) fn with_cluster_name(name: &str, cluster: &str) -> String {
    name.replace(CLUSTER_NAME, cluster)
}
