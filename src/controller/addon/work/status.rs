//! What a pass has found, as status, and when to look again.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use super::{Ended, Problems, Work};
use crate::api::{ClusterAddon, ConditionType, DriftMode, ResourceStatus};
use crate::cluster::{Drift, Entry, Observation};
use crate::controller::addon::plan::Plan;
use crate::controller::addon::state::HookOutcome;
use crate::controller::outcome;
use crate::controller::problem::{Problem, enumerate};
use crate::controller::report::{Report, resource, resources};

const MAX_WARNINGS: usize = 50;

impl Work<'_> {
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
        let awaits_deletion =
            (applying.iter()).any(|it| it.reason == outcome::WAITING_FOR_DELETION);
        let applying = Problem::combine(applying).err();
        self.note_missing();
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
        } else if let Some(problem) = drift.clone().or_else(|| self.out_of_sync()) {
            conditions.set(ConditionType::InSync, Some(&problem));
        } else if let Some(problem) = self.unchecked() {
            conditions.set_unknown(ConditionType::InSync, &problem);
        } else {
            conditions.set(ConditionType::InSync, None);
        }
        report.status.resources = self.resources();
        report.status.warnings = self.warnings(plan);

        let is_awaiting = waiting.is_some() || awaits_deletion || self.has_running_hook();
        let pause = self.pause(is_awaiting, unhealthy.is_some(), control_plane.is_some());
        let missing = drift.filter(|_| {
            self.drifted
                .values()
                .any(|drifted| *drifted == Drift::Deleted)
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
        let entries = (state.inventory.entries()).filter(|entry| !self.is_ignored(&entry.id));
        let mut complaints: BTreeMap<_, _> = entries
            .filter_map(|entry| {
                Some((
                    &entry.id,
                    self.seen.get(&entry.id)?.unhealthy_reason(entry)?,
                ))
            })
            .collect();
        for record in state.charts.values().flat_map(|chart| &chart.hooks) {
            if let HookOutcome::Failed(why) = &record.outcome {
                complaints.insert(&record.id, why.clone());
            }
        }
        if complaints.is_empty() {
            let is_bare = !state.inventory.entries().any(Entry::is_applied);
            return (applying.filter(|_| is_bare))
                .map(|_| Problem::wait("NotInstalled", "no addon is applied yet"));
        }
        let complaints = complaints.iter().map(|(id, why)| format!("{id} {why}"));
        Some(Problem::wait(
            "Unhealthy",
            complaints.collect::<Vec<_>>().join("; "),
        ))
    }

    /// The objects that a chart renders, and that were not found to be as they were applied.
    fn suspects(&self) -> impl Iterator<Item = &Entry> {
        let state = &self.store.state;
        state.inventory.entries().filter(|entry| {
            self.may_have_drifted(entry)
                && !self.drifted.contains_key(&entry.id)
                && (state.charts.values()).any(|chart| chart.objects.contains(&entry.id))
        })
    }

    /// An object that is gone has drifted, also where its chart was held or did not render.
    fn note_missing(&mut self) {
        let missing = self.suspects().map(|entry| entry.id.clone());
        let missing: Vec<_> = missing
            .filter(|id| self.seen[id] == Observation::Missing)
            .collect();
        self.drifted
            .extend(missing.into_iter().map(|id| (id, Drift::Deleted)));
    }

    /// What is known to differ from the charts, other than by drift.
    fn out_of_sync(&self) -> Option<Problem> {
        let entries = || self.store.state.inventory.entries();
        let contested =
            entries().flat_map(|entry| entry.conceded().map(|it| format!("{it} of {}", entry.id)));
        let contested = enumerate(contested, "; ");
        let unapplied = entries().filter(|entry| !entry.is_applied() && !entry.is_hook);
        let unapplied = enumerate(unapplied.map(|entry| &entry.id), ", ");
        if contested.is_empty() {
            let message = format!("not applied as rendered: {unapplied}; see the condition Ready");
            (!unapplied.is_empty()).then(|| Problem::wait("NotApplied", message))
        } else {
            let advice = "so it is left alone; set that value in the chart, or list the field in spec.drift.ignore";
            Some(Problem::stall(
                "Contested",
                format!("{contested}, {advice}"),
            ))
        }
    }

    /// What could not be compared with its render.
    fn unchecked(&self) -> Option<Problem> {
        let unchecked = self
            .suspects()
            .map(|Entry { id, .. }| match &self.seen[id] {
                Observation::Unreadable(why) => format!("{id} cannot be compared: {why}"),
                _ => format!("{id} has changed, and cannot be compared until its chart is applied"),
            });
        let message = enumerate(unchecked, "; ");
        (!message.is_empty()).then(|| Problem::wait("NotChecked", message))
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
        let mut lines = outcome::lines(&self.outcomes, &self.unresolved);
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
        let dropped = self.store.state.inventory.entries().flat_map(|entry| {
            (entry.warnings.iter()).map(|warning| format!("{}: {warning}", entry.id))
        });
        unknown
            .chain(rendered)
            .chain(dropped)
            .take(MAX_WARNINGS)
            .collect()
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
