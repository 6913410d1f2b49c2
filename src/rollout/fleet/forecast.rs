//! What a rollout would do from now on, for `clusterstack rollout plan`.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::Fleet;
use super::lineup::{DueCluster, Lineup, Start};
use super::member::Member;
use super::planner::{Plan, plan};
use super::state::ClusterState;
use crate::addon::Goal;
use crate::api::WavePhase;
use crate::key::Key;
use crate::problem::Problem;
use crate::rollout::policy::Wave;
use crate::rollout::progress::Progress;
use crate::rollout::route::{Position, UpgradeStep};
use crate::rollout::update::decide::{Action, Finding, Observed, decide};
use crate::rollout::update::policy::{Rules, UpdatePolicy};
use crate::rollout::update::record::Record;
use crate::rollout::update::state::ClusterUpdate;
use crate::rollout::update::stopwatch::Clock;
use crate::rollout::window::Opening;

/// What would become of one cluster.
pub struct Forecast {
    pub wave: String,
    pub wave_index: usize,
    pub cluster: Key,
    pub from: Position,
    /// Where each of its updates would take it. Empty if it stays.
    pub steps: Vec<Position>,
    /// When it would start, or why it stays.
    pub when: String,
    /// What is wrong with it, if it stays for that.
    pub problem: Option<Problem>,
    /// Whether it is at the target, or on its way there.
    pub has_moved: bool,
    /// The dry run with which its next update would begin.
    pub dry_run: Option<(Goal, Position)>,
}

impl Forecast {
    fn staying(wave: &Wave, member: &Member, state: &ClusterState) -> Self {
        Self {
            wave: wave.name.clone(),
            wave_index: member.wave,
            cluster: member.key.clone(),
            from: member.position.clone(),
            steps: Vec::new(),
            when: why_it_stays(member, state),
            problem: state.problem(),
            has_moved: state.is_at_target()
                || matches!(state, ClusterState::Moving | ClusterState::Soaking),
            dry_run: None,
        }
    }
}

/// The rollout's progress with its present target, and a forecast for each member in the order of the waves.
pub fn forecast(mut fleet: Fleet, progress: Progress, now: Timestamp) -> (Progress, Vec<Forecast>) {
    // Planned as suspended, the rollout issues no update, and every cluster that would move stays due.
    fleet.is_suspended = true;
    let plan = plan(&fleet, progress, now);
    let mut forecaster = Forecaster {
        fleet: &fleet,
        plan: &plan,
        now,
        after: None,
        orders: plan.orders.clone(),
    };
    let waves = fleet.policy.waves.iter().enumerate();
    let rows = waves
        .flat_map(|(index, wave)| forecaster.wave(index, wave))
        .collect();
    (plan.progress, rows)
}

struct Forecaster<'a> {
    fleet: &'a Fleet<'a>,
    plan: &'a Plan,
    now: Timestamp,
    /// What the next wave has to wait for.
    after: Option<String>,
    /// The updates that the earlier waves would get now.
    orders: Vec<(usize, ClusterUpdate)>,
}

impl Forecaster<'_> {
    fn wave(&mut self, index: usize, wave: &Wave) -> Vec<Forecast> {
        let Self { fleet, plan, .. } = *self;
        let own = fleet.members.iter().zip(&plan.states).enumerate();
        let mut rows: BTreeMap<_, _> = (own.filter(|(_, (it, _))| it.wave == index))
            .map(|(place, (member, state))| (place, Forecast::staying(wave, member, state)))
            .collect();
        let lineup = Lineup {
            orders: &self.orders,
            ..plan.lineup(fleet)
        };
        let due = lineup.of_wave(index, self.now);
        for (due, batch) in due.iter().zip(self.batches(index, &due)) {
            let member = &fleet.members[due.member];
            let update = fleet.new_update(member, due.step.clone(), &plan.progress, self.now);
            rows.entry(due.member).and_modify(|row| {
                row.when = self.when(member, wave, batch);
                row.steps = self.steps(&due.step);
                row.dry_run = self.dry_run(update.clone(), member);
            });
            let is_open = self.after.is_none() && fleet.is_approved(wave, &plan.progress);
            if is_open && matches!(due.start, Start::Now { .. }) {
                self.orders.push((due.member, update));
            }
        }
        if !plan.progress.has_passed(&wave.name) && plan.phases[index] != WavePhase::Passed {
            if !rows.is_empty() {
                self.after = Some(format!("after {}{}", wave.name, self.soak(index)));
            } else if self.after.is_none() {
                self.after = Some(format!("after {}", wave.name));
            }
        }
        rows.into_values().collect()
    }

    /// The batch of each due cluster, from 1. The planner decides the first of an open wave, and the others are estimates.
    fn batches(&self, wave: usize, due: &[DueCluster]) -> Vec<usize> {
        let limit = self.plan.lineup(self.fleet).limit(wave);
        if self.after.is_some() {
            return (0..due.len()).map(|ahead| 1 + ahead / limit).collect();
        }
        let is_first_alone = |it: &DueCluster| {
            !self.plan.progress.proven.contains(&it.step.revision)
                || !self.empty_waves(wave).is_empty()
        };
        let (mut queued, mut outside_window) = (0.., 0_usize..);
        let batch = |it: &DueCluster| match it.start {
            Start::Now { .. } => 1,
            Start::Queued => 2 + queued.next().unwrap_or_default() / limit,
            Start::At(_) => match outside_window.next().unwrap_or_default() {
                ahead if is_first_alone(it) => 1 + ahead.div_ceil(limit),
                ahead => 1 + ahead / limit,
            },
        };
        due.iter().map(batch).collect()
    }

    fn empty_waves(&self, wave: usize) -> Vec<String> {
        self.fleet.waves_to_stand_in_for(wave, &self.plan.progress)
    }

    /// The soak of a wave's first cluster, which takes over those of the empty waves before it.
    fn soak(&self, wave: usize) -> String {
        let (policy, empty) = (&self.fleet.policy, self.empty_waves(wave));
        let waves = (empty.iter().filter_map(|it| policy.wave(it))).chain([&policy.waves[wave]]);
        match SignedDuration::try_from(waves.map(|it| it.soak).max().unwrap_or_default()) {
            Ok(soak) if !soak.is_zero() => format!(" and {soak:#} of soak"),
            _ => String::new(),
        }
    }

    fn when(&self, member: &Member, wave: &Wave, batch: usize) -> String {
        let last = match (batch, self.empty_waves(member.wave).join(", ")) {
            (1, empty) if empty.is_empty() => None,
            (1, empty) => Some(format!(
                "with the soak and checks of the empty wave {empty}"
            )),
            _ => Some(format!("in batch {batch}")),
        };
        let approval =
            (!self.fleet.is_approved(wave, &self.plan.progress)).then(|| "after approval".into());
        let window = match member.opening(wave, self.now) {
            Some(Opening::From(opens)) => Some(format!("in its window, next at {opens}")),
            Some(Opening::Until(_)) | None => None,
        };
        let conditions: Vec<_> = [self.after.clone(), approval, window, last]
            .into_iter()
            .flatten()
            .collect();
        if conditions.is_empty() {
            "now".into()
        } else {
            conditions.join(", ")
        }
    }

    fn steps(&self, first: &UpgradeStep) -> Vec<Position> {
        let next = |step: &UpgradeStep| {
            self.fleet
                .route
                .next(&step.to, false)
                .ok()
                .filter(|_| !step.is_last)
        };
        std::iter::successors(Some(first.clone()), next)
            .map(|it| it.to)
            .collect()
    }

    /// Asks the cluster's own decision what it would do with the update.
    fn dry_run(&self, update: ClusterUpdate, member: &Member) -> Option<(Goal, Position)> {
        let fleet = self.fleet;

        let rules = Rules::at_start(fleet.namespace, &fleet.policy, &fleet.route, &update);
        let observed = Observed {
            position: &member.position,
            // Only a sync needs these two.
            class: Err(&Problem::reread()),
            state: Ok(None),
            finding: Finding::Nothing,
        };
        let record = Record {
            update: Some(update),
            ..Record::default()
        };
        let policy = UpdatePolicy {
            selection: None,
            rules: Some(rules),
        };
        match decide(
            observed,
            record,
            &policy,
            Clock {
                wall: self.now,
                uptime: Duration::ZERO,
            },
        )
        .action
        {
            Action::DryRun(goal, to) => Some((goal, to)),
            _ => None,
        }
    }
}

fn why_it_stays(member: &Member, state: &ClusterState) -> String {
    match (state, state.problem(), member.update) {
        (_, Some(problem), _) => format!("{}: {problem}", problem.reason),
        (ClusterState::Moving, _, Some(update)) => {
            format!("in step {} since {}", update.step_name(), update.since)
        }
        (ClusterState::Soaking, ..) => "soaking".into(),
        (ClusterState::Ahead, ..) => "has a later release".into(),
        _ if state.is_at_target() => "at the target".into(),
        _ => "about to move".into(),
    }
}
