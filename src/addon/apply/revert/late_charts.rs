//! Reverts the charts that have waited for the machines. The Cluster and the other charts stay as they are.

use std::collections::{BTreeMap, BTreeSet};

use crate::addon::apply::remove::remove;
use crate::addon::apply::writer::Writer;
use crate::addon::plan::Plan;
use crate::addon::state::HookOutcome;
use crate::addon::state::evidence::Evidence;
use crate::addon::{Cache, Goal, Phase, State, SyncMode};
use crate::cluster::ObjectId;
use crate::problem::Problem;
use crate::reason::Reason;

/// Remembers the late charts as they are before the first of them is applied. Those that the prune
/// will remove are among them, since a late chart may be their replacement.
pub fn remember(plan: &Plan, state: &mut State) {
    // The machines that a revert waits for are those of an earlier update.
    if state.revert.is_some() || state.evidence.as_ref().is_none_or(|it| it.is_late()) {
        return;
    }
    let staying = plan.staying();
    let pruned = (state.charts.keys().map(String::as_str))
        .filter(|it| state.is_installed(it) && !staying.contains(it) && !plan.is_removing(it));
    let known = |chart: &str| state.charts.get(chart).cloned().unwrap_or_default();
    let late = plan.late_charts().map(|it| (it.into(), known(it)));
    let charts = late
        .chain(pruned.map(|it| (it.into(), known(it))))
        .collect();
    if let Some(evidence) = &mut state.evidence {
        evidence.arrive(charts, plan.progress().done);
    }
}

/// Puts the late charts' state back if their update has failed. The reconcile then repairs them from
/// their earlier revision, like any chart that waits.
pub fn go_back(goal: &Goal, state: &mut State, cache: &mut Cache) {
    if goal.mode == SyncMode::Full || (goal.mode.is_finish() && goal.demands.is_some()) {
        state.failed_late = None;
    }
    let has_failed = goal.mode == SyncMode::Finish { has_failed: true };
    if !has_failed || state.failed_late.is_some() || !may_be_at_fault(state) {
        return;
    }
    let Some((evidence, progress)) = state.evidence.as_mut().zip(state.progress.as_mut()) else {
        return;
    };
    state.failed_late = Some(goal.revision.name());
    let Some(charts) = &evidence.late_charts else {
        return;
    };
    progress.done = progress.done.min(evidence.done_at_gate);
    progress.reached = progress.reached.min(Phase::Prepared);
    let is_new =
        |id: &&ObjectId| (evidence.changes.get(id)).is_some_and(|it| it.is_late && it.is_new);
    for (name, earlier) in charts {
        let tried = state.charts.entry(name.clone()).or_default();
        if tried == earlier {
            continue;
        }
        let unfinished = (tried.hooks.iter()).filter(|it| it.outcome != HookOutcome::Succeeded);
        let added = tried.objects.iter().filter(is_new);
        (evidence.to_delete).extend(unfinished.map(|it| &it.id).chain(added).cloned());
        let generated = std::mem::replace(tried, earlier.clone()).generated;
        if earlier.objects.is_empty() {
            // A chart that was new keeps its keys, for a volume that may outlive it.
            tried.generated = generated;
            tried.generated.helm_upgrades = None;
        } else {
            evidence.to_restore.insert(name.clone());
        }
        cache.retain_charts(|it| it != name);
    }
    let late: BTreeSet<_> = charts.keys().cloned().collect();
    state.undo_adoptions(|it| late.contains(it));
}

/// Whether the late charts are not all applied, or have removed a chart or changed something that pods can notice.
fn may_be_at_fault(state: &State) -> bool {
    let has_changed = |evidence: &Evidence| {
        let charts = evidence.late_charts.iter().flat_map(BTreeMap::keys);
        let charts: Vec<_> = charts.map(String::as_str).collect();
        let mut earlier = evidence.late_charts.iter().flatten();
        (evidence.open_changes()).any(|it| state.is_rendered_by(&charts, &it.id))
            || earlier.any(|(name, it)| !it.objects.is_empty() && !state.is_installed(name))
    };
    (state.progress.as_ref()).is_some_and(|it| it.reached < Phase::Settled)
        || state.evidence.as_deref().is_some_and(has_changed)
}

/// Fails if the goal's late charts have gone back, and no update tries them again.
pub fn refuse_if_failed(goal: &Goal, state: &State) -> Result<(), Problem> {
    if !goal.mode.is_finish() || state.failed_late != Some(goal.revision.name()) {
        return Ok(());
    }
    let message = "the update has failed, so the charts that follow the machines stay at their earlier revision; publish a fixed release, or retry the rollout";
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
