//! Deleting a chart, and pruning what no chart renders any more.

use jiff::Timestamp;

use super::Work;
use crate::cluster::{self, Effect, Entry, Outcome};
use crate::controller::addon::plan::Plan;
use crate::controller::addon::workload::unreachable;
use crate::controller::outcome;
use crate::controller::problem::{Problem, enumerate};
use crate::controller::report::inform;

impl Work<'_> {
    /// Removes what the chart is known to have applied, or else what it renders.
    pub(super) async fn delete(&mut self, chart: &str, plan: &Plan<'_>) -> Result<(), Problem> {
        let mut doomed = self.store.state.entries_of(chart);
        if !self.store.state.is_installed(chart) && self.at.outline.charts.contains(chart) {
            doomed = self
                .render(chart)
                .await?
                .resolved
                .objects
                .iter()
                .map(Entry::of)
                .collect();
        }
        // An object that moves to another chart must not be gone in between.
        for other in plan.wanted().iter().filter(|other| **other != chart) {
            if doomed.is_empty() {
                break;
            }
            let rendered = self.render(other).await;
            let kept = rendered
                .map_err(|problem| {
                    problem.within(format_args!("it may share objects with chart {other}"))
                })?
                .ids();
            doomed.retain(|entry| !kept.contains(&entry.id));
        }
        self.remove_and_tell(&doomed).await?;
        self.store.state.uninstall(|name| name == chart);
        self.memory.applied.remove(chart);
        self.handled.remove(chart);
        Ok(())
    }

    pub(super) async fn prune(&mut self, plan: &Plan<'_>) -> Result<(), Problem> {
        let stale = self.store.state.stale(plan.wanted());
        let removed = self.remove_and_tell(&stale).await;
        self.store
            .state
            .uninstall(|chart| !plan.wanted().contains(&chart));
        self.memory
            .applied
            .retain(|chart, _| plan.wanted().contains(&chart.as_str()));
        removed.map_err(|problem| problem.within("pruning"))
    }

    async fn remove_and_tell(&mut self, entries: &[Entry]) -> Result<(), Problem> {
        if entries.is_empty() {
            return Ok(());
        }
        // This fails if another process has moved the state on, so that no delete rests on a stale one.
        self.store.confirm().await?;
        let outcomes = self.remove(entries).await?;
        let is_hook =
            |outcome: &Outcome| entries.iter().any(|it| it.is_hook && it.id == outcome.id);
        for outcome in &outcomes {
            if outcome.result == Ok(Effect::Deleted) && !is_hook(outcome) {
                (self.store.state).note_pruned(&outcome.id, &outcome.version, Timestamp::now());
            }
        }
        self.announce_repairs(&outcomes).await;
        let told = [
            (Effect::Deleted, "Pruned", "deleted"),
            (
                Effect::Spared,
                "Spared",
                "left in place, as protected or no longer ours:",
            ),
        ];
        for (effect, reason, verb) in told {
            let objects = outcomes
                .iter()
                .filter(|it| it.result.as_ref() == Ok(&effect));
            let objects = enumerate(objects.map(|it| &it.id), ", ");
            if !objects.is_empty() {
                inform(
                    self.at.operator,
                    self.at.addon,
                    reason,
                    &format!("{verb} {objects}"),
                )
                .await;
            }
        }
        outcome::check(&outcomes, &[])
    }

    pub(super) async fn remove(&mut self, entries: &[Entry]) -> Result<Vec<Outcome>, Problem> {
        let workload = &self.at.workload;
        let outcomes = cluster::prune(&workload.connection, &workload.discovery, entries).await;
        let outcomes = outcomes.map_err(unreachable)?;
        self.record(&outcomes);
        Ok(outcomes)
    }
}
