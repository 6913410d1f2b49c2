//! The history of revisions in a ClusterAddon's status.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One attempt to bring a cluster to a revision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RevisionRecord {
    /// The revision.
    pub revision: String,
    /// Its ClusterStackRelease.
    pub release: String,
    /// What became of it.
    pub outcome: RevisionOutcome,
    /// When it became the target.
    pub started_at: Time,
    /// When it got its outcome, unless that is `Progressing`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Time>,
}

/// What became of an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RevisionOutcome {
    /// It is under way.
    Progressing,
    /// It was applied whole.
    Succeeded,
    /// It stalled.
    Failed,
    /// Another revision was wanted before it ended.
    Superseded,
    /// A rollout took it back, and the cluster is healthy again.
    Reverted,
    /// A rollout took it back, and the cluster did not become healthy.
    RevertFailed,
}
