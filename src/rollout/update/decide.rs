//! The one decision for a cluster.
//!
//! A reconcile calls [`decide`], carries out the [`Action`] that it gets, and calls it again with
//! the [`Finding`], until the action is to wait. Then it stores the [`Record`].

use std::time::Duration;

use super::guard::SettingsGuard;
use super::policy::{Rules, UpdatePolicy};
use super::record::Record;
use super::revision::{self, ChosenGoal, ClassRevision};
use super::state::UpdatePhase::{Addons, Cluster, Finish, Preflight, Soak};
use super::state::{ClusterUpdate, Damage, UpdatePhase, UpdateState};
use super::stopwatch::{Clock, Look};
pub use super::transition::{Attempt, blocks_upgrade};
use super::transition::{Transition, awaits_machines, is_degraded};
use crate::addon::{Goal, LabelChanges, State, Streak, SyncMode};
use crate::api::{HeldRemoval, OnFailure};
use crate::problem::{Next, Problem};
use crate::reason::Reason;
use crate::rollout::route::Position;

/// How often an update looks at what no watch shows: pods, machines, checks and metrics.
const POLL: Duration = Duration::from_secs(10);

/// How soon a dry run or the write of the Cluster is tried again.
const RETRY: Duration = Duration::from_secs(2);

/// The longest time between two looks at a cluster whose upgrade is blocked.
const LONGEST_RECHECK: Duration = Duration::from_mins(2);

/// What is known of the cluster.
pub struct Observed<'a> {
    pub position: &'a Position,
    pub class: Result<&'a ClassRevision, &'a Problem>,
    /// The state of its addons. It may be left out unless [`Record::needs_state`].
    pub state: Result<Option<&'a State>, &'a Problem>,
    pub finding: Finding,
}

/// What the last action has come to.
#[derive(Clone, Debug)]
pub enum Finding {
    /// The reconcile has just begun.
    Nothing,
    DryRun(Attempt),
    Stored,
    Synced(Result<SyncResult, Problem>),
    /// The Cluster and the ClusterAddon are unchanged, and the policy is fresh.
    Reread,
    ClusterWritten(Attempt),
}

#[derive(Clone, Debug, Default)]
pub struct SyncResult {
    /// What keeps the cluster from being healthy with all applied that the goal asks for.
    pub blocker: Option<Problem>,
    /// Why Cluster API has not reconciled the Cluster's topology. Only the phase `Finish` waits for that.
    pub topology: Option<Problem>,
    /// Present if the update has changed something that runs.
    pub streak: Option<Streak>,
    /// Whether the update has seen its machines arrive.
    pub has_arrived: bool,
    /// The charts that stayed although the Cluster's labels would remove them.
    pub held_removals: Vec<String>,
}

/// What to do next.
#[derive(Clone, Debug)]
pub enum Action {
    /// Try the goal, and the change of the Cluster to this position, without storing anything.
    DryRun(Goal, Position),
    /// Store the record before the cluster is touched. That fails if the rollout has taken the update back.
    Store,
    /// Bring the addons to the goal. An error is why there is no goal.
    Sync(Result<ChosenGoal, Problem>),
    /// Read everything again that could forbid the write of the Cluster, after which there is no way back.
    Reread,
    WriteCluster(Position),
    /// Store the record, and look again within this time. None if no update needs another look.
    Wait(Option<Duration>),
}

pub struct Decision {
    pub record: Record,
    pub action: Action,
}

pub fn decide(
    observed: Observed,
    mut record: Record,
    policy: &UpdatePolicy,
    clock: Clock,
) -> Decision {
    let Observed {
        position,
        class,
        state,
        finding,
    } = observed;
    let mut decider = Decider {
        record: &mut record,
        policy,
        clock,
        position,
        class,
        state,
    };
    let action = decider.next(finding);
    if let Some(update) = &record.update {
        record.stopwatch.remember(update);
    }
    Decision { record, action }
}

struct Decider<'a> {
    record: &'a mut Record,
    policy: &'a UpdatePolicy,
    clock: Clock,
    position: &'a Position,
    class: Result<&'a ClassRevision, &'a Problem>,
    state: Result<Option<&'a State>, &'a Problem>,
}

impl Decider<'_> {
    fn next(&mut self, finding: Finding) -> Action {
        let before = self.record.update.as_ref().map(|it| it.state.clone());
        match finding {
            Finding::Nothing => {
                self.begin();
                self.dry_run().unwrap_or_else(|| self.sync())
            }
            Finding::DryRun(attempt) => {
                self.count(Look::Counts, false);
                self.transition(|it| it.after_dry_run(attempt));
                if self.is_in(Addons) {
                    Action::Store
                } else {
                    self.sync()
                }
            }
            Finding::Stored => self.sync(),
            Finding::Synced(result) => {
                let is_healthy = self.take_sync(result);
                if is_healthy && self.is_in(Cluster) && !self.awaits_commit() {
                    Action::Reread
                } else {
                    self.wait(before.as_ref())
                }
            }
            Finding::Reread => {
                self.follow();
                match &self.record.update {
                    Some(update) if self.is_in(Cluster) && !self.is_kept_waiting() => {
                        Action::WriteCluster(update.step.to.clone())
                    }
                    Some(_) => self.wait(before.as_ref()),
                    // The rollout has gone in this moment, and the cluster still has the trial's addons.
                    None => Action::Wait(Some(Duration::ZERO)),
                }
            }
            Finding::ClusterWritten(attempt) => {
                self.transition(|it| it.after_cluster_write(attempt));
                self.wait(before.as_ref())
            }
        }
    }

    fn begin(&mut self) {
        if let Some(update) = &mut self.record.update {
            self.record.stopwatch.restore(update);
            update.is_taken_up = true;
        }
        self.follow();
        let guard = self.record.guard.take();
        self.record.guard = match (&self.policy.selection, self.class) {
            (Some(selection), _) => Some(SettingsGuard::of_selected(&selection.rollout)),
            (None, Ok(class)) => guard.and_then(|it| it.without_rollout(&class.revision.settings)),
            (None, Err(_)) => guard,
        };
    }

    /// Takes in what others have done. An update without a rollout is dropped, so its cluster returns to its class.
    fn follow(&mut self) {
        if let Some(dropped) = self.record.update.take_if(|_| self.policy.rules.is_none()) {
            self.record
                .guard
                .get_or_insert_with(|| SettingsGuard::of_selected(&dropped.rollout));
        }
        let (position, is_selected) = (self.position, self.policy.selection.is_some());
        self.transition(|it| {
            it.follow(position);
            it.update.halted_in.take_if(|_| !is_selected);
        });
    }

    fn dry_run(&mut self) -> Option<Action> {
        let is_blocked = (self.record.update.as_ref()).is_some_and(|it| it.obstacle().is_some());
        let may_begin = (self.is_in(Preflight) || is_blocked) && self.is_open();
        let (update, rules) = (
            self.record.update.as_mut().filter(|_| may_begin)?,
            self.policy.rules.as_ref()?,
        );
        let Some(revision) = rules.revision.clone() else {
            // The release has other content or settings by now.
            update.call_off(self.clock.wall);
            return None;
        };
        let goal = Goal {
            mode: SyncMode::Trial {
                kubernetes: update.step.to.kubernetes.clone(),
                is_repair: false,
            },
            label_changes: LabelChanges::MayRemove(update.removes.clone()),
            destination: rules.destination.clone(),
            demands: Some(rules.demands(update)),
            is_damaged: update.is_damaged(),
            revision,
        };
        Some(Action::DryRun(goal, update.step.to.clone()))
    }

    fn sync(&mut self) -> Action {
        Action::Sync(self.choose_goal())
    }

    fn choose_goal(&mut self) -> Result<ChosenGoal, Problem> {
        let state = self.state.map_err(Problem::clone)?;
        self.record.holds_settings = false;
        if let Some(goal) = self.goal_of_update(state) {
            return Ok(ChosenGoal {
                goal,
                stored_settings: None,
            });
        }
        let ClassRevision {
            revision: class,
            is_pinned,
        } = self.class.map_err(Problem::clone)?;
        let reverts = self
            .rules()
            .is_some_and(|it| it.on_failure == OnFailure::Revert);
        let mode = (self.record.update.as_ref())
            .map_or(SyncMode::Full, |it| mode_outside_step(it, reverts));
        let is_damaged = (self.record.update.as_ref()).is_some_and(ClusterUpdate::is_damaged);
        if !is_pinned || self.record.guard.is_none() {
            let goal = Goal {
                mode,
                is_damaged,
                ..Goal::new(class.clone())
            };
            return Ok(ChosenGoal {
                goal,
                stored_settings: None,
            });
        }
        let (revision, stored_settings) = match &self.policy.selection {
            Some(selection) => revision::of_selected(class, state, selection),
            None => (revision::of_held(class, state), None),
        };
        if let Some(state) = state.filter(|_| !mode.is_finish()) {
            revision::check_settings_not_lost(state, &revision)?;
        }
        self.record.holds_settings =
            self.policy.selection.is_none() && revision.settings != class.settings;
        let goal = Goal {
            mode,
            is_damaged,
            label_changes: LabelChanges::MayRemove(Vec::new()),
            ..Goal::new(revision)
        };
        Ok(ChosenGoal {
            goal,
            stored_settings,
        })
    }

    /// The goal of an update that has begun and not ended, or that has halted.
    fn goal_of_update(&mut self, state: Option<&State>) -> Option<Goal> {
        let (update, rules) = (self.record.update.as_mut()?, self.policy.rules.as_ref()?);
        let finish = SyncMode::Finish { has_failed: false };
        let is_late = update.is_late() && self.position.release == update.step.to.release;
        let (step, mode) = match (update.trial(), update.phase()) {
            (Some(step), _) => {
                let (kubernetes, is_repair) = (step.to.kubernetes.clone(), update.is_repair());
                (
                    step,
                    SyncMode::Trial {
                        kubernetes,
                        is_repair,
                    },
                )
            }
            (None, Some(Finish)) => (&update.step, finish),
            (None, None) if is_late => (&update.step, finish),
            (None, Some(Soak)) => (&update.step, SyncMode::Full),
            (None, _) => return None,
        };
        let is_proving = is_late || update.phase() > Some(Preflight);
        let is_own_step = *step == update.step;
        let offered = if is_own_step {
            &rules.revision
        } else {
            &rules.halted_revision
        };
        let Some(revision) = offered
            .as_ref()
            .or_else(|| state?.history.get(&step.revision))
        else {
            // The release has other content or settings by now, and the cluster had not begun with these.
            update.halted_in = None;
            if !update.has_ended() {
                update.call_off(self.clock.wall);
            }
            return None;
        };
        Some(Goal {
            revision: revision.clone(),
            mode,
            demands: is_proving.then(|| rules.demands(update)),
            is_damaged: update.is_damaged(),
            label_changes: LabelChanges::MayRemove(update.removes.clone()),
            destination: rules.destination.clone().filter(|_| is_own_step),
        })
    }

    /// Returns whether the cluster is healthy.
    fn take_sync(&mut self, result: Result<SyncResult, Problem>) -> bool {
        let (blocker, streak) = match result {
            Ok(result) => {
                self.take_held_removals(result.held_removals);
                let problem = result.blocker.as_ref().or(result.topology.as_ref());
                if result.has_arrived && !problem.is_some_and(awaits_machines) {
                    let position = self.position;
                    self.transition(|it| it.after_arrival(position));
                }
                let topology = result.topology.filter(|_| self.is_in(Finish));
                (result.blocker.or(topology), result.streak)
            }
            Err(problem) if problem.next == Next::Reread => return false,
            Err(problem) => (Some(problem), None),
        };
        // A soak bears with a single restart. A crash loop comes as a blocker.
        let streak = streak.filter(|_| !self.is_in(Soak));
        let setback = streak.as_ref().and_then(|it| self.take_streak(it));
        let blocker = blocker.or(setback);
        let look = match (&blocker, &streak) {
            (Some(_), _) if self.is_in(Soak) => Look::Inconclusive,
            (None, Some(_)) if !self.is_in(Cluster) => Look::Stable,
            _ => Look::Counts,
        };
        self.count(look, blocker.as_ref().is_some_and(is_degraded));
        self.transition(|it| match &blocker {
            None => it.after_healthy_sync(streak.is_some()),
            Some(problem) => it.after_blocked_sync(problem),
        });
        blocker.is_none()
    }

    /// Returns a problem if a pod has had a setback since the last look.
    fn take_streak(&mut self, streak: &Streak) -> Option<Problem> {
        let is_new = (self.record.stopwatch).follow(streak.number, self.record.update.as_mut()?);
        let setback = streak.setback.as_ref().filter(|_| is_new)?;
        Some(Problem::wait(Reason::Unhealthy, setback))
    }

    fn take_held_removals(&mut self, charts: Vec<String>) {
        let (record, selection) = (&mut *self.record, self.policy.selection.as_ref());
        let wave = selection.map(|it| it.wave.clone());
        // An approval from before the removal was first seen cannot have meant it.
        let earlier = record.held_removal.take();
        let earlier = earlier
            .filter(|it| it.wave == wave && charts.iter().all(|chart| it.charts.contains(chart)));
        let earlier_approval =
            earlier.map_or_else(|| selection?.approval.clone(), |it| it.earlier_approval);
        record.held_removal = (!charts.is_empty()).then_some(HeldRemoval {
            charts,
            wave,
            earlier_approval,
        });
        let has_running_update = record
            .update
            .as_ref()
            .is_some_and(|it| it.phase().is_some());
        if selection.is_none()
            && !has_running_update
            && !record.holds_settings
            && record.held_removal.is_none()
        {
            record.guard = None;
        }
    }

    /// `before` is the update's state before the last finding.
    fn wait(&self, before: Option<&UpdateState>) -> Action {
        let Some((update, rules)) = self.record.update.as_ref().zip(self.policy.rules.as_ref())
        else {
            return Action::Wait(None);
        };
        let is_fresh = before != Some(&update.state);
        let left = |limit: Duration| limit.saturating_sub(update.observed).min(POLL);
        let stopwatch = &self.record.stopwatch;
        Action::Wait(match (&update.state, &rules.proof) {
            (UpdateState::Ended(_), _) if update.may_go_on() => {
                let age = Duration::try_from(self.clock.wall.duration_since(update.since));
                Some((age.unwrap_or_default() / 4).clamp(POLL, LONGEST_RECHECK))
            }
            // The next reconcile says in the status that the revert has failed, or reverts the late charts.
            (UpdateState::Ended(_), _) => {
                let has_failed_late = update.failure().is_some_and(|it| it.phase == Finish);
                (is_fresh && (has_failed_late || update.revert_failure().is_some()))
                    .then_some(Duration::ZERO)
            }
            (UpdateState::Running(Finish) | UpdateState::Reverting(_), _) if is_fresh => {
                Some(Duration::ZERO)
            }
            (UpdateState::Running(Preflight | Cluster), _) if !self.is_kept_waiting() => {
                Some(RETRY)
            }
            (UpdateState::Running(Preflight | Cluster), _) | (_, None) => Some(POLL),
            (UpdateState::Running(Soak), Some(proof)) => {
                let grace = proof.grace_period.checked_sub(stopwatch.spans.inconclusive);
                let is_in_grace = stopwatch.is_at(Look::Inconclusive);
                let left = if is_in_grace {
                    grace.unwrap_or(POLL).min(POLL)
                } else {
                    left(proof.soak)
                };
                Some(left.max(Duration::from_secs(1)))
            }
            (_, Some(proof)) if stopwatch.is_at(Look::Stable) => {
                let left = proof.stable_for.saturating_sub(stopwatch.spans.stable);
                Some(left.min(POLL))
            }
            (_, Some(proof)) => Some(left(proof.deadline)),
        })
    }

    /// Counts the time since the last look, unless the update is kept waiting.
    fn count(&mut self, look: Look, is_degraded: bool) {
        let is_timed = self.rules().is_some_and(|it| it.proof.is_some()) && !self.is_kept_waiting();
        if let Some(update) = self.record.update.as_mut().filter(|it| !it.has_ended()) {
            self.record.stopwatch.count(
                if is_timed { look } else { Look::Ignored },
                is_degraded && is_timed,
                self.clock,
                update,
            );
        }
    }

    fn transition(&mut self, change: impl FnOnce(&mut Transition)) {
        if let Some((update, rules)) = self.record.update.as_mut().zip(self.policy.rules.as_ref()) {
            let phase = update.phase();
            change(&mut Transition {
                update,
                rules,
                spans: self.record.stopwatch.spans,
                now: self.clock.wall,
            });
            if update.phase() != phase {
                self.record.stopwatch.lap();
            }
        }
    }

    fn rules(&self) -> Option<&Rules> {
        self.policy.rules.as_ref()
    }

    fn is_in(&self, phase: UpdatePhase) -> bool {
        self.record
            .update
            .as_ref()
            .is_some_and(|it| it.phase() == Some(phase))
    }

    fn is_open(&self) -> bool {
        self.rules().is_some_and(Rules::is_open)
    }

    fn awaits_commit(&self) -> bool {
        (self.record.update.as_ref()).is_some_and(|it| self.policy.awaits_commit(it, self.position))
    }

    /// Whether the update waits for its rollout or for a commit, and not for the cluster.
    fn is_kept_waiting(&self) -> bool {
        ((self.is_in(Preflight) || self.is_in(Cluster)) && !self.is_open()) || self.awaits_commit()
    }
}

/// How to sync a cluster whose update has not begun, is being reverted or has ended.
fn mode_outside_step(update: &ClusterUpdate, reverts: bool) -> SyncMode {
    let has_failed = reverts
        && update
            .failure()
            .is_some_and(|it| it.phase == Finish && !it.is_late && !it.is_unproven);
    match update.state {
        // A failure does not bring the prune forward.
        _ if update.damage == Damage::UnfinishedUpgrade => SyncMode::Finish { has_failed },
        UpdateState::Reverting(_) => SyncMode::Revert { has_failed: false },
        _ if update.revert_failure().is_some() => SyncMode::Revert { has_failed: true },
        _ => SyncMode::Full,
    }
}
