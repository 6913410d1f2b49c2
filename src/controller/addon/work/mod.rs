//! Doing a plan's tasks in a workload cluster. Each kind of task has a file.

mod adopt;
mod apply;
mod drift;
mod hooks;
mod remove;
mod status;
mod wait;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

pub use self::drift::ignored_paths;
use super::inputs::Inputs;
use super::memory::Memory;
use super::plan::{Plan, Task};
use super::render::{Rendered, render};
use super::source::ReleaseSource;
use super::store::Store;
use super::workload::{UNREACHABLE, Workload};
use crate::api::{ClusterAddon, ConditionType};
use crate::cluster::{Drift, ObjectId, Observation, Outcome, Unresolved};
use crate::controller::Operator;
use crate::controller::problem::{Next, Problem};
use crate::controller::report::Report;
use crate::release::Outline;

/// What a pass works with.
pub struct Setting<'a> {
    pub operator: &'a Operator,
    pub addon: &'a ClusterAddon,
    pub release: &'a ReleaseSource<'a>,
    pub outline: &'a Outline,
    pub inputs: Arc<Inputs>,
    pub workload: Workload,
}

/// One pass's work on one cluster.
pub struct Work<'a> {
    at: Setting<'a>,
    store: Store<'a>,
    memory: &'a mut Memory,
    /// What was last seen of the objects.
    seen: BTreeMap<ObjectId, Observation>,
    checks_drift: bool,
    /// The charts that this pass has dealt with, and how that went.
    handled: BTreeMap<String, Result<(), Problem>>,
    outcomes: Vec<Outcome>,
    unresolved: Vec<Unresolved>,
    /// Drift that is left as it is.
    drifted: BTreeMap<ObjectId, Drift>,
    /// Charts that have inherited an object after their turn.
    heirs: BTreeSet<String>,
    /// Whether a first install has come upon its own objects.
    has_found_install: bool,
}

/// How the tasks went.
pub struct Ended {
    pub result: Result<(), Problem>,
    /// When to look again.
    pub pause: Duration,
}

/// The problems of the tasks, by the condition that they concern.
#[derive(Default)]
struct Problems {
    applying: Vec<Problem>,
    waiting: Option<Problem>,
    control_plane: Option<Problem>,
}

impl<'a> Work<'a> {
    pub fn new(at: Setting<'a>, store: Store<'a>, memory: &'a mut Memory) -> Self {
        // A state that differs from the stored one is another cluster's.
        memory.begin(store.version.as_ref().filter(|_| store.is_saved()));
        Self {
            at,
            store,
            memory,
            seen: BTreeMap::new(),
            checks_drift: false,
            handled: BTreeMap::new(),
            outcomes: Vec::new(),
            unresolved: Vec::new(),
            drifted: BTreeMap::new(),
            heirs: BTreeSet::new(),
            has_found_install: false,
        }
    }

    /// Does the tasks, and reports. An error is one that ended the pass early.
    pub async fn run(
        mut self,
        plan: &mut Plan<'_>,
        report: &mut Report<ClusterAddon>,
    ) -> Result<Ended, Problem> {
        let was_in_sync = report.conditions.is_true(ConditionType::InSync);
        self.observe(was_in_sync)
            .await
            .inspect_err(|it| note_unreachable(it, report))?;
        if self.is_wiped() {
            return self.start_over().await;
        }
        let walked = async {
            let problems = self.walk(plan).await?;
            self.follow_hooks().await?;
            self.observe_health().await?;
            Ok::<_, Problem>(problems)
        };
        let walked = walked.await;
        report.status.stages = plan.status();
        // Receipts are worth keeping even if the cluster has gone away.
        self.note_progress(plan);
        self.store.save().await?;
        let problems = walked.inspect_err(|problem| note_unreachable(problem, report))?;
        self.memory.end(self.store.version.clone());
        if !self.heirs.is_empty() {
            self.memory
                .applied
                .retain(|chart, _| !self.heirs.contains(chart));
            return Err(Problem::reread());
        }
        Ok(self.conclude(plan, problems, report))
    }

    async fn walk(&mut self, plan: &mut Plan<'_>) -> Result<Problems, Problem> {
        let mut problems = Problems::default();
        while let Some(task) = plan.next() {
            self.note_progress(plan);
            let of_chart =
                |chart| move |problem: Problem| problem.within(format_args!("chart {chart}"));
            let done = match task {
                Task::Apply(chart) => self.apply(chart, plan).await.map_err(of_chart(chart)),
                Task::Delete(chart) => self.delete(chart, plan).await.map_err(of_chart(chart)),
                Task::Prune => self.prune(plan).await,
                Task::AwaitBefore(chart, wait) => {
                    self.await_condition("waitForPreCondition", chart, wait)
                        .await
                }
                Task::AwaitAfter(chart, wait) => {
                    self.await_condition("waitForPostCondition", chart, wait)
                        .await
                }
                Task::AwaitControlPlane => self.await_control_plane(),
            };
            plan.finish(done.is_ok());
            if std::mem::take(&mut self.has_found_install) {
                plan.adopt();
            }
            let Err(problem) = done else { continue };
            match task {
                _ if problem.reason == UNREACHABLE || problem.next == Next::Reread => {
                    return Err(problem);
                }
                Task::AwaitBefore(..) | Task::AwaitAfter(..) => problems.waiting = Some(problem),
                Task::AwaitControlPlane => problems.control_plane = Some(problem),
                _ if problems.applying.contains(&problem) => {}
                Task::Apply(_) | Task::Delete(_) | Task::Prune => problems.applying.push(problem),
            }
        }
        Ok(problems)
    }

    fn note_progress(&mut self, plan: &Plan<'_>) {
        let stored = &mut self.store.state.progress;
        if stored.as_ref() != Some(plan.progress()) {
            *stored = Some(plan.progress().clone());
            self.memory.stir();
        }
    }

    async fn render(&self, chart: &str) -> Result<Rendered, Problem> {
        let at = &self.at;
        let generated = self.store.state.generated(chart, &at.outline.charts);
        render(
            at.release.load().await?,
            chart,
            &at.inputs,
            &at.workload,
            generated,
            Some(at.operator.spare_keys.clone()),
        )
        .await
    }

    /// Takes in what was done to objects.
    fn record(&mut self, outcomes: &[Outcome]) {
        for outcome in outcomes {
            outcome.record_in(&mut self.store.state.inventory);
            let id = &outcome.id;
            if let Some(applied) = outcome.applied() {
                self.seen.insert(id.clone(), applied.observation.clone());
                self.memory.compared.remove(id);
                if let Observation::Present { content, .. } = &applied.observation {
                    self.note_equal(id, content);
                }
                self.memory.stir();
            } else if outcome.is_removed() {
                self.seen.remove(id);
                self.memory.compared.remove(id);
                self.memory.stir();
            }
        }
        self.outcomes.extend_from_slice(outcomes);
    }
}

fn note_unreachable(problem: &Problem, report: &mut Report<ClusterAddon>) {
    if problem.reason == UNREACHABLE {
        for type_ in [ConditionType::ClusterReady, ConditionType::Healthy] {
            report.conditions.set(type_, Some(problem));
        }
    }
}
