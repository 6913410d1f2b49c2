//! What a reconcile reports, and when the next one is due. Nothing here does I/O.

use std::time::{Duration, Instant};

use super::observations::{Observations, SyncState};
use super::pod_watch::Streak;
use crate::addon::apply::writer::Log;
use crate::addon::{History, Session, State};
use crate::api::{ResourceStatus, RevisionOutcome, Software, StageStatus};
use crate::cluster::{self, Coverage};
use crate::event::Event;
use crate::problem::{Next, Problem};
use crate::reason::Reason;
use crate::release::Stage;

/// What a reconcile has done and found.
pub struct Summary {
    /// The Events to publish.
    pub events: Vec<Event>,
    /// How many objects had drifted and were repaired.
    pub repaired: usize,
    /// When a watch saw the first change that the reconcile has dealt with.
    pub noticed: Option<Instant>,
    /// The session for the next reconcile, if the cluster is watched.
    pub session: Option<Session>,
    /// None if no watch was tried, or the cluster is lost.
    pub coverage: Option<Coverage>,
    /// Where each step stands.
    pub stages: Vec<StageStatus>,
    /// The stack's overrides that apply.
    pub overrides: Vec<String>,
    /// The charts that stay although the Cluster's labels would remove them.
    pub held_removals: Vec<String>,
    /// The cluster's revisions.
    pub history: History,
    /// The charts and images that the cluster has.
    pub software: Software,
    /// The state of the addons, or the error that ended the reconcile early.
    pub assessment: Result<Assessment, Problem>,
}

/// The state of a cluster's addons.
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct Assessment {
    /// The stage that is under way.
    pub stage: Option<Stage>,
    /// Whether every stage of the release has finished.
    pub is_settled: bool,
    /// Why not everything is applied.
    pub unapplied: Option<Problem>,
    /// The CEL wait that holds a stage.
    pub waiting: Option<Problem>,
    /// Why the target revision is unhealthy.
    pub unhealthy: Option<Problem>,
    /// Whether an update or a write of this reconcile may be starting pods.
    pub is_changing: bool,
    /// Whether the objects are as they are rendered.
    pub sync_state: SyncState,
    /// Each object, with its error.
    pub resources: Vec<ResourceStatus>,
    /// Problems that block nothing.
    pub warnings: Vec<String>,
    /// Whether the addons are ready.
    pub result: Result<(), Problem>,
    /// What keeps the cluster from being fully applied and healthy, as far as its `SyncMode`
    /// requires.
    pub blocker: Option<Problem>,
    /// Present if an update has changed something that runs.
    pub streak: Option<Streak>,
    /// Whether an update has seen its machines arrive.
    pub has_arrived: bool,
    /// When to reconcile again.
    pub requeue_after: Duration,
    /// For how long [`Session::check`] may stand in for a periodic reconcile.
    pub rest: Option<Duration>,
    /// Whether a status change of the Cluster or its provider objects can affect the result.
    pub heeds_status: bool,
}

/// The problems of a reconcile's tasks, by the condition that they concern.
#[derive(Default)]
pub struct Problems {
    pub applying: Vec<Problem>,
    pub waiting: Option<Problem>,
    pub control_plane: Option<Problem>,
    /// What an update's proof lacks. It is reported to the rollout, and affects no condition.
    pub proof: Option<Problem>,
    /// The pods of a failed trial that are not ready yet.
    pub pods: Option<Problem>,
    /// Why a revert has failed.
    pub revert: Option<Problem>,
}

impl Problems {
    /// The apply, wait and control plane problems, in the order in which they are reported.
    pub fn all(&self) -> Vec<Problem> {
        let applying = Problem::combine(self.applying.clone()).err();
        let all = [applying, self.waiting.clone(), self.control_plane.clone()];
        all.into_iter().flatten().collect()
    }

    /// The first problem that keeps the sync from finishing. A trial that only waits for its
    /// rollout has finished.
    pub fn blocker(&self) -> Option<Problem> {
        (self.all().into_iter()).find(|it| it.reason != Reason::WaitingForRollout)
    }

    /// How far the target revision has come.
    pub fn outcome(&self) -> RevisionOutcome {
        match self.all() {
            none if none.is_empty() => RevisionOutcome::Succeeded,
            all if all.iter().any(|it| it.next == Next::Stall) => RevisionOutcome::Failed,
            _ => RevisionOutcome::Progressing,
        }
    }
}

/// `status.resources`.
pub fn resources(log: &Log, observations: &Observations, state: &State) -> Vec<ResourceStatus> {
    let mut lines = cluster::status_lines(&log.outcomes, &log.unresolved);
    lines.retain(|line| line.error.is_some());
    let entries = state.inventory.entries().filter(|entry| !entry.is_hook);
    lines.extend(entries.map(|entry| {
        let error = match observations.drifted.get(&entry.id) {
            Some(drift) => Some(format!("it {drift}")),
            None => (!entry.is_applied()).then(|| "it is not applied yet".to_owned()),
        };
        cluster::status_line(&entry.id, &entry.version, error.as_deref())
    }));
    cluster::sorted_lines(lines)
}

/// The inputs that decide when to reconcile again. Unwatched things that may change soon are polled
/// with a growing interval.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    /// A hook, a CEL wait or a deletion is under way.
    pub is_awaiting: bool,
    /// Something is wrong that no watch follows, or the control plane is awaited.
    pub is_unsettled: bool,
    pub idle_for: Duration,
    /// For how long a pod has been unhealthy. No watch tells when it gives another cause.
    pub ailing_for: Option<Duration>,
    pub drift_interval: Duration,
    pub since_drift_check: Duration,
    /// The time until the next certificate renewal.
    pub until_renewal: Option<Duration>,
}

impl Timing {
    /// How long periodic checks may replace reconciles. Every twelfth check is a full reconcile, in
    /// case the management cluster's watches missed something.
    pub fn rest(self) -> Duration {
        let longest = self.drift_interval.saturating_mul(12);
        let before_renewal = |left: Duration| left.saturating_sub(self.drift_interval);
        self.until_renewal
            .map_or(longest, |it| before_renewal(it).min(longest))
    }

    pub fn requeue_after(self) -> Duration {
        let (idle, seconds) = (self.idle_for, Duration::from_secs);
        let drift_check = self.drift_interval.saturating_sub(self.since_drift_check);
        let sooner = [
            (self.is_awaiting).then(|| (idle / 4).clamp(seconds(1), seconds(30))),
            (self.is_unsettled).then(|| idle.clamp(seconds(5), seconds(120))),
            self.ailing_for.map(|it| it.max(seconds(5))),
            self.until_renewal.map(|left| left.max(seconds(1))),
        ];
        (sooner.into_iter().flatten())
            .fold(drift_check.max(self.drift_interval / 10), Duration::min)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn polls_grow_rarer_and_none_is_immediate() {
        let seconds = Duration::from_secs;
        let calm = Timing {
            drift_interval: seconds(300),
            ..Timing::default()
        };
        for (timing, expected) in [
            (calm, 300),
            (
                Timing {
                    since_drift_check: seconds(999),
                    ..calm
                },
                30,
            ),
            (
                Timing {
                    is_awaiting: true,
                    ..calm
                },
                1,
            ),
            (
                Timing {
                    is_awaiting: true,
                    idle_for: seconds(999),
                    ..calm
                },
                30,
            ),
            (
                Timing {
                    is_unsettled: true,
                    idle_for: seconds(60),
                    ..calm
                },
                60,
            ),
            (
                Timing {
                    until_renewal: Some(Duration::ZERO),
                    ..calm
                },
                1,
            ),
        ] {
            assert_eq!(timing.requeue_after(), seconds(expected));
        }
    }
}
