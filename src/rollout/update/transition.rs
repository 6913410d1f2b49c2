//! What leads an update from one state to the next.

use std::time::Duration;

use jiff::Timestamp;

use super::policy::{Gate, Rules};
use super::state::UpdatePhase::{Addons, Cluster, Finish, Preflight, Soak};
use super::state::UpdateState::{Ended, Reverting, Running};
use super::state::{ClusterUpdate, Damage, Failure, Outcome, StopCause, UpdatePhase};
use crate::api::OnFailure;
use crate::problem::{Next, Problem};
use crate::reason::Reason;
use crate::rollout::route::Position;
use crate::text::{shorten, without_objects};

/// Cluster API's webhook reads a cache, so it may refuse a change for a moment after an upgrade.
const WEBHOOK_LAG: Duration = Duration::from_secs(10);

/// How long a later target waits for a revert.
const QUICK_REVERT: Duration = Duration::from_secs(10);

/// How a dry run or the write of the Cluster went.
#[derive(Clone, Debug)]
pub enum Attempt {
    Passed,
    /// The management cluster refuses the change of the Cluster, with this message.
    Refused(String),
    Failed(Problem),
}

/// An update with what its next state depends on.
pub struct Transition<'a> {
    pub update: &'a mut ClusterUpdate,
    pub rules: &'a Rules,
    pub now: Timestamp,
}

impl Transition<'_> {
    /// Takes in what others have done to the Cluster and to the rollout.
    pub fn follow(&mut self, cluster: &Position) {
        let ClusterUpdate {
            from,
            step,
            start_by,
            ..
        } = &*self.update;
        let (is_untouched, has_old_class) = (cluster == from, cluster.release == from.release);
        let has_new_class = cluster.release == step.to.release;
        let is_written =
            !is_untouched && (*cluster == step.to || (has_new_class && !has_old_class));
        let is_late = start_by.is_some_and(|it| self.now >= it);
        let is_wanted = is_untouched && self.rules.gate != Gate::CalledOff;
        if !has_old_class {
            self.update.halted_in = None;
        }
        match self.update.phase() {
            Some(Preflight) if !is_wanted || is_late => self.update.call_off(self.now),
            Some(Addons | Cluster) if is_wanted => {}
            Some(Addons) if is_written => {
                self.update.damage = self.update.damage.max(Damage::Addons);
                self.run(Finish);
            }
            Some(Cluster) if is_written => self.run(Finish),
            Some(phase @ (Addons | Cluster)) if has_old_class => {
                // The cluster's own proof of this target must not excuse it at the next try.
                if phase == Cluster && !self.rules.has_later_target {
                    self.update.prior_fault = None;
                }
                self.stop_trial(StopCause::CalledOff, self.rules.on_failure)
            }
            Some(Addons | Cluster) => self.end(Outcome::ClassChanged),
            Some(Finish | Soak) if !has_new_class => self.end(Outcome::ClassChanged),
            Some(Preflight | Finish | Soak) | None => {}
        }
    }

    pub fn after_dry_run(&mut self, attempt: Attempt) {
        match self.problem_of(attempt) {
            None => {
                self.update.halted_in = None;
                self.run(Addons);
            }
            // The update has not begun, so the cluster is only skipped.
            Some(problem) if problem.reason == Reason::ClusterUnreachable => {
                self.update.call_off(self.now)
            }
            Some(problem) if self.is_final(&problem) => {
                let cause = self.fail(Preflight, &problem);
                self.end(Outcome::Stopped(cause));
            }
            Some(_) => {}
        }
    }

    /// Takes in a sync that has left the cluster healthy, with all applied that the phase asks for.
    pub fn after_healthy_sync(&mut self) {
        let soak = self.rules.proof.as_ref().map(|it| it.soak);
        match (self.update.state.clone(), soak) {
            (Running(Addons), _) => self.run(Cluster),
            (Running(Finish), Some(soak)) => {
                self.update.damage = Damage::None;
                if soak.is_zero() {
                    self.end(Outcome::Done)
                } else {
                    self.run(Soak)
                }
            }
            (Running(Soak), Some(soak)) if self.update.observed >= soak => self.end(Outcome::Done),
            (Reverting(cause) | Ended(Outcome::RevertFailed(cause, _)), _) => {
                if self.update.damage == Damage::Addons {
                    self.update.damage = Damage::None;
                }
                self.end(Outcome::Stopped(cause));
            }
            (Running(_) | Ended(_), _) => {}
        }
    }

    /// Takes in any other sync. `inconclusive` is how long a soak has been unable to judge the cluster.
    pub fn after_blocked_sync(&mut self, problem: &Problem, inconclusive: Duration) {
        let deadline = self.rules.proof.as_ref().map(|it| it.deadline);
        match (self.update.state.clone(), deadline) {
            (Running(Addons), _) if self.is_final(problem) => {
                let cause = self.fail(Addons, problem);
                self.stop_trial(cause, self.rules.on_failure);
            }
            (Running(Cluster), _) => {
                // The earlier fault was cured, so it excuses nothing now. The damage keeps the trial a repair.
                if self.update.prior_fault.take().is_some() {
                    self.update.damage = self.update.damage.max(Damage::Addons);
                }
                self.run(Addons);
            }
            (Running(Finish), Some(_)) if self.is_final(problem) => {
                self.fail_for_good(Finish, problem, Damage::UnfinishedUpgrade)
            }
            (Running(Soak), Some(deadline))
                if is_fault_of_cluster(problem) || inconclusive >= deadline =>
            {
                self.fail_for_good(Soak, problem, Damage::Addons)
            }
            (Reverting(cause), _) if self.is_final(problem) => {
                self.end(Outcome::RevertFailed(cause, brief(problem)))
            }
            // The later target may be the cure. Only a rollback hook is worth waiting for.
            (Reverting(cause), _)
                if self.rules.has_later_target
                    && problem.reason != Reason::WaitingForHook
                    && self.update.observed >= QUICK_REVERT =>
            {
                self.end(Outcome::Stopped(cause))
            }
            _ => {}
        }
    }

    pub fn after_cluster_write(&mut self, attempt: Attempt) {
        match self.problem_of(attempt) {
            None => self.run(Finish),
            // The addons are healthy, so a revert would only disturb the cluster again.
            Some(problem) if self.is_final(&problem) => {
                let cause = self.fail(Cluster, &problem);
                self.stop_trial(cause, OnFailure::Halt);
            }
            Some(_) => {}
        }
    }

    fn problem_of(&self, attempt: Attempt) -> Option<Problem> {
        match attempt {
            Attempt::Passed => None,
            Attempt::Refused(why) if self.update.observed < WEBHOOK_LAG => {
                Some(Problem::retry(Reason::PreflightFailed, why))
            }
            Attempt::Refused(why) => Some(Problem::stall(Reason::PreflightFailed, why)),
            Attempt::Failed(problem) => Some(problem),
        }
    }

    /// Whether there is no point in waiting for the problem to pass.
    fn is_final(&self, problem: &Problem) -> bool {
        let is_overdue =
            (self.rules.proof.as_ref()).is_some_and(|it| self.update.observed >= it.deadline);
        problem.next == Next::Stall || (is_overdue && problem.next != Next::Reread)
    }

    fn run(&mut self, phase: UpdatePhase) {
        self.update.enter(Running(phase), self.now);
    }

    fn end(&mut self, outcome: Outcome) {
        self.update.enter(Ended(outcome), self.now);
    }

    fn fail(&mut self, phase: UpdatePhase, problem: &Problem) -> StopCause {
        let message = match &self.rules.proof {
            Some(proof) if problem.next != Next::Stall && phase != Soak => {
                format!("not done within {:?}: {}", proof.deadline, brief(problem))
            }
            _ => brief(problem),
        };
        self.update.prior_fault.take_if(|prior| match phase {
            Preflight => false,
            Addons => *prior != problem.reason,
            Cluster | Finish | Soak => true,
        });
        // A retry forgives what has failed before it, and no more.
        self.update.attempt = self.update.attempt.max(self.rules.attempt);
        StopCause::Failed(Failure { phase, message })
    }

    /// Fails after the Cluster was written, when there is no way back.
    fn fail_for_good(&mut self, phase: UpdatePhase, problem: &Problem, damage: Damage) {
        let cause = self.fail(phase, problem);
        self.update.damage = damage;
        self.end(Outcome::Stopped(cause));
    }

    /// Stops while the cluster has the step's addons and its old class.
    fn stop_trial(&mut self, cause: StopCause, on_failure: OnFailure) {
        self.update.damage = self.update.damage.max(Damage::Addons);
        match on_failure {
            OnFailure::Revert => self.update.enter(Reverting(cause), self.now),
            OnFailure::Halt => {
                self.update.halted_in = Some(self.update.step.clone());
                self.end(Outcome::Stopped(cause));
            }
        }
    }
}

/// Whether the cluster itself is not well, as opposed to the operator's work on it.
pub fn is_fault_of_cluster(problem: &Problem) -> bool {
    matches!(
        problem.reason,
        Reason::Unhealthy | Reason::CheckFailed | Reason::InvalidWait | Reason::ClusterUnreachable
    )
}

fn brief(problem: &Problem) -> String {
    shorten(&without_objects(&problem.message), 500)
}
