//! Which clusters start now.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::Fleet;
use super::lineup::{Lineup, Start};
use super::member::Member;
use super::state::{ClusterState, determine_state};
use crate::addon;
use crate::api::{WavePhase, annotation};
use crate::key::Key;
use crate::rollout::policy::Wave;
use crate::rollout::progress::Progress;
use crate::rollout::update::guard::SettingsGuard;
use crate::rollout::update::state::{ClusterUpdate, Failure, UpdatePhase};

use crate::tailor::StackSettings;
use crate::text::enumerate;

/// What to do now. The progress must be stored before anything is written to a ClusterAddon.
#[derive(Debug)]
pub struct Plan {
    pub progress: Progress,
    /// Of each member, once the orders are carried out.
    pub states: Vec<ClusterState>,
    /// Of each wave.
    pub phases: Vec<WavePhase>,
    /// The updates to write, by the index of the member.
    pub orders: Vec<(usize, ClusterUpdate)>,
    /// Other annotations that members lack, by the index of the member. They start nothing.
    pub upkeep: BTreeMap<usize, BTreeMap<String, String>>,
    /// When a window next opens or closes for a cluster.
    pub wake: Option<Timestamp>,
}

impl Plan {
    pub(super) fn lineup<'a>(&'a self, fleet: &'a Fleet) -> Lineup<'a> {
        Lineup {
            fleet,
            progress: &self.progress,
            states: &self.states,
            orders: &self.orders,
        }
    }

    /// The annotations to set on each member's ClusterAddon, and whether they are an update. Those come first.
    pub fn writes<'a>(
        &'a self,
        members: &'a [Member],
    ) -> impl Iterator<Item = (usize, BTreeMap<String, String>, bool)> + 'a {
        let updates = self.orders.iter().map(|(index, update)| {
            let mut annotations = self.upkeep.get(index).cloned().unwrap_or_default();
            let addon = addon::key_for(members[*index].key);
            annotations.extend(update.annotations(&addon, self.progress.signing_key.as_ref()));
            (*index, annotations, true)
        });
        let ordered: BTreeSet<_> = self.orders.iter().map(|(index, _)| index).collect();
        let upkeep = (self.upkeep.iter()).filter(move |(index, _)| !ordered.contains(index));
        updates.chain(upkeep.map(|(index, annotations)| (*index, annotations.clone(), false)))
    }
}

pub fn plan(fleet: &Fleet, mut progress: Progress, now: Timestamp) -> Plan {
    progress.aim(
        &fleet.route.target,
        &fleet.policy,
        &fleet.rollout.object,
        now,
    );
    let states = fleet
        .members
        .iter()
        .map(|it| determine_state(it, fleet, &progress))
        .collect();
    let plan = Plan {
        progress,
        states,
        phases: Vec::new(),
        orders: Vec::new(),
        upkeep: BTreeMap::new(),
        wake: None,
    };
    let mut planner = Planner { fleet, plan, now };
    planner.sign_earlier_updates();
    planner.count_proofs();
    planner.count_failures();
    planner.revoke_updates();
    let mut is_open = true;
    for (index, wave) in fleet.policy.waves.iter().enumerate() {
        is_open = planner.advance(index, wave, is_open);
    }
    planner.guard_settings();
    planner.plan
}

struct Planner<'a> {
    fleet: &'a Fleet<'a>,
    plan: Plan,
    now: Timestamp,
}

impl Planner<'_> {
    fn is_stopped(&self) -> bool {
        self.fleet.is_suspended || self.plan.progress.failure().is_some()
    }

    /// Signs the updates from before the rollout had a key. Once all are signed, no other counts.
    fn sign_earlier_updates(&mut self) {
        let (fleet, is_adopting) = (self.fleet, !self.plan.progress.requires_signatures);
        for (index, _) in self.fleet.updates().filter(|_| is_adopting) {
            let stored = fleet.members[index].addon.and_then(|it| it.update.as_ref());
            let unsigned = stored.filter(|it| !it.is_signed(&self.plan.progress));
            if let Some(signature) = unsigned.and_then(|it| it.signature_for(&self.plan.progress)) {
                (self.plan.upkeep.entry(index).or_default())
                    .insert(annotation::UPDATE_SIGNATURE.into(), signature);
            }
        }
        let progress = &mut self.plan.progress;
        progress.requires_signatures =
            progress.signing_key.is_some() && self.plan.upkeep.is_empty();
    }

    /// Guards the settings of the clusters that have not done so themselves, such as those that are paused.
    fn guard_settings(&mut self) {
        let fleet = self.fleet;
        // An update brings its guard along. So while the stack has no settings to hold, the others can wait for theirs.
        let is_urgent = fleet.route.target.revision.settings != StackSettings::default()
            || !self.plan.states.contains(&ClusterState::Moving);
        let ordered: BTreeSet<_> = self.plan.orders.iter().map(|(index, _)| *index).collect();
        for (index, member) in fleet
            .members
            .iter()
            .enumerate()
            .filter(|(index, it)| it.is_selected && (is_urgent || ordered.contains(index)))
        {
            if member
                .addon
                .is_some_and(|addon| addon.guard.as_ref().is_none_or(|it| it.held.is_some()))
            {
                let guard = SettingsGuard::of_selected(fleet.rollout.name());
                self.plan
                    .upkeep
                    .entry(index)
                    .or_default()
                    .extend([guard.annotation()]);
            }
        }
    }

    fn count_proofs(&mut self) {
        for (_, update) in self.fleet.updates() {
            let progress = &mut self.plan.progress;
            if progress.is_aim_of(update) && update.has_proven_addons() {
                progress.has_soaked |= update.is_done() && update.step.is_last;
                if update.is_first && !progress.proven.contains(&update.step.revision) {
                    progress.proven.insert(update.step.revision.clone());
                }
            }
        }
    }

    fn count_failures(&mut self) {
        let all = self.fleet.members.iter().zip(&self.plan.states);
        let failures = all.filter_map(|(member, state)| match state {
            ClusterState::Failed(failure) => Some((member.key, failure)),
            _ => None,
        });
        let failures: Vec<_> = failures.collect();
        let gone_on = self.fleet.updates().filter_map(|(index, it)| {
            let member = &self.fleet.members[index];
            let has_finished = it.is_done() || it.phase() == Some(UpdatePhase::Soak);
            let is_current = it.target == self.plan.progress.target
                && it.step.to.release == member.position.release;
            (has_finished && is_current).then(|| member.key.to_string())
        });
        let gone_on: Vec<_> = gone_on.collect();
        let progress = &mut self.plan.progress;
        let allowed = self.fleet.policy.max_failures.of(self.fleet.members.len());
        progress.forgive_late(gone_on.iter());
        progress.forget_failures_of(&self.fleet.gone, allowed);

        let (late, others): (Vec<_>, Vec<_>) = failures.into_iter().partition(|(_, it)| it.is_late);
        let told = |failures: &[(&Key, &Failure)]| {
            enumerate(
                failures
                    .iter()
                    .map(|(key, it)| format!("Cluster {key}: {it}")),
                "; ",
            )
        };
        if others.len() > allowed || others.iter().any(|(_, it)| it.phase.is_fatal()) {
            progress.fail(&told(&others));
            progress.blame(&others);
        } else if !late.is_empty() {
            progress.wait_for_late(late.iter().map(|(key, _)| *key), &told(&late));
        }
    }

    /// Takes back the updates that have not begun and no longer may. A paused cluster could not do so itself.
    fn revoke_updates(&mut self) {
        for (index, update) in self.fleet.updates() {
            let member = &self.fleet.members[index];
            if update.phase() != Some(UpdatePhase::Preflight) || member.is_pending {
                continue;
            }
            if self.is_stopped()
                || member.obstacle().is_some()
                || update.target != self.plan.progress.target
                || update.start_by.is_some_and(|it| self.now >= it)
            {
                let mut revoked = update.clone();
                revoked.call_off(self.now);
                self.plan.orders.push((index, revoked));
            } else if let Some(closes) = update.start_by {
                self.wake_at(closes);
            }
        }
    }

    /// Starts what may start in a wave. It `is_open` if all earlier ones have passed. Returns whether the next one is.
    fn advance(&mut self, index: usize, wave: &Wave, is_open: bool) -> bool {
        let (fleet, name) = (self.fleet, &wave.name);
        let own = (fleet.members.iter().enumerate()).filter(|(_, it)| it.wave == index);
        let own: Vec<_> = own.map(|(index, _)| index).collect();
        let any = |plan: &Plan, test: fn(&ClusterState) -> bool| {
            own.iter().any(|it| test(&plan.states[*it]))
        };
        let (is_approved, is_awaited) = (
            fleet.is_approved(wave, &self.plan.progress),
            self.is_awaited(index),
        );
        let may_pass = is_open && self.plan.progress.failure().is_none();
        if !self.plan.progress.has_passed(name) && !any(&self.plan, ClusterState::is_outstanding) {
            let is_proven = any(&self.plan, |it| *it == ClusterState::Proven);
            if is_proven && may_pass && is_approved {
                self.plan.progress.pass(name);
            } else if !is_proven && is_awaited {
                self.ask_for_proof(&own);
            }
        }

        // A cluster that is relabelled during its update does not leave its wave empty.
        let has_strays = (self.fleet.updates()).any(|(member, it)| {
            it.wave == *name && !it.has_ended() && fleet.members[member].wave != index
        });
        let is_idle = !has_strays && !any(&self.plan, |it| !it.is_settled());
        let has_passed =
            self.plan.progress.has_passed(name) || (own.is_empty() && is_idle && is_approved);
        let has_arrived = is_idle && any(&self.plan, ClusterState::is_at_target);
        if may_pass && (has_passed || has_arrived) {
            self.plan
                .progress
                .release_settings_to(name, &fleet.route.target);
        }
        let may_start = is_open && is_approved && !self.is_stopped();
        let waits_for_window = may_start && self.start(index);

        let has = |test| any(&self.plan, test);
        let is_through = is_open && (has_passed || (is_idle && !is_awaited));
        let awaits_commit = !self.is_stopped()
            && own
                .iter()
                .any(|it| fleet.awaits_commit(&fleet.members[*it]));
        let phase = if awaits_commit {
            WavePhase::AwaitingCommit
        } else if has_strays || has(|it| *it == ClusterState::Moving) {
            WavePhase::Moving
        } else if waits_for_window {
            WavePhase::OutsideWindow
        } else if has(|it| *it == ClusterState::Soaking) {
            WavePhase::Soaking
        } else if may_start && has(ClusterState::is_due) {
            WavePhase::Moving
        } else if is_open
            && (has(ClusterState::needs_approval) || (!is_approved && has(ClusterState::is_due)))
        {
            WavePhase::AwaitingApproval
        } else if is_through {
            WavePhase::Passed
        } else if is_open && !is_approved && is_awaited {
            WavePhase::AwaitingApproval
        } else if is_open && !fleet.is_suspended {
            WavePhase::Blocked
        } else {
            WavePhase::Pending
        };
        self.plan.phases.push(phase);
        is_through
    }

    /// Whether a cluster of a later wave waits to move.
    fn is_awaited(&self, wave: usize) -> bool {
        let mut all = self.fleet.members.iter().zip(&self.plan.states);
        all.any(|(member, state)| member.wave > wave && state.is_due())
    }

    /// Updates a cluster that is at the target already, so that the wave's checks and soak are not skipped.
    fn ask_for_proof(&mut self, own: &[usize]) {
        let Fleet { members, route, .. } = self.fleet;
        let is_fit = |it: &&usize| {
            self.plan.states[**it] == ClusterState::Current && members[**it].obstacle().is_none()
        };
        if let Some(&index) = own.iter().find(is_fit) {
            self.plan.states[index] = ClusterState::Due(route.in_place(&members[index].position));
        }
    }

    /// Issues updates to the wave's clusters that may start. Returns whether one waits only for its window.
    fn start(&mut self, wave: usize) -> bool {
        let (fleet, now) = (self.fleet, self.now);
        let mut waits_for_window = false;
        for due in self.plan.lineup(fleet).of_wave(wave, now) {
            match due.start {
                Start::Now { by: start_by } => {
                    let member = &fleet.members[due.member];
                    let update = fleet.new_update(member, due.step, &self.plan.progress, now);
                    let update = ClusterUpdate { start_by, ..update };
                    self.plan.orders.push((due.member, update));
                    self.plan.states[due.member] = ClusterState::Moving;
                }
                Start::At(opens) => {
                    self.wake_at(opens);
                    waits_for_window = true;
                }
                Start::Queued => {}
            }
        }
        waits_for_window
    }

    fn wake_at(&mut self, time: Timestamp) {
        self.plan.wake = Some(self.plan.wake.map_or(time, |it| it.min(time)));
    }
}
