//! Running the steps of a stage in a workload cluster.

use std::sync::Arc;

use super::render::Inputs;
use super::state::Store;
use super::workload::{UNREACHABLE, Workload, unreachable};
use crate::api::{ClusterAddonStatus, ResourceStatus, StagePhase, StageStatus};
use crate::cluster::{self, Inventory};
use crate::controller::outcome;
use crate::controller::problem::{Next, Problem};
use crate::controller::report::resources;
use crate::release::{Action, Release, Step};
use crate::template::generated::Ledger;

/// One pass's work on one cluster.
pub struct Install<'a> {
    pub release: &'a Release,
    pub inputs: Arc<Inputs>,
    pub workload: Workload,
    pub store: Store<'a>,
    pub lines: Vec<ResourceStatus>,
    pub warnings: Vec<String>,
}

impl Install<'_> {
    /// A chart that fails holds up no later chart, since a cluster may need the last one before any pod starts.
    /// It does hold up every later `delete`, which may count on it as a replacement.
    pub async fn run(
        mut self,
        steps: &[Step],
        status: &mut ClusterAddonStatus,
    ) -> Result<(), Problem> {
        let mut problems: Vec<Problem> = Vec::new();
        self.store.state.begin(self.release.name().class_name());
        for (index, (step, stage)) in steps.iter().zip(&mut status.stages).enumerate() {
            let finished = steps
                .get(index..self.store.state.steps_done)
                .unwrap_or_default();
            // A finished delete is not repeated, nor undone by an apply that came before it.
            let is_past = finished
                .iter()
                .any(|later| later.action == Action::Delete && later.name == step.name);
            let done = match step.action {
                _ if is_past => Ok(()),
                Action::Apply => self.apply(&step.name).await,
                Action::Delete if problems.is_empty() => self.delete(&step.name).await,
                Action::Delete => continue,
            };
            if done.is_ok() && self.store.state.steps_done == index {
                self.store.state.steps_done += 1;
            }
            stage.phase = Some(
                if done.is_ok() {
                    StagePhase::Done
                } else {
                    StagePhase::Working
                }
                .as_str()
                .into(),
            );
            match done {
                Ok(()) => {}
                Err(problem) if problem.reason == UNREACHABLE || problem.next == Next::Reread => {
                    return Err(problem);
                }
                Err(problem) => problems.push(Problem {
                    message: format!("chart {}: {}", step.name, problem.message),
                    ..problem
                }),
            }
        }
        self.store.save().await?;
        status.resources = resources(self.lines);
        status.warnings = self.warnings;
        Problem::combine(problems)
    }

    async fn apply(&mut self, chart: &str) -> Result<(), Problem> {
        let shipped: Vec<_> = self.release.chart_names().collect();
        let generated = self.store.state.generated(chart, &shipped);
        let rendered = self.inputs.render(chart, &self.workload, generated).await?;
        let objects = &rendered.resolved.objects;
        self.warnings.extend(rendered.warnings);

        // Saved first: after a crash, no key that the cluster has may be generated again.
        let known = self.store.state.charts.entry(chart.into()).or_default();
        known.generated = rendered.generated;
        known.objects.announce(objects);
        self.store.save().await?;

        let inventory = &mut self
            .store
            .state
            .charts
            .entry(chart.into())
            .or_default()
            .objects;
        let Workload {
            connection,
            discovery,
            ..
        } = &mut self.workload;
        let changes = cluster::apply(connection, discovery, objects, inventory)
            .await
            .map_err(unreachable)?;
        inventory.record(&changes);
        self.lines
            .extend(outcome::lines(&changes, &rendered.resolved.unresolved));
        outcome::check(&changes, &rendered.resolved.unresolved)
    }

    /// Removes what the chart is known to have applied, or else what it renders.
    async fn delete(&mut self, chart: &str) -> Result<(), Problem> {
        let mut inventory = Inventory::default();
        if let Some(known) = self.store.state.charts.get(chart) {
            inventory = known.objects.clone();
        } else if self.release.chart_names().any(|name| name == chart) {
            inventory.announce(
                &self
                    .inputs
                    .render(chart, &self.workload, Ledger::default())
                    .await?
                    .resolved
                    .objects,
            );
        }
        let charts = &mut self.store.state.charts;
        let mut entries = inventory.without(&[]);
        entries.retain(|entry| {
            !charts
                .iter()
                .any(|(name, other)| name != chart && other.objects.contains(&entry.id))
        });
        let changes = cluster::prune(
            &self.workload.connection,
            &self.workload.discovery,
            &entries,
        )
        .await
        .map_err(unreachable)?;
        self.lines.extend(outcome::lines(&changes, &[]));
        outcome::check(&changes, &[])?;
        charts.entry(chart.into()).or_default().objects = Inventory::default();
        Ok(())
    }
}

/// The status of steps that have not begun.
pub fn pending(steps: &[Step]) -> Vec<StageStatus> {
    let pending = |step: &Step| StageStatus {
        name: Some(step.name.clone()),
        action: Some(
            if step.action == Action::Apply {
                "apply"
            } else {
                "delete"
            }
            .into(),
        ),
        phase: Some(StagePhase::Pending.as_str().into()),
    };
    steps.iter().map(pending).collect()
}
