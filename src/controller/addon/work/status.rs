//! What a pass has found, as status, and when to look again.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::drift::Drifted;
use super::{Ended, Problems, Work};
use crate::api::{ClusterAddon, ConditionType, DriftMode, ResourceStatus};
use crate::cluster::{self, Depth};
use crate::controller::addon::plan::Plan;
use crate::controller::addon::state::HookOutcome;
use crate::controller::addon::workload::unreachable;
use crate::controller::outcome;
use crate::controller::problem::{Problem, enumerate};
use crate::controller::report::{Report, resource, resources};

const MAX_WARNINGS: usize = 50;

impl Work<'_> {
    /// Reads the objects whose health this pass has not seen yet.
    pub(super) async fn look_at_health(&mut self) -> Result<(), Problem> {
        let workload = &self.at.workload;
        let unseen = (self.store.state.inventory.entries())
            .filter(|entry| !self.seen.contains_key(&entry.id));
        let unseen: Vec<_> = unseen.collect();
        let seen = cluster::survey(
            &workload.connection,
            &workload.discovery,
            unseen.into_iter(),
            Depth::Health,
        );
        let seen = seen.await.map_err(unreachable)?;
        self.seen.extend(seen);
        Ok(())
    }

    pub(super) fn conclude(
        mut self,
        plan: &Plan<'_>,
        problems: Problems,
        report: &mut Report<ClusterAddon>,
    ) -> Ended {
        let Problems {
            applying,
            waiting,
            control_plane,
        } = problems;
        let applying = Problem::combine(applying).err();
        let (unhealthy, drift) = (self.unhealthy(applying.as_ref()), self.drift());
        let conditions = &mut report.conditions;
        conditions.set(
            ConditionType::HelmChartApplied,
            applying
                .as_ref()
                .or(waiting.as_ref())
                .or(control_plane.as_ref()),
        );
        conditions.set(ConditionType::EvaluatedCel, waiting.as_ref());
        conditions.set(ConditionType::Healthy, unhealthy.as_ref());
        if self.drift_mode() == DriftMode::Off {
            conditions.remove(ConditionType::InSync);
        } else if self.checks_drift {
            conditions.set(ConditionType::InSync, drift.as_ref());
        }
        report.status.resources = self.resources();
        report.status.warnings = self.warnings(plan);

        let is_awaiting = waiting.is_some() || self.has_running_hook();
        let pause = self.pause(is_awaiting, unhealthy.is_some(), control_plane.is_some());
        if drift.is_some() {
            // Each pass must find it again, or it would come and go in the status.
            self.memory.checked = None;
        }
        let missing = drift.filter(|_| {
            self.drifted
                .values()
                .any(|drifted| *drifted == Drifted::Deleted)
        });
        let problems = [applying, waiting, control_plane, missing]
            .into_iter()
            .flatten();
        Ended {
            result: Problem::combine(problems.collect()),
            pause,
        }
    }

    fn unhealthy(&self, applying: Option<&Problem>) -> Option<Problem> {
        let state = &self.store.state;
        let seen = self
            .seen
            .iter()
            .filter(|(id, _)| state.inventory.contains(id) && !self.is_ignored(id));
        let mut complaints: BTreeMap<_, _> = seen
            .filter_map(|(id, seen)| Some((id, seen.complaint.as_ref()?)))
            .collect();
        for record in state.charts.values().flat_map(|chart| &chart.hooks) {
            if let HookOutcome::Failed(why) = &record.outcome {
                complaints.insert(&record.id, why);
            }
        }
        if complaints.is_empty() {
            let is_bare = !state.inventory.entries().any(cluster::Entry::is_applied);
            return (applying.filter(|_| is_bare))
                .map(|_| Problem::wait("NotInstalled", "no addon is applied yet"));
        }
        let complaints = complaints.iter().map(|(id, why)| format!("{id} {why}"));
        Some(Problem::wait(
            "Unhealthy",
            complaints.collect::<Vec<_>>().join("; "),
        ))
    }

    fn drift(&self) -> Option<Problem> {
        let drifted = enumerate(
            self.drifted
                .iter()
                .map(|(id, drifted)| format!("{id} {drifted}")),
            "; ",
        );
        let advice = match self.drift_mode() {
            DriftMode::Report => "; spec.drift.mode is report, so it is not repaired",
            DriftMode::Repair | DriftMode::Off => "",
        };
        (!drifted.is_empty()).then(|| Problem::stall("Drifted", drifted + advice))
    }

    fn resources(&self) -> Vec<ResourceStatus> {
        let mut lines = outcome::lines(&self.changes, &self.unresolved);
        lines.retain(|line| line.error.is_some());
        let entries = self.store.state.inventory.entries();
        lines.extend(entries.filter(|entry| !entry.is_hook).map(|entry| {
            let error = match self.drifted.get(&entry.id) {
                Some(drifted) => Some(format!("it {drifted}")),
                None => (!entry.is_applied()).then(|| "it is not applied yet".to_owned()),
            };
            resource(&entry.id, &entry.version, error.as_deref())
        }));
        resources(lines)
    }

    fn warnings(&self, plan: &Plan<'_>) -> Vec<String> {
        let (spec, outline) = (&self.at.addon.spec, self.at.outline);
        let named = (self
            .at
            .inputs
            .overrides
            .charts()
            .map(|chart| ("values are set for", chart)))
        .chain(
            spec.disabled_charts
                .iter()
                .map(|chart| ("spec.disabledCharts names", chart)),
        );
        let unknown = named
            .filter(|(_, chart)| !outline.charts.contains(*chart))
            .map(|(what, chart)| {
                let shipped = enumerate(&outline.charts, ", ");
                format!(
                    "{what} the chart {chart:?}, which {} lacks; its charts: {shipped}",
                    outline.name
                )
            });
        let applied = plan
            .wanted()
            .iter()
            .filter_map(|chart| self.memory.applied.get(*chart));
        let rendered = applied.flat_map(|applied| applied.warnings.iter().cloned());
        unknown.chain(rendered).take(MAX_WARNINGS).collect()
    }

    fn has_running_hook(&self) -> bool {
        let mut records = self
            .store
            .state
            .charts
            .values()
            .flat_map(|chart| &chart.hooks);
        records.any(|record| record.outcome == HookOutcome::Running)
    }

    /// Nothing in a workload cluster is watched, so what may change soon is polled, ever more rarely.
    fn pause(&mut self, is_awaiting: bool, is_unhealthy: bool, is_gated: bool) -> Duration {
        let (calm, seconds) = (self.memory.calm(), Duration::from_secs);
        let interval = self.at.operator.settings.drift_interval;
        let checked = self
            .memory
            .checked
            .as_ref()
            .map_or(Duration::ZERO, |(at, _)| at.elapsed());
        let renewal = self
            .memory
            .applied
            .values()
            .map(|applied| applied.until)
            .min();
        let renewal = renewal.map(|at| {
            Timestamp::now()
                .duration_until(at)
                .try_into()
                .unwrap_or_default()
        });
        let pauses = [
            is_awaiting.then(|| (calm / 4).clamp(seconds(1), seconds(30))),
            (is_unhealthy || is_gated).then(|| calm.clamp(seconds(5), seconds(120))),
            renewal.map(|left: Duration| left.max(seconds(1))),
        ];
        pauses.into_iter().flatten().fold(
            interval.saturating_sub(checked).max(interval / 10),
            Duration::min,
        )
    }
}
