//! What a cluster's addons are to become in one reconcile.

use super::state::revision::Revision;
use crate::release::Wait;

/// A revision, and how to get there.
#[derive(Clone, Debug)]
pub struct Goal {
    pub revision: Revision,
    pub mode: SyncMode,
    /// What must also hold, once all is applied.
    pub checks: Vec<Wait>,
    pub label_changes: LabelChanges,
    /// The revision that the cluster goes on to, if this one is only on the way. Charts that it has stay.
    pub destination: Option<Revision>,
}

impl Goal {
    /// The goal of a cluster that no rollout has a say in.
    pub fn new(revision: Revision) -> Self {
        Self {
            revision,
            mode: SyncMode::Full,
            checks: Vec::new(),
            label_changes: LabelChanges::Apply,
            destination: None,
        }
    }
}

/// How far a reconcile goes towards the revision.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SyncMode {
    /// All the way.
    Full,
    /// As far as can be reverted, for the Cluster as it will be with the revision's class and this version.
    Trial {
        kubernetes: String,
        /// The cluster was unhealthy before, so the charts that wait for the machines may stay so for now.
        is_repair: bool,
    },
    /// The rest, once the machines have arrived.
    Finish,
    /// All the way, back from a trial.
    Revert {
        /// Its rollout has given up waiting for the cluster to be healthy.
        has_failed: bool,
    },
}

/// What to do about a change of the Cluster's labels that makes other `addonOverrides` apply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LabelChanges {
    Apply,
    /// Apply it if it removes no chart but these, and otherwise keep every chart that it would remove.
    MayRemove(Vec<String>),
}

impl LabelChanges {
    pub fn may_remove(&self, chart: &str) -> bool {
        match self {
            Self::Apply => true,
            Self::MayRemove(charts) => charts.iter().any(|it| it == chart),
        }
    }
}
