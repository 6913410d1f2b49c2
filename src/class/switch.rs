//! Giving a Cluster another class and version, in one write.

use serde_json::Value as Json;

use crate::capi;
use crate::cluster::{self, ObjectId, Refusal, merge_patch};
use crate::management::{Context, DISCOVERY_MAX_AGE, Management, cluster_kind};
use crate::problem::Problem;
use crate::reason::Reason;

/// A change of a Cluster's topology.
#[derive(Clone, Copy)]
pub struct Switch<'a> {
    /// The Cluster as it was read.
    pub cluster: &'a Json,
    pub class: &'a str,
    pub version: &'a str,
}

impl Switch<'_> {
    /// Sends the change as a dry run. Returns the reason if the server refuses it.
    pub async fn try_out(self, management: &Management) -> Result<Option<String>, Problem> {
        self.send(management, false).await
    }

    /// Like `try_out`, but stores the change. Fails if the Cluster has changed since it was read.
    pub async fn write(self, management: &Management) -> Result<Option<String>, Problem> {
        self.send(management, true).await
    }

    async fn send(
        self,
        management: &Management,
        is_stored: bool,
    ) -> Result<Option<String>, Problem> {
        let mut moved = self.cluster.clone();
        capi::set_topology(&mut moved, self.class, self.version);
        let Some(mut patch) = merge_patch(self.cluster, &moved) else {
            return Ok(None);
        };
        let discovery = management.discovery(DISCOVERY_MAX_AGE).await?;
        let kind = cluster_kind(&discovery, None).ok_or_else(Problem::reread)?;
        let key = capi::key_of(self.cluster);
        let id = ObjectId {
            group: kind.group.clone(),
            kind: kind.name.clone(),
            namespace: Some(key.namespace),
            name: key.name,
        };
        let sent = if is_stored {
            patch["metadata"]["resourceVersion"] =
                self.cluster["metadata"]["resourceVersion"].clone();
            management.patch(&id.path(kind), &patch).await.map(drop)
        } else {
            management.try_patch(&id.path(kind), &patch).await
        };
        match sent {
            Err(error) if cluster::is_about_content(&error) => {
                Ok(Some(format!("{id}: {}", Refusal::new(&id, &error))))
            }
            Err(error) if error.status() == Some(http::StatusCode::FORBIDDEN) => {
                Err(Problem::retry(Reason::AccessDenied, error))
            }
            sent => sent.map(|()| None).context(format!("changing {id}")),
        }
    }
}
