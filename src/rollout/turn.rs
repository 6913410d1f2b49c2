//! One cluster's turn: its steps, and what leads from one to the next.
//!
//! Kubernetes versions cannot go back, so all that can be undone comes before the Cluster is written.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::route::{Hop, Position};
use super::stored;
use crate::api::{ClusterAddon, OnFailure, annotation};
use crate::problem::{Next, Problem};
use crate::reason::Reason;
use crate::text::{shorten, without_objects};

/// Cluster API's webhook reads a cache, so it may refuse a change for a moment after an upgrade.
const WEBHOOK_LAG: Duration = Duration::from_secs(10);
/// How long a later target waits for a revert.
const QUICK_REVERT: Duration = Duration::from_secs(10);
/// Of a soak that a pause or a restart has broken, so much must follow the break.
const SHORTEST_WATCH: Duration = Duration::from_mins(15);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Turn {
    /// The rollout, in the namespace of the Cluster's class.
    pub rollout: String,
    pub wave: String,
    /// The revision that the rollout was aiming at, and its attempt.
    pub target: String,
    pub attempt: u32,
    pub from: Position,
    pub hop: Hop,
    pub issued: Timestamp,
    /// When its window closes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_by: Option<Timestamp>,
    pub step: Step,
    /// When the step began.
    pub since: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// What the cluster has lacked since its revert failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revert_failure: Option<String>,
    /// The trial that the cluster was left in. It is repaired from that, and goes no further.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub halted_in: Option<Hop>,
    /// Whether this turn or an earlier one may have left the cluster unhealthy.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_damaged: bool,
    /// Whether one has written the Cluster, and none has seen the machines arrive since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unfinished: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Step {
    /// Dry runs.
    Preflight,
    /// The addons that can be taken back are applied, and must become healthy.
    Addons,
    /// The Cluster is written, once the rollout allows it.
    Cluster,
    /// The machines arrive, and the rest of the addons.
    Finish,
    /// It must stay healthy.
    Soak,
    /// The earlier revision comes back.
    Revert,
    /// It has ended at its hop.
    Done,
    /// It has failed, or was called off.
    Ended,
    /// It has ended because someone gave the Cluster another class.
    Left,
}

impl Step {
    /// Whether it counts against `maxConcurrent`.
    pub fn takes_a_place(self) -> bool {
        !self.is_over() && self != Self::Soak
    }

    pub fn is_over(self) -> bool {
        matches!(self, Self::Done | Self::Ended | Self::Left)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub step: Step,
    pub message: String,
}

impl Failure {
    /// Whether it stalls the rollout whatever `maxFailures` says, since there is no way back.
    pub fn is_fatal(&self) -> bool {
        matches!(self.step, Step::Cluster | Step::Finish)
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "step {:?} failed: {}", self.step, self.message)
    }
}

/// Whether a turn may begin, and may write its Cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gate {
    Open,
    /// The rollout is stalled or suspended.
    Closed,
    /// The rollout no longer wants this move.
    CalledOff,
}

/// What a rollout says of a turn now.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub gate: Gate,
    pub attempt: u32,
    /// Whether the rollout has gone on to another target than the turn's.
    pub has_later_target: bool,
    pub deadline: Duration,
    pub soak: Duration,
    pub on_failure: OnFailure,
    /// Since when the operator has worked on the cluster without a break. A deadline counts no earlier time.
    pub attended_since: Timestamp,
}

impl Turn {
    pub fn of(addon: &ClusterAddon) -> Result<Option<Self>, Problem> {
        stored::read(addon, annotation::TURN)
    }

    /// The annotation's text.
    pub fn encode(&self) -> String {
        stored::encode(self)
    }

    /// The hop whose addons the cluster is to have while its Cluster is not written.
    pub fn trial(&self) -> Option<&Hop> {
        match self.step {
            Step::Addons | Step::Cluster => Some(&self.hop),
            _ => self.halted_in.as_ref(),
        }
    }

    /// Whether someone else has changed the class during the turn or after it.
    pub(super) fn was_overruled(&self, cluster: &Position) -> bool {
        self.step == Step::Left
            || (self.step == Step::Done && cluster.release != self.hop.to.release)
    }

    /// Takes in what others have done, before any work.
    pub fn follow(&mut self, cluster: &Position, rules: &Rules, now: Timestamp) {
        let (is_untouched, to) = (*cluster == self.from, &self.hop.to);
        let is_written =
            cluster == to || (cluster.release == to.release && to.release != self.from.release);
        let is_late = self.start_by.is_some_and(|it| now >= it);
        if cluster.release != self.from.release {
            self.halted_in = None;
        }
        match self.step {
            Step::Preflight if !is_untouched || is_late || rules.gate == Gate::CalledOff => {
                self.enter(Step::Ended, now)
            }
            Step::Addons | Step::Cluster if is_untouched && rules.gate != Gate::CalledOff => {}
            Step::Addons | Step::Cluster if !is_untouched && is_written => {
                self.enter(Step::Finish, now)
            }
            Step::Addons | Step::Cluster if cluster.release == self.from.release => {
                self.give_up(rules.on_failure, now)
            }
            Step::Addons | Step::Cluster => self.enter(Step::Left, now),
            Step::Finish | Step::Soak if cluster.release != to.release => {
                self.enter(Step::Left, now)
            }
            _ => {}
        }
    }

    /// Takes in how the step's work went: for the step `Cluster`, that on the addons.
    pub fn conclude(&mut self, outcome: Result<(), &Problem>, rules: &Rules, now: Timestamp) {
        let is_overdue = self.due(rules).is_some_and(|due| now >= due);
        let problem = match (self.step, outcome) {
            (_, Err(problem)) if problem.next == Next::Reread => return,
            (_, Err(problem)) => problem,
            (Step::Preflight, Ok(())) => {
                self.halted_in = None;
                return self.enter(Step::Addons, now);
            }
            (Step::Addons, Ok(())) => return self.enter(Step::Cluster, now),
            (Step::Finish, Ok(())) if self.hop.is_last && !rules.soak.is_zero() => {
                return self.arrive(Step::Soak, now);
            }
            (Step::Finish, Ok(())) => return self.arrive(Step::Done, now),
            (Step::Soak, Ok(())) if is_overdue => return self.arrive(Step::Done, now),
            (Step::Revert, Ok(())) => return self.arrive(Step::Ended, now),
            (Step::Ended, Ok(())) if self.revert_failure.is_some() => {
                (self.revert_failure, self.is_damaged) = (None, self.is_unfinished);
                return;
            }
            (_, Ok(())) => return,
        };
        let is_final = is_overdue || problem.next == Next::Stall;
        let is_long_overdue =
            (self.due(rules)).is_some_and(|due| now >= later(due, rules.deadline));
        let is_unreachable = problem.reason == Reason::ClusterUnreachable;
        match self.step {
            // It has not begun, so it is only skipped.
            Step::Preflight if is_unreachable => self.enter(Step::Ended, now),
            Step::Preflight if is_final => {
                self.fail(problem, rules);
                self.enter(Step::Ended, now);
            }
            Step::Addons if is_final => {
                self.fail(problem, rules);
                self.give_up(rules.on_failure, now);
            }
            Step::Cluster => self.enter(Step::Addons, now),
            Step::Soak if !is_unreachable && !is_ailment(problem) && !is_long_overdue => {}
            Step::Finish if !is_final => {}
            Step::Finish | Step::Soak => {
                self.fail(problem, rules);
                (self.is_damaged, self.is_unfinished) = (true, self.step == Step::Finish);
                self.enter(Step::Ended, now);
            }
            Step::Revert if is_final => {
                self.revert_failure = Some(brief(problem));
                self.enter(Step::Ended, now);
            }
            // The later target may be the cure. Only a rollback hook is worth waiting for.
            Step::Revert
                if rules.has_later_target
                    && problem.reason != Reason::WaitingForHook
                    && now >= later(self.since, QUICK_REVERT) =>
            {
                self.enter(Step::Ended, now)
            }
            _ => {}
        }
    }

    /// Takes in how the write of the Cluster went.
    pub fn conclude_write(&mut self, outcome: Result<(), &Problem>, rules: &Rules, now: Timestamp) {
        match outcome {
            Ok(()) => self.enter(Step::Finish, now),
            Err(problem)
                if problem.next == Next::Stall || self.due(rules).is_some_and(|due| now >= due) =>
            {
                self.fail(problem, rules);
                self.give_up(OnFailure::Halt, now);
            }
            Err(_) => {}
        }
    }

    /// The problem that a refusal of the Cluster's change is by now.
    pub fn weigh_refusal(&self, message: String, rules: &Rules, now: Timestamp) -> Problem {
        let is_final = now >= later(self.since.max(rules.attended_since), WEBHOOK_LAG);
        let problem = if is_final {
            Problem::stall
        } else {
            Problem::retry
        };
        problem(Reason::PreflightFailed, message)
    }

    /// When the soak ends, or the step's deadline.
    pub fn due(&self, rules: &Rules) -> Option<Timestamp> {
        match self.step {
            step if step.is_over() => None,
            Step::Soak => {
                let observed = later(rules.attended_since, rules.soak.min(SHORTEST_WATCH));
                Some(later(self.since, rules.soak).max(observed))
            }
            _ => Some(later(self.since.max(rules.attended_since), rules.deadline)),
        }
    }

    /// Ends the turn without a failure.
    pub fn call_off(&mut self, now: Timestamp) {
        self.enter(Step::Ended, now);
    }

    fn enter(&mut self, step: Step, now: Timestamp) {
        (self.step, self.since) = (step, now);
    }

    fn arrive(&mut self, step: Step, now: Timestamp) {
        self.is_unfinished &= self.step == Step::Revert;
        self.is_damaged = self.is_unfinished;
        self.enter(step, now);
    }

    fn fail(&mut self, problem: &Problem, rules: &Rules) {
        let mut message = brief(problem);
        if problem.next != Next::Stall && self.step != Step::Soak {
            message = format!("not done within {:?}: {message}", rules.deadline);
        }
        // A retry forgives what has failed before it, and no more.
        self.attempt = self.attempt.max(rules.attempt);
        self.failure = Some(Failure {
            step: self.step,
            message,
        });
    }

    fn give_up(&mut self, policy: OnFailure, now: Timestamp) {
        self.is_damaged = true;
        match policy {
            OnFailure::Revert => self.enter(Step::Revert, now),
            OnFailure::Halt => {
                self.halted_in = Some(self.hop.clone());
                self.enter(Step::Ended, now);
            }
        }
    }
}

/// Whether it is the cluster that is not well, and not the operator's work on it.
fn is_ailment(problem: &Problem) -> bool {
    matches!(
        problem.reason,
        Reason::Unhealthy | Reason::CheckFailed | Reason::InvalidWait
    )
}

fn brief(problem: &Problem) -> String {
    shorten(&without_objects(&problem.message), 500)
}

fn later(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}
