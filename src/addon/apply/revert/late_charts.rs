//! Reverts the charts that have waited for the machines. The Cluster and the other charts stay as they are.

use std::collections::BTreeSet;

use crate::addon::apply::remove::remove;
use crate::addon::apply::writer::Writer;
use crate::addon::plan::Plan;
use crate::addon::state::HookOutcome;
use crate::addon::{Cache, Goal, State, SyncMode};
use crate::problem::Problem;
use crate::reason::Reason;

/// Remembers the late charts as they are before the first of them is applied.
pub fn remember(plan: &Plan, state: &mut State) {
    let Some(evidence) = state.evidence.as_mut().filter(|it| !it.is_late()) else {
        return;
    };
    let known = |chart: &str| {
        (
            chart.into(),
            state.charts.get(chart).cloned().unwrap_or_default(),
        )
    };
    evidence.late_charts = Some(plan.late_charts().map(known).collect());
}

/// Puts the late charts' state back if their update has failed. The reconcile then repairs them from
/// their earlier revision, like any chart that waits.
pub fn go_back(goal: &Goal, plan: &mut Plan, state: &mut State, cache: &mut Cache) {
    let target = goal.revision.name();
    if goal.mode == SyncMode::Full || (goal.mode.is_finish() && goal.demands.is_some()) {
        state.failed_late = None;
    }
    let is_due = goal.mode == SyncMode::Finish { has_failed: true } && state.failed_late.is_none();
    let Some(evidence) = state.evidence.as_mut().filter(|_| is_due) else {
        return;
    };
    for (name, earlier) in evidence.late_charts.iter().flatten() {
        let tried = state.charts.entry(name.clone()).or_default();
        if tried == earlier {
            continue;
        }
        let unfinished = (tried.hooks.iter()).filter(|it| it.outcome != HookOutcome::Succeeded);
        let added = tried.objects.difference(&earlier.objects);
        (evidence.to_delete).extend(unfinished.map(|it| &it.id).chain(added).cloned());
        let generated = std::mem::replace(tried, earlier.clone()).generated;
        if earlier.objects.is_empty() {
            // A chart that was new keeps its keys, for a volume that may outlive it.
            tried.generated = generated;
        } else {
            evidence.to_restore.insert(name.clone());
        }
        cache.retain_charts(|it| it != name);
        plan.go_back_to_gate();
        state.failed_late = Some(target.clone());
    }
}

/// Fails if the goal's late charts have gone back, and no update tries them again.
pub fn refuse_if_failed(goal: &Goal, state: &State) -> Result<(), Problem> {
    if !goal.mode.is_finish() || state.failed_late != Some(goal.revision.name()) {
        return Ok(());
    }
    let message = "the update has failed after the machines had arrived, so the charts that wait for them stay at their earlier revision; publish a fixed release, or retry the rollout";
    Err(Problem::stall(Reason::ClusterFailed, message))
}

/// Deletes what the failed charts have added.
pub async fn remove_additions(writer: &mut Writer<'_>) -> Result<(), Problem> {
    let state = &writer.store.state;
    let Some(evidence) = state
        .evidence
        .as_ref()
        .filter(|it| !it.to_delete.is_empty())
    else {
        return Ok(());
    };
    let rendered: BTreeSet<_> = state.charts.values().flat_map(|it| &it.objects).collect();
    let added = evidence
        .to_delete
        .iter()
        .filter_map(|id| state.inventory.get(id));
    let added = added.filter(|it| it.is_hook || !rendered.contains(&it.id));
    remove(&added.cloned().collect::<Vec<_>>(), writer).await?;
    (writer.store.state.evidence.iter_mut()).for_each(|it| it.to_delete.clear());
    Ok(())
}
