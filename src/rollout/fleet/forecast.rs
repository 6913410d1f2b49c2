//! What a rollout would do from now on, for `clusterstack rollout plan`.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::Fleet;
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
use crate::rollout::update::stopwatch::Clock;
use crate::rollout::window::Opening;

/// What would become of one cluster.
pub struct Forecast {
    pub wave: String,
    pub cluster: Key,
    pub from: Position,
    /// Where each of its updates would take it. Empty if it stays.
    pub steps: Vec<Position>,
    /// When it would start, or why it stays.
    pub when: String,
    /// The dry run with which its next update would begin.
    pub dry_run: Option<(Goal, Position)>,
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
}

impl Forecaster<'_> {
    fn wave(&mut self, index: usize, wave: &Wave) -> Vec<Forecast> {
        let Self { fleet, plan, .. } = *self;
        let own = fleet
            .members
            .iter()
            .zip(&plan.states)
            .filter(|(it, _)| it.wave == index);
        let limit = wave.max_concurrent.of(own.clone().count()).max(1);
        let empty_waves = fleet.waves_to_stand_in_for(index, &plan.progress);
        let mut ahead = own
            .clone()
            .filter(|(_, it)| **it == ClusterState::Moving)
            .count();
        let mut rows = Vec::new();
        for (member, state) in own {
            let mut row = Forecast {
                wave: wave.name.clone(),
                cluster: member.key.clone(),
                from: member.position.clone(),
                steps: Vec::new(),
                when: why_it_stays(member, state),
                dry_run: None,
            };
            if let ClusterState::Due(step) = state {
                let is_unproven =
                    self.after.is_none() && !plan.progress.proven.contains(&step.revision);
                let first_goes_alone = is_unproven || !empty_waves.is_empty();
                let batch = if first_goes_alone {
                    ahead.div_ceil(limit)
                } else {
                    ahead / limit
                };
                let last = match batch {
                    0 if empty_waves.is_empty() => None,
                    0 => Some(format!(
                        "with the soak and checks of the empty wave {}",
                        empty_waves.join(", ")
                    )),
                    _ => Some(format!("in batch {}", batch + 1)),
                };
                (row.when, row.steps, row.dry_run) = (
                    self.when(member, wave, last),
                    self.steps(step),
                    self.dry_run(member, step),
                );
                ahead += 1;
            }
            rows.push(row);
        }
        if !plan.progress.has_passed(&wave.name)
            && !rows.is_empty()
            && plan.phases[index] != WavePhase::Passed
        {
            let soak = SignedDuration::try_from(wave.soak)
                .ok()
                .filter(|it| !it.is_zero());
            let soak = soak
                .map(|it| format!(" and {it:#} of soak"))
                .unwrap_or_default();
            self.after = Some(format!("after {}{soak}", wave.name));
        }
        rows
    }

    fn when(&self, member: &Member, wave: &Wave, last: Option<String>) -> String {
        let approval = (!self.fleet.is_approved(wave)).then(|| "after approval".into());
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
    fn dry_run(&self, member: &Member, step: &UpgradeStep) -> Option<(Goal, Position)> {
        let fleet = self.fleet;
        let update = fleet.new_update(member, step.clone(), &self.plan.progress, self.now);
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
        _ => "at the target".into(),
    }
}
