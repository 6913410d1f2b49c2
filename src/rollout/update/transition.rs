//! What leads an update from one state to the next.

use std::time::Duration;

use jiff::Timestamp;

use super::policy::{Gate, Proof, Rules};
use super::state::UpdatePhase::{Addons, Cluster, Finish, Preflight, Soak};
use super::state::UpdateState::{Ended, Reverting, Running};
use super::state::{ClusterUpdate, Damage, Failure, Outcome, StopCause, UpdatePhase};
use super::stopwatch::Spans;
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
    pub spans: Spans,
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
            None if self.update.obstacle().is_some() && !is_wanted => {
                self.update.call_off(self.now)
            }
            Some(Preflight | Finish | Soak) | None => {}
        }
    }

    pub fn after_dry_run(&mut self, attempt: Attempt) {
        match self.problem_of(attempt) {
            Some(problem) if blocks_upgrade(&problem) => {
                let blocked = Ended(Outcome::Blocked(Problem::wait(
                    problem.reason.clone(),
                    brief(&problem),
                )));
                if self.update.obstacle().is_some() {
                    self.update.state = blocked;
                } else {
                    self.update.enter(blocked, self.now);
                }
            }
            // The way is clear, but the cluster has given up its place. The rollout issues a new update.
            _ if self.update.obstacle().is_some() => self.update.call_off(self.now),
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
    /// `has_changed` says whether something that runs has changed, and so has to be stable first.
    pub fn after_healthy_sync(&mut self, has_changed: bool) {
        let proof = self.rules.proof.as_ref();
        let is_stable = proof.is_some_and(|it| !has_changed || self.spans.stable >= it.stable_for);
        match (self.update.state.clone(), proof.map(|it| it.soak)) {
            (Running(Addons | Finish), _) if !is_stable => {}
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

    /// Takes in a sync that has found the machines arrived. An update that was only late goes on.
    /// The rest of the phase gets a deadline of its own, however long the machines have taken.
    pub fn after_arrival(&mut self, cluster: &Position) {
        let is_wanted =
            cluster.release == self.update.step.to.release && !self.rules.has_later_target;
        let is_news = self.update.phase() == Some(Finish) && !self.update.has_arrived;
        if is_news || (self.update.is_late() && is_wanted) {
            self.update.has_arrived = true;
            self.run(Finish);
        }
    }

    /// Takes in any other sync.
    pub fn after_blocked_sync(&mut self, problem: &Problem) {
        match (self.update.state.clone(), &self.rules.proof) {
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
            (Running(Soak), Some(proof))
                if ends_soak(problem)
                    || self.has_lasted(problem)
                    || self.spans.inconclusive >= grace(proof, problem) =>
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
        self.has_failed(problem) || (is_overdue && problem.next != Next::Reread)
    }

    /// The same, whatever the deadline.
    fn has_failed(&self, problem: &Problem) -> bool {
        // In a revert and in a repair, pods go on failing for what came before.
        let is_recovering = match self.update.phase() {
            Some(Addons) => self.update.is_repair(),
            phase => phase.is_none(),
        };
        !(is_recovering && problem.reason == Reason::Unhealthy)
            && (problem.next == Next::Stall || self.has_lasted(problem))
    }

    /// Whether it has been degraded for too long.
    fn has_lasted(&self, problem: &Problem) -> bool {
        self.rules
            .proof
            .as_ref()
            .filter(|_| is_degraded(problem))
            .is_some_and(|proof| {
                // A rate over some minutes still shows the pods that were replaced.
                let limit = match problem.reason {
                    Reason::CheckFailed => proof.grace_period,
                    _ => proof.demands.patience,
                };
                self.spans.degraded >= limit
            })
    }

    fn run(&mut self, phase: UpdatePhase) {
        self.update.enter(Running(phase), self.now);
    }

    fn end(&mut self, outcome: Outcome) {
        self.update.enter(Ended(outcome), self.now);
    }

    fn fail(&mut self, phase: UpdatePhase, problem: &Problem) -> StopCause {
        let has_timed_out = !(self.has_failed(problem) || (phase == Soak && ends_soak(problem)));
        let message = match self.rules.proof.as_ref().filter(|_| has_timed_out) {
            Some(proof) if phase == Soak => {
                format!(
                    "not well again within {:?}: {}",
                    grace(proof, problem),
                    brief(problem)
                )
            }
            Some(proof) => format!("not done within {:?}: {}", proof.deadline, brief(problem)),
            None => brief(problem),
        };
        self.update.prior_fault.take_if(|prior| match phase {
            Preflight => false,
            Addons => *prior != problem.reason,
            Cluster | Finish | Soak => true,
        });
        // A retry forgives what has failed before it, and no more.
        self.update.attempt = self.update.attempt.max(self.rules.attempt);
        StopCause::Failed(Failure {
            phase,
            message,
            is_late: phase == Finish && has_timed_out && awaits_machines(problem),
            is_unproven: phase == Finish && problem.reason == Reason::NotChecked,
        })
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

/// Whether a preflight's problem only makes the rollout skip the cluster for now.
pub fn blocks_upgrade(problem: &Problem) -> bool {
    match problem.reason {
        Reason::UpgradeBlocked | Reason::ClusterHeld => true,
        // One tenant's missing Secret says nothing about the release. A stack's own Secret stalls.
        Reason::SecretNotFound | Reason::ValuesNotFound | Reason::NotShared => {
            problem.next == Next::Wait
        }
        _ => false,
    }
}

/// Whether a pod or a metric is failing, and may still recover.
pub fn is_degraded(problem: &Problem) -> bool {
    matches!(problem.reason, Reason::Unhealthy | Reason::CheckFailed) && problem.next == Next::Retry
}

/// Whether the machines have not arrived, or cannot be seen to have.
pub fn awaits_machines(problem: &Problem) -> bool {
    matches!(
        problem.reason,
        Reason::WaitingForControlPlane
            | Reason::WaitingForWorkers
            | Reason::TopologyNotReconciled
            | Reason::ClusterUnreachable
    )
}

/// Whether the cluster has failed, as opposed to catching up, or to the operator's work on it.
fn ends_soak(problem: &Problem) -> bool {
    matches!(
        (&problem.reason, problem.next),
        (Reason::CheckFailed | Reason::InvalidWait, _) | (Reason::Unhealthy, Next::Stall)
    )
}

/// For how long a soak bears with the problem. One of the operator's own says nothing about the release.
fn grace(proof: &Proof, problem: &Problem) -> Duration {
    match problem.reason {
        Reason::Unhealthy | Reason::NotChecked | Reason::ClusterUnreachable => proof.grace_period,
        _ => proof.grace_period.max(proof.deadline),
    }
}

fn brief(problem: &Problem) -> String {
    shorten(&without_objects(&problem.message), 500)
}
