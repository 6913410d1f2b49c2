//! What a cluster's addons are to become in one reconcile.

use std::time::Duration;

use jiff::Timestamp;

use super::metric::Metric;
use super::state::revision::Revision;
use crate::release::Wait;

/// A revision, and how to get there.
#[derive(Clone, Debug)]
pub struct Goal {
    pub revision: Revision,
    pub mode: SyncMode,
    /// Present while an update has the cluster prove the revision.
    pub demands: Option<Demands>,
    /// Whether an update has failed, and may have left the cluster broken.
    pub is_damaged: bool,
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
            demands: None,
            is_damaged: false,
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
    Finish {
        /// The update has failed, so the charts that have waited for the machines go back.
        has_failed: bool,
    },
    /// All the way, back from a trial.
    Revert {
        /// Its rollout has given up waiting for the cluster to be healthy.
        has_failed: bool,
    },
}

impl SyncMode {
    pub fn is_trial(&self) -> bool {
        matches!(self, Self::Trial { .. })
    }

    pub fn is_repair(&self) -> bool {
        matches!(self, Self::Trial { is_repair, .. } if *is_repair)
    }

    pub fn is_finish(&self) -> bool {
        matches!(self, Self::Finish { .. })
    }
}

/// What an update asks of a cluster, beyond the health of its objects.
#[derive(Clone, Debug, Default)]
pub struct Demands {
    /// When the update was issued, which tells it from any other.
    pub update: Timestamp,
    /// None unless it changes the Cluster, or has to finish an earlier change.
    pub cluster_move: Option<ClusterMove>,
    pub new_pods: NewPods,
    /// The rollout's `replacePods`. With it, any cluster replaces the pods that a failed trial has left.
    pub replaces_pods: bool,
    /// For how long a pod has to keep restarting before that is a crash loop.
    pub patience: Duration,
    /// These hold from the machines' arrival on.
    pub checks: Vec<Wait>,
    pub helm_tests: bool,
    pub metrics: Vec<Metric>,
    /// The preflight asks whether their queries are understood. The first cluster asks for the later waves too.
    pub metrics_to_check: Vec<Metric>,
}

/// What an update gives its Cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClusterMove {
    SameKubernetes,
    NewKubernetes,
}

/// What to do about a change that only a new pod would show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NewPods {
    /// Nothing, since another cluster has gone first.
    #[default]
    NotNeeded,
    /// Evict one pod of each such workload.
    Evict,
    /// Report the change as unproven.
    Forbidden,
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
