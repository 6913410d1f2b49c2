//! An update: one cluster's move to a rollout's target, or to a minor version on the way there.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::problem::Problem;
use crate::reason::Reason;
use crate::rollout::route::{Position, UpgradeStep};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterUpdate {
    /// The rollout, in the namespace of the Cluster's class.
    pub rollout: String,
    pub wave: String,
    /// The revision that the rollout was aiming at.
    pub target: String,
    /// How often the rollout had been retried.
    pub attempt: u32,
    pub from: Position,
    pub step: UpgradeStep,
    pub issued: Timestamp,
    /// When its window closes.
    pub start_by: Option<Timestamp>,
    /// The earlier waves that have no cluster. This update takes over their soak and checks.
    pub stands_in_for: Vec<String>,
    /// The charts that a change of the Cluster's labels may remove with this update.
    pub removes: Vec<String>,
    /// The fault that the cluster had before, which this update might cure. It is dropped if the
    /// update fails in another way or after the phase `Addons`, because that is the update's own doing.
    /// It is also dropped if the update has cured it, and then goes back a phase, or is called off
    /// without a later target.
    pub prior_fault: Option<Reason>,
    /// Whether no cluster had proven the step's revision when it was issued, and this one can.
    /// A cluster that has the revision already shows nothing of the move there.
    pub is_first: bool,
    /// Whether the cluster's own shard has seen the update. It is stored only during preflight.
    pub is_taken_up: bool,
    /// Whether it has seen its machines arrive. It is stored only during the phase `Finish`.
    pub has_arrived: bool,
    pub state: UpdateState,
    /// When it entered that state.
    pub since: Timestamp,
    /// How long the operator has watched it in that state. Deadlines and soaks count only this time.
    pub observed: Duration,
    /// What this update or an earlier one may have left broken.
    pub damage: Damage,
    /// The failed step whose addons `onFailure: Halt` has left on the cluster. They are repaired, and go no further.
    pub halted_in: Option<UpgradeStep>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UpdateState {
    Running(UpdatePhase),
    /// The earlier revision is coming back.
    Reverting(StopCause),
    Ended(Outcome),
}

/// A Kubernetes version cannot go back, so all that can be undone comes before the Cluster is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum UpdatePhase {
    /// Dry runs.
    Preflight,
    /// The addons that can be reverted are applied, and must become healthy.
    Addons,
    /// The Cluster is written, once the rollout allows it.
    Cluster,
    /// The machines arrive, and then the rest of the addons.
    Finish,
    /// The cluster must stay healthy.
    Soak,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// Someone else gave the Cluster another class.
    ClassChanged,
    Stopped(StopCause),
    /// It has not begun, because the cluster's machines cannot be replaced now. That is no failure.
    Blocked(Problem),
    /// It stopped, and its revert has not restored the cluster. The text says what is still wrong.
    RevertFailed(StopCause, String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StopCause {
    /// The rollout no longer wants the update. That is no failure.
    CalledOff,
    Failed(Failure),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    #[serde(rename = "step")]
    pub phase: UpdatePhase,
    pub message: String,
    /// Whether the machines had only not arrived by the deadline.
    #[serde(default, rename = "late", skip_serializing_if = "std::ops::Not::not")]
    pub is_late: bool,
    /// Whether the machines had arrived and nothing was found wrong, but some proof was lacking.
    #[serde(
        default,
        rename = "unproven",
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub is_unproven: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Damage {
    #[default]
    None,
    /// The addons may be unhealthy.
    Addons,
    /// The Cluster was written, and no update has seen its machines arrive since.
    UnfinishedUpgrade,
}

impl ClusterUpdate {
    /// None unless it is running.
    pub fn phase(&self) -> Option<UpdatePhase> {
        match self.state {
            UpdateState::Running(phase) => Some(phase),
            UpdateState::Reverting(_) | UpdateState::Ended(_) => None,
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.state, UpdateState::Ended(_))
    }

    pub fn is_done(&self) -> bool {
        self.state == UpdateState::Ended(Outcome::Done)
    }

    /// Whether it counts against `maxConcurrent`.
    pub fn is_moving(&self) -> bool {
        !self.has_ended() && self.phase() != Some(UpdatePhase::Soak)
    }

    /// Whether the addons of its step have become healthy, and nothing has failed since.
    pub fn has_proven_addons(&self) -> bool {
        match self.phase() {
            Some(UpdatePhase::Preflight | UpdatePhase::Addons) => false,
            Some(UpdatePhase::Cluster | UpdatePhase::Soak) => true,
            // Someone else may have written the Cluster before the addons were healthy.
            Some(UpdatePhase::Finish) => self.damage == Damage::None,
            None => self.is_done(),
        }
    }

    pub fn failure(&self) -> Option<&Failure> {
        match &self.state {
            UpdateState::Reverting(StopCause::Failed(failure))
            | UpdateState::Ended(
                Outcome::Stopped(StopCause::Failed(failure))
                | Outcome::RevertFailed(StopCause::Failed(failure), _),
            ) => Some(failure),
            _ => None,
        }
    }

    /// Why it has not begun, if it is blocked.
    pub fn obstacle(&self) -> Option<&Problem> {
        match &self.state {
            UpdateState::Ended(Outcome::Blocked(problem)) => Some(problem),
            _ => None,
        }
    }

    pub fn is_late(&self) -> bool {
        self.failure().is_some_and(|it| it.is_late)
    }

    /// Whether it has ended for a cause that may pass, so that its cluster is still looked at.
    pub fn may_go_on(&self) -> bool {
        self.is_late() || self.obstacle().is_some()
    }

    /// Whether the cluster was unhealthy before. Its pods may then take a while to stop failing.
    pub fn is_repair(&self) -> bool {
        self.is_damaged() || self.prior_fault.is_some()
    }

    pub fn is_damaged(&self) -> bool {
        self.damage != Damage::None
    }

    /// What is still wrong with the cluster, if its revert has failed.
    pub fn revert_failure(&self) -> Option<&str> {
        match &self.state {
            UpdateState::Ended(Outcome::RevertFailed(_, why)) => Some(why),
            _ => None,
        }
    }

    /// The step whose addons the cluster is to have while its Cluster is not written.
    pub fn trial(&self) -> Option<&UpgradeStep> {
        match self.phase() {
            Some(UpdatePhase::Addons | UpdatePhase::Cluster) => Some(&self.step),
            _ => self.halted_in.as_ref(),
        }
    }

    /// Whether its addons are proven, and all that it lacks is the change of the Cluster, which is `at` this position.
    pub fn is_ready_for_write(&self, at: &Position) -> bool {
        self.phase() == Some(UpdatePhase::Cluster) && *at == self.from && *at != self.step.to
    }

    /// Whether it has brought the cluster to the release, or has found it there.
    pub fn accounts_for(&self, release: &str) -> bool {
        let was_written = self.phase() > Some(UpdatePhase::Preflight)
            || self.is_done()
            || (self.failure()).is_some_and(|it| it.phase >= UpdatePhase::Finish);
        self.from.release == release || (self.step.to.release == release && was_written)
    }

    /// Whether someone else has changed the class during the update or after it.
    pub fn was_overruled(&self, cluster: &Position) -> bool {
        self.state == UpdateState::Ended(Outcome::ClassChanged)
            || (self.is_done() && cluster.release != self.step.to.release)
    }

    pub fn enter(&mut self, state: UpdateState, now: Timestamp) {
        (self.state, self.since, self.observed) = (state, now, Duration::ZERO);
    }

    /// Ends it without a failure and without a revert.
    pub fn call_off(&mut self, now: Timestamp) {
        self.enter(
            UpdateState::Ended(Outcome::Stopped(StopCause::CalledOff)),
            now,
        );
    }
}

impl UpdatePhase {
    /// Whether a failure in it stalls the rollout whatever `maxFailures` says, since there is no way back.
    pub fn is_fatal(self) -> bool {
        matches!(self, Self::Cluster | Self::Finish)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "step {:?} failed: {}", self.phase, self.message)
    }
}
