//! One reconcile of a cluster's addons, from the first read to the summary.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::apply::blockers::{remove_blockers, remove_failed_additions};
use super::apply::chart::{Charts, Discoveries};
use super::apply::delete_hooks::Removal;
use super::apply::pause_check::PauseCheck;
use super::apply::previous_revision::repair_from_previous;
use super::apply::remove::{delete_chart, prune};
use super::apply::revert::pods::replace_stuck;
use super::apply::revert::{configured_pods, helm_releases, late_charts};
use super::apply::{copies, hooks};
use super::observe;
use super::observe::assess::{Findings, Walked, assessment, conclude};
use super::observe::drift_policy::DriftPolicy;
use super::observe::observations::Observations;
use super::plan::keep::LabelChoice;
use super::plan::{Plan, Task};
use super::proof::{self, Unfinished};
use super::render::Renderer;
use super::render::cache::Cache;
use super::render::first_install::EarlyRenders;
use super::render::inputs::Inputs;
use super::request::Request;
use super::workload::session::Session;

use super::observe::summary::{Problems, Summary};
use super::observe::wait::await_condition;
use super::plan::upgrade;
use super::state::State;
use super::state::store::Store;

use super::apply::writer::{Log, Writer};
use super::workload::Workload;

use crate::api::Software;
use crate::cluster::{Coverage, OnImmutable, Watches};
use crate::event::Event;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::tailor::EffectiveSettings;

/// Brings the cluster as close to the target as it can come now.
pub async fn sync<'a>(
    request: &'a Request<'a>,
    workload: Workload,
    mut store: Store<'a>,
    cache: &mut Cache,
) -> Summary {
    // A state that differs from the stored one is another cluster's.
    cache.begin(store.version.as_ref().filter(|_| store.is_saved()));
    if request.subject.had_predecessor {
        store.state.note_predecessor();
    }
    let unfinished = Unfinished::of(&store.state);
    if (store.state).begin_or_roll_back(
        &request.goal.revision,
        &request.goal.mode,
        Timestamp::now(),
    ) {
        cache.retain_charts(|_| false);
    }
    let LabelChoice {
        settings: effective,
        held_removals,
        ..
    } = request.prepare(&mut store.state);
    let spec = request.subject.spec;
    late_charts::go_back(request.goal, &mut store.state, cache);
    let mut plan = Plan::for_cluster(request.outline, &effective, &store.state, store.found);
    if request.goal.mode.is_trial() || request.goal.mode.is_finish() {
        plan.gate_for_rollout();
    }

    let checks = request.services.settings.drift_interval.saturating_mul(3);
    workload.watches.iter().for_each(Watches::begin);
    let mut writer = Writer {
        workload,
        pause_check: PauseCheck::new(request.services.reader.management, request.subject.cluster),
        log: Log {
            events: std::mem::take(&mut store.events),
            ..Log::default()
        },
        store,
        observations: Observations {
            policy: DriftPolicy::of(spec, &effective),
            compared: std::mem::take(&mut cache.compared),
            ..Observations::default()
        },
        on_immutable: if spec.recreate_on_immutable_change {
            OnImmutable::Recreate
        } else {
            OnImmutable::Refuse
        },
        fight_memory: SignedDuration::from_hours(1)
            .max(checks.try_into().unwrap_or(SignedDuration::MAX)),
    };
    let walked = run(
        request,
        &effective,
        unfinished,
        &mut plan,
        &mut writer,
        cache,
    );
    let walked = Box::pin(walked).await;
    if walked
        .as_ref()
        .is_err_and(|it| it.reason == Reason::ClusterUnreachable)
    {
        writer.workload.watches = None;
    }
    let coverage = observe::at_end(&mut writer);
    let is_watched = coverage == Some(Coverage::Whole);
    let assessment =
        walked.map(|it| assessment(request, &effective, &plan, &it, &writer, is_watched, cache));
    cache.compared = writer.observations.compared;
    Summary {
        software: software(&plan, &mut writer.store.state),
        session: Session::keep(writer.workload)
            .filter(|_| coverage != Some(Coverage::OutOfSockets)),
        coverage,
        noticed: writer.log.noticed,
        events: writer.log.events,
        repaired: writer.log.repaired,
        stages: plan.status(),
        overrides: effective.overrides.clone(),
        held_removals,
        history: writer.store.state.history,
        assessment,
    }
}

fn software(plan: &Plan<'_>, state: &mut State) -> Software {
    // The reconcile may have ended early.
    state.drop_removed_software();
    let is_adopting = plan.progress().is_adopted && state.history.applied.is_none();
    state.report_software(if is_adopting { plan.wanted() } else { &[] })
}

async fn run(
    request: &Request<'_>,
    effective: &Arc<EffectiveSettings>,
    unfinished: Unfinished,
    plan: &mut Plan<'_>,
    writer: &mut Writer<'_>,
    cache: &mut Cache,
) -> Result<Walked, Problem> {
    Box::pin(proof::begin(request.goal, unfinished, writer)).await?;
    let (inputs, checks_drift) = tokio::join!(
        Inputs::gather(request, request.outline, effective.clone()),
        observe::at_start(request, effective, writer, cache),
    );
    // Let the observation finish even if reading the inputs fails. Otherwise its unfinished lists
    // would trigger another reconcile.
    let (checks_drift, inputs) = (checks_drift?, inputs?);
    if writer.observations.is_wiped(&writer.store.state.inventory) {
        writer.store.state.start_over();
        writer.store.save().await?;
        let message = "none of the addons' objects exists any more; installing them again";
        writer
            .log
            .events
            .push(Event::warning(Reason::Reinstalling, message));
        return Err(Problem::reread());
    }
    let apis = writer.workload.discovery.digest().to_owned();
    let renderer = &Renderer::new(request, Arc::new(inputs));
    let charts = Charts {
        request,
        renderer,
        checks_drift,
    };
    let mut walk = Walk {
        charts,
        writer,
        cache,
        ahead: None,
        handled: BTreeMap::new(),
        successors: BTreeSet::new(),
        findings: Findings::default(),
    };
    let mut problems = walk.all(plan).await;
    let (successors, findings) = (walk.successors, walk.findings);
    let state = &mut writer.store.state;
    if writer.pause_check.is_refused() {
        return Err(Problem::reread());
    }
    cache.note_authorities(state);
    if let (Ok(problems), true) = (&mut problems, successors.is_empty()) {
        conclude(problems, &request.goal.mode, &writer.observations, state);
    }

    state.drop_unused_revisions();
    state.drop_removed_software();
    // What was applied is worth storing even if the cluster has gone away.
    note_progress(plan, writer);
    writer.store.save().await?;
    let problems = problems?;

    writer.observations.confirm_missing(&writer.store.state);
    if writer.log.is_active {
        cache.mark_activity();
    }
    cache.retain_charts(|chart| !successors.contains(chart));
    cache.end(writer.store.version.clone());
    let has_new_apis = apis != writer.workload.discovery.digest();
    successors
        .is_empty()
        .then_some(Walked {
            problems,
            has_new_apis,
            findings,
        })
        .ok_or_else(Problem::reread)
}

/// A walk through the plan's tasks.
struct Walk<'a, 'w> {
    charts: Charts<'a>,
    writer: &'a mut Writer<'w>,
    cache: &'a mut Cache,
    /// None until the first render.
    ahead: Option<EarlyRenders>,
    /// The charts that were applied or deleted, and how that went.
    handled: BTreeMap<String, Result<(), Problem>>,
    /// The charts that took over a shared object after they were applied.
    successors: BTreeSet<String>,
    findings: Findings,
}

impl Walk<'_, '_> {
    async fn all(&mut self, plan: &mut Plan<'_>) -> Result<Problems, Problem> {
        let mut problems = Problems::default();
        let (inputs, state) = (&self.charts.renderer.inputs, &self.writer.store.state);
        if let Err(problem) = upgrade::await_start(inputs, state) {
            problems.control_plane = Some(problem);
            plan.postpone();
        }
        let (request, renderer) = (self.charts.request, self.charts.renderer);
        (problems.applying).extend(
            plan.refuse_to_empty(state, &request.own_removals(state))
                .err(),
        );
        if !plan.is_postponed() {
            let removed = remove_failed_additions(plan, renderer, self.writer).await;
            unless_fatal(removed)?;
        }
        let given_back = helm_releases::give_back(&renderer.inputs.limits, self.writer);
        problems.applying.extend(Box::pin(given_back).await?);
        let copied = Box::pin(copies::write_wanted(request, plan, self.writer));
        problems.applying.extend(copied.await?);
        while let Some(task) = plan.next() {
            note_progress(plan, self.writer);
            let done = self.task(task, plan).await;
            plan.finish(done.is_ok());
            match (task, done) {
                (_, Ok(())) => {}
                (_, Err(problem)) if problem.ends_reconcile() => return Err(problem),
                (Task::AwaitBefore(..) | Task::AwaitAfter(..), Err(it)) => {
                    problems.waiting = Some(it)
                }
                (Task::AwaitControlPlane, Err(problem)) => problems.control_plane = Some(problem),
                (_, Err(problem)) if problems.applying.contains(&problem) => {}
                (_, Err(problem)) => problems.applying.push(problem),
            }
        }
        unless_fatal(
            late_charts::remove_additions(self.writer)
                .await
                .map(|()| true),
        )?;
        Box::pin(copies::refresh_outgoing(request, self.writer)).await?;
        self.repair_held_charts(plan).await?;
        hooks::follow(self.writer, self.cache).await?;
        observe::health(self.writer).await?;
        if !problems.all().is_empty() && !plan.is_postponed() {
            let removed = remove_failed_additions(plan, renderer, self.writer).await;
            if unless_fatal(removed)?
                || unless_fatal(remove_blockers(plan, renderer, self.writer).await)?
            {
                return Err(Problem::reread());
            }
        }
        problems.pods = replace_stuck(&request.goal.mode, self.cache, self.writer).await?;
        if problems.applying.is_empty() {
            let left = Box::pin(configured_pods::replace(request.goal, self.writer)).await?;
            // An update would otherwise be judged by pods that run with what was written over.
            if request.goal.demands.is_some() {
                problems.proof.clone_from(&left);
            }
            problems.pods = problems.pods.or(left);
        }
        let examined = proof::examine(self.charts, plan, &mut problems, self.writer, self.cache);
        self.findings = Box::pin(examined).await?;
        Ok(problems)
    }

    async fn task(&mut self, task: Task<'_>, plan: &mut Plan<'_>) -> Result<(), Problem> {
        let (
            Charts {
                request, renderer, ..
            },
            workload,
        ) = (self.charts, &self.writer.workload);
        match task {
            Task::Apply(chart) => self.apply(chart, plan).await.map_err(of_chart(chart)),
            Task::Delete(chart) => {
                self.handled.remove(chart);
                self.cache.retain_charts(|other| other != chart);
                let removal = Removal { chart, request };
                let deleted =
                    delete_chart(removal, plan.wanted(), renderer, self.writer, self.cache);
                Box::pin(deleted).await.map_err(of_chart(chart))
            }
            Task::Prune => {
                let staying = plan.staying();
                self.cache.retain_charts(|chart| staying.contains(&chart));
                Box::pin(prune(request, &staying, self.writer, self.cache)).await
            }
            Task::AwaitBefore(chart, wait) => {
                let subject = format!("waitForPreCondition of chart {chart}");
                await_condition(workload, subject, wait).await
            }
            Task::AwaitAfter(chart, wait) => {
                let subject = format!("waitForPostCondition of chart {chart}");
                await_condition(workload, subject, wait).await
            }
            Task::AwaitControlPlane => {
                let state = &mut self.writer.store.state;
                late_charts::refuse_if_failed(request.goal, state)?;
                upgrade::await_end(request, &renderer.inputs, workload, state).await?;
                late_charts::remember(plan, state);
                Ok(())
            }
        }
    }

    async fn apply(&mut self, chart: &str, plan: &mut Plan<'_>) -> Result<(), Problem> {
        if let Some(result) = self.handled.get(chart) {
            return result.clone();
        }
        let mut found = Discoveries::default();
        let result = self
            .charts
            .apply(
                chart,
                plan,
                self.writer,
                self.cache,
                &mut self.ahead,
                &mut found,
            )
            .await;
        (self.successors).extend(
            found
                .successors
                .into_iter()
                .filter(|it| self.handled.contains_key(it)),
        );
        self.handled.insert(chart.into(), result.clone());
        if found.has_found_install {
            plan.adopt();
        }
        result
    }

    /// Repairs drift in the charts that are held at their installed revision. A failed repair
    /// blocks nothing, and shows as drift.
    async fn repair_held_charts(&mut self, plan: &Plan<'_>) -> Result<(), Problem> {
        let state = &self.writer.store.state;
        let charts = state.charts.keys();
        let is_held = |chart: &&String| {
            // A `pre-delete` hook may scale the chart's workloads down.
            let is_leaving =
                plan.is_removing(chart) || state.charts[*chart].delete_hooks().next().is_some();
            !matches!(self.handled.get(*chart), Some(Ok(()))) && !is_leaving
        };
        for chart in charts.filter(is_held).cloned().collect::<Vec<_>>() {
            let was_tried = self.handled.contains_key(&chart);
            match repair_from_previous(
                self.charts,
                &chart,
                was_tried,
                plan,
                self.writer,
                self.cache,
            )
            .await
            {
                Err(problem) if problem.ends_reconcile() => return Err(problem),
                Err(problem) => tracing::info!(
                    chart,
                    error = problem.message,
                    "a held chart is not repaired"
                ),
                Ok(()) => {}
            }
        }
        Ok(())
    }
}

fn of_chart(chart: &str) -> impl Fn(Problem) -> Problem {
    move |problem| problem.within(format_args!("chart {chart}"))
}

/// Ignores a failed early removal unless it ends the reconcile. The prune retries it and reports
/// the error.
fn unless_fatal(removed: Result<bool, Problem>) -> Result<bool, Problem> {
    removed.or_else(|problem| {
        if problem.ends_reconcile() {
            Err(problem)
        } else {
            Ok(false)
        }
    })
}

fn note_progress(plan: &Plan<'_>, writer: &mut Writer) {
    // Store no progress for a postponed plan. If the Cluster is set back before the upgrade begins,
    // it has then never left its release.
    if plan.is_postponed() {
        return;
    }
    let before = writer.store.state.progress.replace(plan.progress().clone());
    writer.log.is_active |= before.as_ref() != Some(plan.progress());
}
