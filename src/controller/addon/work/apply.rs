//! Applying one chart.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::Work;
use super::drift::Due;
use crate::cluster::{self, Effect, Entry, ObjectId, OnImmutable, Outcome, Target, digest};
use crate::controller::addon::memory::Applied;
use crate::controller::addon::plan::Plan;
use crate::controller::addon::render::Rendered;
use crate::controller::addon::state::HookPhase;
use crate::controller::addon::values::Secrets;
use crate::controller::addon::workload::{Workload, unreachable};
use crate::controller::outcome;
use crate::controller::problem::{Problem, enumerate};
use crate::controller::report::warn;

impl Work<'_> {
    pub(super) async fn apply(&mut self, chart: &str, plan: &Plan<'_>) -> Result<(), Problem> {
        if let Some(result) = self.handled.get(chart) {
            return result.clone();
        }
        let result = self.converge(chart, plan).await;
        self.handled.insert(chart.into(), result.clone());
        result
    }

    async fn converge(&mut self, chart: &str, plan: &Plan<'_>) -> Result<(), Problem> {
        let apis = digest(&self.at.workload.discovery.api_versions());
        let inputs = digest(&(
            self.at.inputs.digest(chart, &apis),
            plan.progress().run,
            plan.wanted(),
        ));
        if self.is_fresh(chart, &inputs).await? {
            return Ok(());
        }
        self.memory.applied.remove(chart);
        let mut rendered = self.render(chart).await?;
        rendered.hooks.name_for(plan.progress().run);
        let ids = rendered.ids();
        if ids.is_empty() && self.store.state.is_installed(chart) {
            return Err(Problem::stall(
                "EmptyRender",
                "it had objects and now renders none, so nothing is pruned; to remove it, add it to spec.disabledCharts",
            ));
        }
        let (live, is_adopted) = self.inherit(chart, &mut rendered, plan).await?;
        self.note_heirs(chart, &ids);
        let known = self.store.state.rendered(chart, ids);
        known.generated = std::mem::take(&mut rendered.generated);
        known.is_adopted |= is_adopted;
        let is_new = known.is_new;

        let mut objects = std::mem::take(&mut rendered.resolved.objects);
        objects.retain(|object| !self.is_overruled(&object.id, chart, plan));
        let due = self.select_due(objects, live).await?;
        let sent = self.send_with_hooks(chart, is_new, due, &rendered, plan);
        sent.await
            .map_err(|problem| rendered.secrets.hide_in(problem))?;
        let applied = Applied {
            inputs,
            lookups: rendered.lookups,
            until: rendered.until,
            warnings: rendered.warnings,
        };
        self.memory.applied.insert(chart.into(), applied);
        Ok(())
    }

    /// Whether a render would find nothing to do.
    async fn is_fresh(&self, chart: &str, inputs: &str) -> Result<bool, Problem> {
        let applied = self.memory.applied.get(chart);
        let Some(applied) = applied.filter(|it| it.inputs == inputs && Timestamp::now() < it.until)
        else {
            return Ok(false);
        };
        let entries = self.store.state.entries_of(chart);
        if entries.iter().any(|entry| self.may_have_drifted(entry)) {
            return Ok(false);
        }
        for lookup in applied.lookups.iter().filter(|_| self.checks_drift) {
            match lookup.still_holds(&self.at.workload.connection).await {
                Ok(true) => {}
                Err(error) if error.affects_every_request() => return Err(unreachable(error)),
                Ok(false) | Err(_) => return Ok(false),
            }
        }
        Ok(true)
    }

    /// Of several charts that render one object, the last decides, or they would take turns for ever.
    fn is_overruled(&self, id: &ObjectId, chart: &str, plan: &Plan<'_>) -> bool {
        let state = &self.store.state;
        let later = plan
            .wanted()
            .iter()
            .skip_while(|name| **name != chart)
            .skip(1);
        let mut later = later.filter_map(|name| state.charts.get(*name));
        later.any(|other| other.run == plan.progress().run && other.objects.contains(id))
            && state.inventory.get(id).is_some_and(Entry::is_applied)
    }

    /// Finds the charts that had left an object to this one, which no longer renders it.
    fn note_heirs(&mut self, chart: &str, ids: &BTreeSet<ObjectId>) {
        let charts = &self.store.state.charts;
        let dropped = || {
            charts
                .get(chart)
                .into_iter()
                .flat_map(|known| known.objects.difference(ids))
        };
        let inherits = |name: &&String| {
            (charts.get(*name)).is_some_and(|other| {
                other.run == charts[chart].run && dropped().any(|id| other.objects.contains(id))
            })
        };
        if dropped().next().is_some() {
            self.heirs
                .extend(self.handled.keys().filter(inherits).cloned());
        }
    }

    async fn send_with_hooks(
        &mut self,
        chart: &str,
        is_new: bool,
        mut due: Due,
        rendered: &Rendered,
        plan: &Plan<'_>,
    ) -> Result<(), Problem> {
        let [before, after] =
            [HookPhase::Pre, HookPhase::Post].map(|phase| rendered.hooks.of(is_new, phase));
        if !before.objects.is_empty() {
            // As in Helm, a hook may use what the chart's `crds/` folder declares.
            let crds = due.targets.extract_if(.., |Target { object, .. }| {
                object.source.contains("/crds/") && !object.source.contains("/templates/")
            });
            self.send(crds.collect(), &rendered.secrets).await?;
        }
        self.run_hooks(chart, HookPhase::Pre, before, plan, &rendered.secrets)
            .await?;
        let sent = self.send(due.targets, &rendered.secrets).await;
        self.unresolved
            .extend_from_slice(&rendered.resolved.unresolved);
        let unsent = outcome::check(&[], &rendered.resolved.unresolved);
        let problems = sent
            .err()
            .into_iter()
            .chain(unsent.err())
            .chain(due.blocked);
        Problem::combine(problems.collect())?;
        (self.run_hooks(chart, HookPhase::Post, after, plan, &rendered.secrets)).await
    }

    /// Stores the state first: after a crash, no object is unlisted and no key is generated again.
    async fn send(&mut self, targets: Vec<Target>, secrets: &Secrets) -> Result<(), Problem> {
        if targets.is_empty() {
            return Ok(());
        }
        // A repair sends the same version again, so its receipt stays true.
        let new = (targets.iter()).filter(|it| !it.entry.is_current(&it.object));
        (self.store.state.inventory).announce(new.map(|it| Entry::of(&it.object)));
        self.store.confirm().await?;
        let on_immutable = if self.at.addon.spec.recreate_on_immutable_change {
            OnImmutable::Recreate
        } else {
            OnImmutable::Refuse
        };
        let Workload {
            connection,
            discovery,
            ..
        } = &mut self.at.workload;
        let outcomes = cluster::apply(connection, discovery, &targets, on_immutable).await;
        let mut outcomes = outcomes.map_err(unreachable)?;
        for Outcome { id, result, .. } in &mut outcomes {
            match result {
                Err(refusal) => {
                    secrets.hide(&mut refusal.message);
                    if refusal.is_immutable {
                        refusal.message += advice_on_immutable(id, on_immutable);
                    }
                }
                Ok(Effect::Applied(applied)) => {
                    (applied.entry.warnings.iter_mut()).for_each(|warning| secrets.hide(warning));
                }
                Ok(_) => {}
            }
        }
        self.record(&outcomes);
        self.announce_repairs(&outcomes).await;
        self.announce_losses(&outcomes).await;
        outcome::check(&outcomes, &[])
    }

    /// Tells of what had to go for the writes to succeed.
    async fn announce_losses(&self, outcomes: &[Outcome]) {
        let (operator, addon) = (self.at.operator, self.at.addon);
        let applied = || outcomes.iter().filter_map(Outcome::applied);
        let recreated = applied().filter(|it| it.is_recreated);
        let recreated = enumerate(recreated.map(|it| &it.entry.id), ", ");
        if !recreated.is_empty() {
            let message = format!("deleted and created {recreated}, to change an immutable field");
            warn(operator, addon, "Recreated", &message).await;
        }
        if let Some(message) = outcome::removed_fields(outcomes) {
            warn(operator, addon, "FieldsRemoved", &message).await;
        }
    }
}

/// Deletion is advised only where it is known to lose no data.
fn advice_on_immutable(id: &ObjectId, on_immutable: OnImmutable) -> &'static str {
    match on_immutable {
        OnImmutable::Refuse if id.is_stateless() => {
            "; delete the object, or set spec.recreateOnImmutableChange"
        }
        OnImmutable::Recreate if id.is_stateless() => {
            "; the object is protected from deletion, so replace it by hand"
        }
        _ => {
            "; the object may hold data, so keep the earlier value, or list the field in spec.drift.ignore"
        }
    }
}
