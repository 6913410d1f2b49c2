//! Bringing one chart to the target revision.

use super::adopt::{Found, inherit};
use super::delete_hooks;
use super::helm::Adopter;
use super::hooks::HookRun;
use super::revert::webhooks;
use super::software;
use super::writer::{Due, Writer};
use crate::addon::plan::Plan;
use crate::addon::render::cache::CachedRender;
use crate::addon::render::first_install::EarlyRenders;
use crate::addon::render::values::Secrets;
use crate::addon::render::{Rendered, Renderer};
use crate::addon::state::software::Delivery;
use crate::addon::state::{ChartState, Installed};
use crate::addon::workload::unreachable;
use crate::addon::{Cache, Request};
use crate::cluster::{self, Entry, ObjectId, Target, Undo};
use crate::digest::digest;
use crate::key::Key;
use crate::problem::Problem;
use crate::reason::Reason;

/// The context that all charts of one reconcile are applied with.
#[derive(Clone, Copy)]
pub struct Charts<'a> {
    pub request: &'a Request<'a>,
    pub renderer: &'a Renderer<'a>,
    /// Whether this reconcile checks for drift, and so also asks the charts' lookups again.
    pub checks_drift: bool,
}

/// What applying one chart has revealed that affects the other charts.
#[derive(Default)]
pub struct Discoveries {
    /// Whether a first install found its objects already in the cluster.
    pub has_found_install: bool,
    /// The charts that must now apply a shared object, because another chart has stopped rendering
    /// it.
    pub successors: Vec<String>,
}

impl Charts<'_> {
    /// Applies the chart's changed objects, and runs its hooks before and after.
    pub async fn apply(
        self,
        chart: &str,
        plan: &Plan<'_>,
        writer: &mut Writer<'_>,
        cache: &mut Cache,
        ahead: &mut Option<EarlyRenders>,
        discoveries: &mut Discoveries,
    ) -> Result<(), Problem> {
        if self
            .is_fresh(
                chart,
                cache.applied.get(chart).map(Box::as_ref),
                &self.digest(chart, plan, writer),
                writer,
            )
            .await?
        {
            return Ok(());
        }
        cache.applied.remove(chart);
        writer.workload.refresh().await?;
        let adopter = Adopter {
            request: self.request,
            renderer: self.renderer,
            plan,
        };
        let adopters = Box::pin(adopter.adopt(chart, writer)).await?;
        if !adopters.is_empty() {
            cache.retain_charts(|it| !adopters.contains(it));
            *ahead = Some(EarlyRenders::default());
        }
        let inputs = self.digest(chart, plan, writer);
        let state = &writer.store.state;
        if ahead.is_none() {
            let inputs = |chart: &str| self.digest(chart, plan, writer);
            let rendering = EarlyRenders::render(self.request, self.renderer, plan, writer, inputs);
            *ahead = Some(Box::pin(rendering).await?);
        }
        let mut rendered = match ahead.as_mut().and_then(|it| it.take(chart, &inputs)) {
            Some(rendered) => rendered,
            None => self.renderer.render(chart, state, &writer.workload).await?,
        };
        let ids = rendered.ids();
        state.refuse_empty_render(chart, &ids)?;
        let is_bare = state.is_bare();
        let had_predecessor = self.request.subject.had_predecessor;
        let Found {
            live, is_adopted, ..
        } = inherit(chart, &mut rendered, self.renderer, had_predecessor, writer).await?;
        discoveries.has_found_install |= is_adopted && is_bare;

        let state = &mut writer.store.state;
        discoveries
            .successors
            .extend(state.successors_of(chart, &ids));
        let generated = std::mem::take(&mut rendered.generated);
        state
            .take_render(chart, &self.renderer.revision.name(), ids, generated)
            .is_adopted |= is_adopted;

        let mut objects = std::mem::take(&mut rendered.resolved.objects);
        let delete_hooks = delete_hooks::of_render(&rendered, &objects);
        let ignored_paths = writer.observations.policy.paths_in_use(&objects);
        objects.retain(|object| !is_overruled(&object.id, chart, plan, writer));
        let software = software::as_written(&rendered, &objects, writer).await?;
        let mut due = writer.select_due(objects, live, &rendered.secrets).await?;
        rendered.lookups.append(&mut due.foreign);
        rendered.warnings.append(&mut due.warnings);
        let written = self.write(chart, due, &rendered, writer, cache).await;
        let delivery = match written {
            Ok(()) => Delivery::Whole,
            Err(_) if writer.log.reached.contains(chart) => Delivery::Partial,
            Err(_) => Delivery::HooksOnly,
        };
        (writer.store.state).note_software(chart, software, delivery);
        if writer.log.reached.contains(chart) {
            delete_hooks::remember(chart, delete_hooks, &mut writer.store.state);
        }
        written.map_err(|problem| rendered.secrets.hide_in(self.explain(chart, problem)))?;
        let known = writer.store.state.chart_mut(chart);
        (known.is_installing, known.is_rolling_back) = (false, false);
        cache.held.remove(chart);
        cache
            .applied
            .insert(chart.into(), rendered.into_cached(inputs, ignored_paths));
        Ok(())
    }

    /// Says why an object of Helm's was not adopted although the chart may adopt.
    fn explain(self, chart: &str, mut problem: Problem) -> Problem {
        if problem.reason == Reason::OwnedByOther && self.request.adopts_helm_releases() {
            let Key { namespace, name } = self.renderer.inputs.effective.helm_release(chart);
            problem.message = format!(
                "{problem}; the chart adopts only a release {name} whose record is a Secret in namespace {namespace}"
            );
        }
        problem
    }

    /// The cache key for applying the chart: its render inputs, the run, the wanted charts, the
    /// ignore rules, and whether it may adopt.
    fn digest(self, chart: &str, plan: &Plan<'_>, writer: &Writer) -> String {
        let ignored = writer.observations.policy.ignore;
        digest(&(
            self.inputs_digest(chart, writer),
            plan.progress().run,
            plan.wanted(),
            ignored,
            self.request.adopts_helm_releases(),
        ))
    }

    /// The digest of everything that the chart's render depends on.
    pub fn inputs_digest(self, chart: &str, writer: &Writer) -> String {
        let apis = writer.workload.discovery.digest();
        digest(&(
            self.renderer.inputs.digest(chart),
            apis,
            self.renderer.revision.name(),
        ))
    }

    /// Whether the cached render is still valid, so that the chart can be skipped.
    pub async fn is_fresh(
        self,
        chart: &str,
        cached: Option<&CachedRender>,
        inputs: &str,
        writer: &Writer<'_>,
    ) -> Result<bool, Problem> {
        let is_valid =
            |it: &&CachedRender| it.inputs == inputs && jiff::Timestamp::now() < it.until;
        let Some(cached) = cached
            .filter(is_valid)
            .filter(|_| !has_suspects(chart, writer))
        else {
            return Ok(false);
        };
        let lookups = cached.lookups.iter().filter(|_| self.checks_drift);
        let still_hold = cluster::still_hold(&writer.workload.connection, lookups);
        still_hold.await.map_err(unreachable)
    }

    /// Creates the chart's namespace if it is missing. An existing namespace is left unchanged, and
    /// this one is never pruned.
    async fn provide_namespace(
        self,
        chart: &str,
        due: &mut Due,
        secrets: &Secrets,
        writer: &mut Writer<'_>,
    ) -> Result<(), Problem> {
        let Some(name) = self.renderer.inputs.effective.settings(chart).namespace else {
            return Ok(());
        };
        let is_it = |it: &mut Target| it.object.id.is("", "Namespace") && it.object.id.name == name;
        let mut own: Vec<_> = due.targets.extract_if(.., is_it).collect();
        if !own.is_empty() {
            return writer.apply(&mut own, secrets).await;
        }
        writer.create_namespace(&name).await
    }

    async fn write(
        self,
        chart: &str,
        mut due: Due,
        rendered: &Rendered,
        writer: &mut Writer<'_>,
        cache: &mut Cache,
    ) -> Result<(), Problem> {
        let secrets = &rendered.secrets;
        let run = HookRun::new(chart, &writer.store.state, self.request);
        let [pre, post] = run.phases;
        let [before, after] = run.phases.map(|it| rendered.hooks.of(run.is_new, it));
        // A hook must not work on the data of the Helm release that has the chart's objects.
        if due
            .blocked
            .iter()
            .any(|it| it.reason == Reason::OwnedByOther)
            && !run.has_run(pre, before, &writer.store.state)
        {
            return Problem::combine(due.blocked);
        }
        // Revert the webhooks and policies that a trial changed first. They could reject the rest
        // of the revert and its hooks.
        let is_changed_gate = |it: &mut Target| {
            it.undo != Undo::Nothing && it.live.is_some() && it.object.id.can_refuse_writes()
        };
        let mut gates: Vec<_> = due.targets.extract_if(.., is_changed_gate).collect();
        if !gates.is_empty() {
            due.blocked
                .extend(writer.apply(&mut gates, secrets).await.err());
            tokio::time::sleep(webhooks::ADMISSION_LAG).await;
        }
        if !due.targets.is_empty() || !before.objects.is_empty() {
            self.provide_namespace(chart, &mut due, secrets, writer)
                .await?;
        }
        if !before.objects.is_empty() {
            // As in Helm, a hook may use what the chart's `crds/` folder declares.
            let crds = due
                .targets
                .extract_if(.., |it| it.object.is_in_crds_folder());
            writer.apply(&mut crds.collect::<Vec<_>>(), secrets).await?;
        }
        run.run(pre, before, writer, cache).await?;

        writer.store.state.chart_mut(chart).installed = Some(Installed {
            revision: self.renderer.revision.name(),
            kubernetes: self.renderer.inputs.version().into(),
            overrides: self.renderer.inputs.settings_digest(chart),
            before_move: None,
        });
        writer.log.reached.insert(chart.into());
        let applied = webhooks::apply(due.targets, secrets, writer).await;
        let unresolved = &rendered.resolved.unresolved;
        writer.log.unresolved.extend_from_slice(unresolved);
        let problems = [applied, cluster::check(&[], unresolved)]
            .into_iter()
            .filter_map(Result::err);
        Problem::combine(problems.chain(due.blocked).collect())?;
        run.run(post, after, writer, cache).await
    }
}

pub fn has_suspects(chart: &str, writer: &Writer) -> bool {
    let state = &writer.store.state;
    let ids = (state.charts.get(chart).into_iter()).flat_map(ChartState::installed_objects);
    ids.filter_map(|id| state.inventory.get(id))
        .any(|entry| writer.observations.is_suspect(entry))
}

/// Whether a later chart also renders this object. The last chart wins, or they would overwrite
/// each other forever.
fn is_overruled(id: &ObjectId, chart: &str, plan: &Plan<'_>, writer: &Writer) -> bool {
    let state = &writer.store.state;
    let later = plan
        .wanted()
        .iter()
        .skip_while(|name| **name != chart)
        .skip(1);
    let mut later = later.filter_map(|name| state.charts.get(*name));
    later.any(|other| other.run == plan.progress().run && other.objects.contains(id))
        && state.inventory.get(id).is_some_and(Entry::is_applied)
}
