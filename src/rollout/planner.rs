//! Which clusters start now.

use jiff::Timestamp;

use super::fleet::Fleet;
use super::member::Member;
use super::policy::Wave;
use super::progress::Progress;
use super::route::Hop;
use super::standing::{Standing, Yardstick};
use super::turn::{Step, Turn};
use super::window::{Opening, Window};
use crate::api::WavePhase;
use crate::text::enumerate;

/// What to do now. The progress must be stored before any order is carried out.
#[derive(Debug)]
pub struct Plan {
    pub progress: Progress,
    /// Of each member, once the orders are carried out.
    pub standings: Vec<Standing>,
    /// Of each wave.
    pub phases: Vec<WavePhase>,
    /// Turns to write, each with the place of its member.
    pub orders: Vec<(usize, Turn)>,
    /// When a window next opens or closes for a cluster.
    pub wake: Option<Timestamp>,
}

pub fn plan(fleet: &Fleet, mut progress: Progress, now: Timestamp) -> Plan {
    progress.aim(&fleet.route.target, &fleet.policy, fleet.retry);
    let standing = |member: &Member| {
        let by = Yardstick {
            rollout: fleet.name,
            wave: &fleet.policy.waves[member.wave].name,
            route: &fleet.route,
            progress: &progress,
        };
        Standing::of(member, by)
    };
    let mut planner = Planner {
        plan: Plan {
            standings: fleet.members.iter().map(standing).collect(),
            progress,
            phases: Vec::new(),
            orders: Vec::new(),
            wake: None,
        },
        fleet,
        now,
    };
    planner.count_failures();
    planner.revoke_turns();
    let mut is_open = true;
    for (index, wave) in fleet.policy.waves.iter().enumerate() {
        is_open = planner.advance(index, wave, is_open);
    }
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

    fn count_failures(&mut self) {
        let all = self.fleet.members.iter().zip(&self.plan.standings);
        let failures = all.filter_map(|(member, standing)| match standing {
            Standing::Failed(failure) => Some((member.key, failure)),
            _ => None,
        });
        let failures: Vec<_> = failures.collect();
        let allowed = self.fleet.policy.max_failures.of(self.fleet.members.len());
        if failures.len() > allowed || failures.iter().any(|(_, it)| it.is_fatal()) {
            let told = failures
                .iter()
                .map(|(key, failure)| format!("Cluster {key}: {failure}"));
            self.plan.progress.fail(&enumerate(told, "; "));
        }
    }

    /// Takes back the turns that have not begun and no longer may. Their clusters may be paused, and would keep their places.
    fn revoke_turns(&mut self) {
        for (index, member) in self.fleet.members.iter().enumerate() {
            let is_waiting =
                |it: &&Turn| it.step == Step::Preflight && it.rollout == self.fleet.name;
            let Some(turn) = member
                .turn()
                .filter(is_waiting)
                .filter(|_| !member.is_pending)
            else {
                continue;
            };
            if self.is_stopped()
                || member.obstacle().is_some()
                || turn.target != self.plan.progress.target
                || turn.start_by.is_some_and(|it| self.now >= it)
            {
                let mut revoked = turn.clone();
                revoked.call_off(self.now);
                self.plan.orders.push((index, revoked));
            } else if let Some(closes) = turn.start_by {
                self.wake_at(closes);
            }
        }
    }

    /// Starts what may start in a wave that `is_open`. Returns whether the next one is.
    fn advance(&mut self, index: usize, wave: &Wave, is_open: bool) -> bool {
        let (fleet, name) = (self.fleet, &wave.name);
        let own = (fleet.members.iter().enumerate()).filter(|(_, it)| it.wave == index);
        let own: Vec<_> = own.map(|(place, _)| place).collect();
        let is_approved = !wave.requires_approval || fleet.approves(name);
        let may_start = is_open && is_approved && !self.is_stopped();
        let any = |plan: &Plan, test: fn(&Standing) -> bool| {
            own.iter().any(|it| test(&plan.standings[*it]))
        };

        let is_awaited = self.is_awaited(index);
        if !self.plan.progress.has_passed(name) && !any(&self.plan, Standing::is_outstanding) {
            let is_proven = any(&self.plan, |it| *it == Standing::Proven);
            if is_proven && is_open && is_approved && self.plan.progress.failure().is_none() {
                self.plan.progress.pass(name);
            } else if !is_proven && is_awaited {
                self.ask_for_proof(&own);
            }
        }
        // A cluster that is relabelled in its turn does not leave its wave empty.
        let is_in_turn =
            |it: &Turn| it.wave == *name && it.rollout == fleet.name && !it.step.is_over();
        let has_strays =
            (fleet.members.iter()).any(|it| it.wave != index && it.turn().is_some_and(is_in_turn));
        let is_idle = !has_strays && !any(&self.plan, |it| !it.is_updated());
        let has_passed =
            self.plan.progress.has_passed(name) || (own.is_empty() && is_idle && is_approved);
        let has_arrived = is_idle
            && any(&self.plan, |it| {
                matches!(it, Standing::Current | Standing::Proven)
            });
        if is_open && (has_passed || has_arrived) && self.plan.progress.failure().is_none() {
            (self.plan.progress).hand_settings_to(name, &fleet.route.target);
        }
        if may_start {
            self.start(index, wave, &own);
        }

        let has = |test| any(&self.plan, test);
        let phase = if has_strays || has(|it| matches!(it, Standing::Moving(_))) {
            WavePhase::Moving
        } else if may_start && has(|it| matches!(it, Standing::Due(_))) {
            WavePhase::OutsideWindow
        } else if has(|it| *it == Standing::Soaking) {
            WavePhase::Soaking
        } else if is_open && (has_passed || (is_idle && !is_awaited)) {
            WavePhase::Passed
        } else if is_open
            && !is_approved
            && (is_awaited || has(|it| matches!(it, Standing::Due(_))))
        {
            WavePhase::AwaitingApproval
        } else if is_open && !fleet.is_suspended {
            WavePhase::Blocked
        } else {
            WavePhase::Pending
        };
        self.plan.phases.push(phase);
        is_open && (has_passed || phase == WavePhase::Passed)
    }

    /// Whether a cluster of a later wave waits to move.
    fn is_awaited(&self, wave: usize) -> bool {
        let mut all = self.fleet.members.iter().zip(&self.plan.standings);
        all.any(|(member, standing)| member.wave > wave && matches!(standing, Standing::Due(_)))
    }

    /// Gives a turn to a cluster that is at the target already, so that the wave's checks and soak are not skipped.
    fn ask_for_proof(&mut self, own: &[usize]) {
        let Fleet { members, route, .. } = self.fleet;
        let is_fit = |it: &&usize| {
            self.plan.standings[**it] == Standing::Current && members[**it].obstacle().is_none()
        };
        if let Some(&place) = own.iter().find(is_fit) {
            self.plan.standings[place] = Standing::Due(route.in_place(&members[place].position));
        }
    }

    fn start(&mut self, index: usize, wave: &Wave, own: &[usize]) {
        let members = &self.fleet.members;
        // A cluster that was relabelled on its way has a place in both waves.
        let has_a_place = |member: &&Member| {
            let turn = member.turn().filter(|it| it.step.takes_a_place());
            (member.wave == index && (member.is_pending || turn.is_some()))
                || turn.is_some_and(|it| it.wave == wave.name && it.rollout == self.fleet.name)
        };
        let limit = wave.max_concurrent.of(own.len()).max(1);
        let mut free = limit.saturating_sub(members.iter().filter(has_a_place).count());
        let mut in_order = own.to_vec();
        // One that is between two minor versions goes on before another begins.
        let target = &self.plan.progress.target;
        in_order.sort_by_key(|it| {
            members[*it]
                .turn()
                .is_none_or(|turn| turn.target != *target)
        });
        let shared = wave.window.as_ref().map(|it| it.at(self.now));
        for place in in_order {
            let Standing::Due(hop) = &self.plan.standings[place] else {
                continue;
            };
            if free == 0 {
                return;
            }
            let start_by = match members[place].own_opening(self.now).or(shared) {
                Some(Opening::From(opens)) => {
                    self.wake_at(opens);
                    continue;
                }
                Some(Opening::Until(closes)) => Some(closes),
                None => None,
            };
            let turn = self.turn(&members[place], wave, hop.clone(), start_by);
            self.plan.orders.push((place, turn));
            self.plan.standings[place] = Standing::Moving(Step::Preflight);
            free -= 1;
        }
    }

    fn turn(&self, member: &Member, wave: &Wave, hop: Hop, start_by: Option<Timestamp>) -> Turn {
        Turn {
            rollout: self.fleet.name.into(),
            wave: wave.name.clone(),
            target: self.plan.progress.target.clone(),
            attempt: self.plan.progress.attempt,
            from: member.position.clone(),
            hop,
            issued: self.now,
            start_by,
            step: Step::Preflight,
            since: self.now,
            failure: None,
            revert_failure: None,
            halted_in: member.turn().and_then(|it| it.halted_in.clone()),
            is_damaged: member.turn().is_some_and(|it| it.is_damaged),
            is_unfinished: member.turn().is_some_and(|it| it.is_unfinished),
        }
    }

    fn wake_at(&mut self, time: Timestamp) {
        self.plan.wake = Some(self.plan.wake.map_or(time, |it| it.min(time)));
    }
}

impl Member<'_> {
    fn own_opening(&self, now: Timestamp) -> Option<Opening> {
        Some(Window::read(self.addon?.window.as_ref()?).ok()?.at(now))
    }

    /// When its window opens, if that is closed now.
    pub fn next_opening(&self, wave: &Wave, now: Timestamp) -> Option<Timestamp> {
        match self
            .own_opening(now)
            .or_else(|| Some(wave.window.as_ref()?.at(now)))?
        {
            Opening::From(opens) => Some(opens),
            Opening::Until(_) => None,
        }
    }
}
