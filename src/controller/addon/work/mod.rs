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
use crate::cluster::{Change, ObjectId, Sighting, Unresolved};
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
    /// What was seen of the objects, unless they have been written since.
    seen: BTreeMap<ObjectId, Sighting>,
    checks_drift: bool,
    /// The charts that this pass has dealt with, and how that went.
    handled: BTreeMap<String, Result<(), Problem>>,
    changes: Vec<Change>,
    unresolved: Vec<Unresolved>,
    /// Drift that is left as it is.
    drifted: BTreeMap<ObjectId, drift::Drifted>,
    /// Charts that have inherited an object after their turn.
    heirs: BTreeSet<String>,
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
        memory.begin(store.version.as_ref());
        Self {
            at,
            store,
            memory,
            seen: BTreeMap::new(),
            checks_drift: false,
            handled: BTreeMap::new(),
            changes: Vec::new(),
            unresolved: Vec::new(),
            drifted: BTreeMap::new(),
            heirs: BTreeSet::new(),
        }
    }

    /// Does the tasks, and reports. An error is one that ended the pass early.
    pub async fn run(
        mut self,
        plan: &mut Plan<'_>,
        report: &mut Report<ClusterAddon>,
    ) -> Result<Ended, Problem> {
        let walked = async {
            self.look_for_drift().await?;
            let problems = self.walk(plan).await?;
            self.follow_hooks().await?;
            self.look_at_health().await?;
            Ok::<_, Problem>(problems)
        };
        let walked = walked.await;
        report.status.stages = plan.status();
        // Receipts are worth keeping even if the cluster has gone away.
        self.note_progress(plan);
        self.store.save().await?;
        let problems = walked.inspect_err(|problem| {
            if problem.reason == UNREACHABLE {
                for type_ in [ConditionType::ClusterReady, ConditionType::Healthy] {
                    report.conditions.set(type_, Some(problem));
                }
            }
        })?;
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
    fn record(&mut self, changes: &[Change]) {
        self.store.state.inventory.record(changes);
        for change in changes {
            self.seen.remove(&change.id);
            if change.outcome.is_ok() {
                self.memory.stir();
            }
        }
        self.changes.extend_from_slice(changes);
    }
}
