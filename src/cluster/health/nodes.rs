//! Reading whether a cluster's Nodes are ready.

use jiff::Timestamp;
use k8s_openapi::api::core::v1;
use serde::Deserialize;

use super::pods::Condition;
use crate::cluster::{Connection, Error, Path};

/// The taints of a Node that an autoscaler is taking away.
const LEAVING: [&str; 2] = ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"];

/// What is known of one Node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// Its name.
    pub name: String,
    /// When it joined, by the API server's clock.
    pub created: Timestamp,
    /// Why it is not ready, in words that follow its name.
    pub unready: Option<String>,
    /// Whether someone has cordoned it or is removing it.
    pub is_leaving: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Listed {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    name: String,
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    unschedulable: bool,
    taints: Vec<v1::Taint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

impl From<Listed> for Node {
    fn from(node: Listed) -> Self {
        let (metadata, spec) = (node.metadata, node.spec);
        let ready = (node.status.conditions.iter()).find(|it| it.type_ == "Ready");
        Self {
            name: metadata.name,
            created: metadata.creation_timestamp.unwrap_or_default(),
            unready: match ready {
                Some(ready) => (ready.status != "True").then(|| ready.unmet()),
                None => Some("is not Ready yet".into()),
            },
            is_leaving: metadata.deletion_timestamp.is_some()
                || spec.unschedulable
                || spec.taints.iter().any(|it| LEAVING.contains(&&*it.key)),
        }
    }
}

/// Lists the cluster's Nodes.
pub async fn nodes(connection: &Connection) -> Result<Vec<Node>, Error> {
    let mut nodes = Vec::new();
    let keep = |node: Listed| nodes.push(node.into());
    (connection.list_each(&Path::all::<v1::Node>(None), "", keep)).await?;
    Ok(nodes)
}
