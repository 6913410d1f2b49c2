//! Running the steps of the stage `BeforeClusterDelete`. No drift is repaired any more.

use std::sync::Arc;

use jiff::SignedDuration;

use crate::addon::apply::chart::{Charts, Discoveries};
use crate::addon::apply::delete_hooks::Removal;
use crate::addon::apply::pause_check::PauseCheck;
use crate::addon::apply::remove::delete_chart;
use crate::addon::apply::writer::{Log, Writer};
use crate::addon::observe::drift_policy::DriftPolicy;
use crate::addon::observe::observations::Observations;
use crate::addon::observe::wait::await_condition;
use crate::addon::plan::{Plan, Task};
use crate::addon::render::Renderer;
use crate::addon::render::first_install::EarlyRenders;
use crate::addon::render::inputs::Inputs;
use crate::addon::{Cache, Request, State, Store, Workload};
use crate::api::StageStatus;
use crate::cluster::OnImmutable;
use crate::event::Event;
use crate::problem::Problem;
use crate::tailor::EffectiveSettings;

/// How far the stage has come.
pub struct StageSummary {
    pub steps: Vec<StageStatus>,
    pub events: Vec<Event>,
    /// What keeps it from being finished.
    pub result: Result<(), Problem>,
}

/// Goes on with the stage of the request's release, up to the first step that waits or fails.
pub async fn run_deletion_stage<'a>(
    request: &'a Request<'a>,
    workload: Workload,
    store: Store<'a>,
    cache: &mut Cache,
) -> StageSummary {
    cache.begin(None);
    let (revision, subject) = (&request.goal.revision, request.subject);
    let choice = (request.chooser()).choose(revision, request.outline, &store.state);
    let effective = choice.settings;
    let mut plan = Plan::for_deletion(request.outline, &effective, &store.state);
    let mut writer = Writer {
        workload,
        store,
        pause_check: PauseCheck::for_deletion(request.services.reader.management, subject),
        observations: Observations {
            policy: DriftPolicy::of(subject.spec, &effective),
            ..Observations::default()
        },
        on_immutable: OnImmutable::Refuse,
        fight_memory: SignedDuration::ZERO,
        log: Log::default(),
    };
    let walked = Box::pin(walk(request, &effective, &mut plan, &mut writer, cache)).await;
    writer.store.state.progress = Some(plan.progress().clone());
    let saved = writer.store.save().await;
    StageSummary {
        steps: plan.status(),
        events: writer.log.events,
        result: walked.and(saved),
    }
}

async fn walk(
    request: &Request<'_>,
    effective: &Arc<EffectiveSettings>,
    plan: &mut Plan<'_>,
    writer: &mut Writer<'_>,
    cache: &mut Cache,
) -> Result<(), Problem> {
    let inputs = Inputs::gather(request, request.outline, effective.clone()).await?;
    let charts = Charts {
        request,
        renderer: &Renderer::new(request, Arc::new(inputs)),
        checks_drift: false,
    };
    while let Some(task) = plan.next() {
        writer.store.state.progress = Some(plan.progress().clone());
        let done = run_task(task, charts, plan, writer, cache).await;
        plan.finish(done.is_ok());
        done?;
    }
    Ok(())
}

async fn run_task(
    task: Task<'_>,
    charts: Charts<'_>,
    plan: &Plan<'_>,
    writer: &mut Writer<'_>,
    cache: &mut Cache,
) -> Result<(), Problem> {
    let (state, renderer) = (&writer.store.state, charts.renderer);
    let is_available = |chart: &str| (renderer.inputs.effective).has_chart(renderer.outline, chart);
    let (chart, done) = match task {
        // Applying it again could bring back what the cleanup has deleted.
        Task::Apply(chart) if is_fully_installed(chart, state) => return Ok(()),
        Task::Apply(chart) => {
            let (mut ahead, mut found) = (Some(EarlyRenders::default()), Discoveries::default());
            let applied = charts.apply(chart, plan, writer, cache, &mut ahead, &mut found);
            (chart, Box::pin(applied).await)
        }
        Task::Delete(chart) if !state.is_installed(chart) && !is_available(chart) => return Ok(()),
        Task::Delete(chart) => {
            let sharing = sharing_charts(chart, state);
            let sharing = sharing.iter().map(String::as_str);
            let wanted: Vec<_> = sharing.filter(|it| is_available(it)).collect();
            cache.retain_charts(|other| other != chart);
            let removal = Removal {
                chart,
                request: charts.request,
            };
            let deleted = delete_chart(removal, &wanted, renderer, writer, cache);
            (chart, Box::pin(deleted).await)
        }
        Task::AwaitBefore(chart, wait) => {
            let subject = format!("waitForPreCondition of chart {chart}");
            return await_condition(&writer.workload, subject, wait).await;
        }
        Task::AwaitAfter(chart, wait) => {
            let subject = format!("waitForPostCondition of chart {chart}");
            return await_condition(&writer.workload, subject, wait).await;
        }
        Task::AwaitControlPlane | Task::Prune => return Ok(()),
    };
    done.map_err(|problem| problem.within(format_args!("chart {chart}")))
}

fn is_fully_installed(chart: &str, state: &State) -> bool {
    state.is_installed(chart) && state.charts.get(chart).is_some_and(|it| !it.is_installing)
}

/// The other installed charts that have one of this chart's objects. Such an object goes with the last of them.
fn sharing_charts(chart: &str, state: &State) -> Vec<String> {
    let Some(own) = state.charts.get(chart) else {
        return Vec::new();
    };
    let others = state.charts.iter().filter(|(name, _)| *name != chart);
    let sharing = others.filter(|(_, it)| !it.objects.is_disjoint(&own.objects));
    sharing.map(|(name, _)| name.clone()).collect()
}
