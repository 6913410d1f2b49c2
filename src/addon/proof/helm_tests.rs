//! Runs the charts' test hooks, one after another as `helm test` does.

use jiff::Timestamp;

use crate::addon::Cache;
use crate::addon::apply::chart::Charts;
use crate::addon::apply::hooks;
use crate::addon::apply::writer::Writer;
use crate::addon::plan::Plan;
use crate::addon::state::HookOutcome;
use crate::addon::state::evidence::{TestHook, TestRun};
use crate::addon::workload::unless_refused;
use crate::cluster::{self, Completion, Entry};
use crate::digest::digest;
use crate::problem::Problem;
use crate::reason::Reason;

/// Fails until the tests of every applied chart have passed, once in the trial and once after it.
pub async fn run(
    charts: Charts<'_>,
    plan: &Plan<'_>,
    writer: &mut Writer<'_>,
    cache: &Cache,
) -> Result<(), Problem> {
    let evidence = writer.store.state.evidence.get_or_insert_default();
    let attempt = digest(&(evidence.update, evidence.is_late()));
    if evidence.tests.attempt != attempt {
        // The prune takes what an earlier run has left.
        evidence.tests = TestRun {
            attempt,
            ..TestRun::default()
        };
    }
    for chart in plan
        .wanted()
        .iter()
        .filter(|it| cache.applied.contains_key(**it))
    {
        if !test_run(writer).passed.contains(*chart) {
            let tested = test_chart(charts, chart, writer).await;
            tested.map_err(|problem| problem.within(format_args!("chart {chart}")))?;
        }
    }
    Ok(())
}

fn test_run<'a>(writer: &'a mut Writer<'_>) -> &'a mut TestRun {
    &mut writer.store.state.evidence.get_or_insert_default().tests
}

async fn test_chart(
    charts: Charts<'_>,
    chart: &str,
    writer: &mut Writer<'_>,
) -> Result<(), Problem> {
    // This comes first, so that waiting for a test costs no render.
    await_last(charts, writer).await?;
    let rendered = (charts.renderer).render(chart, &writer.store.state, &writer.workload);
    let mut rendered = rendered.await?;
    cluster::check(&[], &rendered.hooks.tests.unresolved)?;
    let attempt = test_run(writer).attempt.clone();
    for hook in &mut rendered.hooks.tests.objects {
        hook.rename(&attempt);
        if test_run(writer).hooks.iter().any(|it| it.id == hook.id) {
            continue;
        }
        let started = hooks::start(hook, &attempt, writer).await;
        let resource_version = started.map_err(|it| rendered.secrets.hide_in(it))?;
        writer.log.is_active = true;
        test_run(writer).hooks.push(TestHook {
            id: hook.id.clone(),
            started: Timestamp::now(),
            resource_version,
            outcome: HookOutcome::at_start(&hook.id),
        });
        writer.store.save().await?;
        await_last(charts, writer).await?;
    }
    let run = test_run(writer);
    run.passed.insert(chart.into());
    let hooks = std::mem::take(&mut run.hooks);
    let state = &writer.store.state;
    let entries = hooks.iter().filter_map(|it| state.inventory.get(&it.id));
    let spent: Vec<Entry> = (entries
        .filter(|it| !state.is_rendered_by(&[chart], &it.id))
        .cloned())
    .collect();
    if !spent.is_empty() {
        writer.delete(&spent).await?;
    }
    Ok(())
}

/// Fails unless the hook that was started last has succeeded.
async fn await_last(charts: Charts<'_>, writer: &mut Writer<'_>) -> Result<(), Problem> {
    let TestRun { attempt, hooks, .. } =
        &mut writer.store.state.evidence.get_or_insert_default().tests;
    let Some(hook) = hooks.last_mut() else {
        return Ok(());
    };
    let (id, limit) = (&hook.id, charts.request.services.settings.hook_timeout);
    if hook.outcome == HookOutcome::Running {
        let polled = hooks::poll(
            &writer.workload,
            id,
            attempt,
            hook.resource_version.as_ref(),
        );
        // If the hook cannot be read, its time limit ends the wait.
        match unless_refused(polled.await)? {
            Ok((Completion::Succeeded, _)) => hook.outcome = HookOutcome::Succeeded,
            Ok((Completion::Failed(why), _)) => hook.outcome = HookOutcome::Failed(why),
            Ok((Completion::Pending, _)) | Err(_) => {}
        }
    }
    let age = Timestamp::now().duration_since(hook.started);
    Err(match &hook.outcome {
        HookOutcome::Succeeded => return Ok(()),
        HookOutcome::Failed(why) => {
            Problem::stall(Reason::HookFailed, format!("the test {id} {why}"))
        }
        HookOutcome::Running if age.is_positive() && age.unsigned_abs() >= limit => Problem::stall(
            Reason::HookTimedOut,
            format!("the test {id} has not finished within {limit:?} (--helm-hook-timeout)"),
        ),
        HookOutcome::Running => Problem::wait(
            Reason::WaitingForHook,
            format!("waiting for the test {id} to finish"),
        ),
    })
}
