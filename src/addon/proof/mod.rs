//! Finds out whether a revision really runs, where the status of its own objects cannot tell.
//!
//! Outside an update this only reads the pods of unhealthy workloads, to name the cause. An update
//! adds its [`Demands`], in this order:
//!
//! 1. `scope` finds the workloads that its changes can affect, and `others` those that no chart renders.
//!    On new Nodes or a new Kubernetes version, all are affected.
//! 2. `pod_watch` follows their pods for restarts, and the Nodes must stay ready.
//! 3. `new_pods` evicts one pod where only a new one would show the change.
//! 4. The wave's checks, `helm_tests` and metrics have to pass.
//!
//! How long all of that has to hold is the rollout's decision.

mod helm_tests;
mod new_pods;
mod others;

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::apply::chart::Charts;
use super::apply::writer::Writer;
use super::goal::{ClusterMove, Demands, NewPods};
use super::observe::assess::{Findings, counts_toward};
use super::observe::pod_watch::Tracking;
use super::observe::summary::Problems;
use super::observe::wait::check_all;
use super::plan::Plan;
use super::scope::Scope;
use super::state::evidence::Evidence;
use super::workload::unless_refused;
use super::{Cache, Goal, State, SyncMode};
use crate::cluster::{self, ObjectId};
use crate::digest::digest;
use crate::problem::Problem;

/// What a cluster was in the middle of when a reconcile began.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unfinished {
    Nothing,
    /// Its changes are in the cluster, and nothing has proven them.
    Trial,
    Revert,
}

impl Unfinished {
    pub fn of(state: &State) -> Self {
        match (&state.way_back, &state.revert) {
            (Some(_), _) => Self::Trial,
            (None, Some(_)) => Self::Revert,
            (None, None) => Self::Nothing,
        }
    }
}

/// Starts, continues or drops the evidence. It has to come before the first write.
pub async fn begin(
    goal: &Goal,
    unfinished: Unfinished,
    writer: &mut Writer<'_>,
) -> Result<(), Problem> {
    let state = &mut writer.store.state;
    // A revert restores the cluster as its trial found it, and that may have been damaged already.
    let is_damaged =
        goal.is_damaged || (state.evidence.as_ref()).is_some_and(|it| it.before_damage.is_some());
    let Some(demands) = &goal.demands else {
        if goal.mode == SyncMode::Full && state.revert.is_none() && !is_damaged {
            state.evidence = None;
        }
        return Ok(());
    };
    let is_on_trial = unfinished == Unfinished::Trial;
    match state.evidence.as_mut() {
        Some(evidence) if evidence.update == demands.update => {}
        Some(evidence) if is_on_trial => evidence.update = demands.update,
        _ => {
            let mut evidence = Evidence {
                update: demands.update,
                covers_all: is_on_trial,
                ..Evidence::default()
            };
            evidence.baseline.ailing = others::ailing(demands.update, writer).await?;
            let nodes = unless_refused(cluster::nodes(&writer.workload.connection).await)?;
            evidence.note_nodes(&nodes.unwrap_or_default());
            let stored = &mut writer.store.state.evidence;
            match stored {
                Some(earlier) if unfinished == Unfinished::Revert => {
                    evidence.inherit_revert(earlier)
                }
                Some(earlier) if goal.is_damaged => evidence.inherit_damage(earlier),
                Some(earlier) if is_damaged => evidence.inherit_old_damage(earlier),
                _ => {}
            }
            *stored = Some(Box::new(evidence));
        }
    }
    if let Some(evidence) = &mut writer.store.state.evidence {
        evidence.covers_all |= goal.mode.is_repair();
        evidence.covers_all_late |= demands.cluster_move == Some(ClusterMove::NewKubernetes);
        if demands.cluster_move.is_some() {
            evidence.machines_since.get_or_insert(demands.update);
        }
    }
    Ok(())
}

/// Adds what it finds wrong with pods and Nodes to the observations, and any proof that is lacking to the problems.
pub async fn examine(
    charts: Charts<'_>,
    plan: &Plan<'_>,
    problems: &mut Problems,
    writer: &mut Writer<'_>,
    cache: &mut Cache,
) -> Result<Findings, Problem> {
    let goal = charts.request.goal;
    let is_blocked = problems.blocker().is_some();
    let is_well = |writer: &Writer, cache: &Cache| {
        let state = &writer.store.state;
        let counts = |id: &ObjectId| counts_toward(&goal.mode, plan, state, cache, id);
        !is_blocked && writer.observations.unhealthy_among(state, counts).is_none()
    };
    // Pods come and go while a chart is half applied, and while the machines roll.
    let is_applied =
        problems.applying.is_empty() && (problems.control_plane.is_none() || goal.mode.is_trial());
    let Some(demands) = goal.demands.as_ref().filter(|_| is_applied) else {
        let is_reverting = writer.store.state.revert.is_some();
        if is_reverting {
            others::judge(NewPods::NotNeeded, writer).await?;
        }
        watch_pods(&BTreeMap::new(), None, writer, cache).await?;
        if is_reverting && is_well(writer, cache) {
            judge_nodes(writer).await?;
        }
        return Ok(Findings::default());
    };

    // This comes first, since new Nodes widen the scope.
    if is_well(writer, cache) {
        judge_nodes(writer).await?;
    }
    let others = others::judge(demands.new_pods, writer).await?;
    let is_soak = goal.mode == SyncMode::Full;
    let mut scope = Scope::read(plan.wanted(), others, is_soak, writer).await?;
    // The pods of a chart that waits for its cure go on restarting.
    let state = &writer.store.state;
    (scope.workloads).retain(|id, _| counts_toward(&goal.mode, plan, state, cache, id));
    // A watch may lag behind what was just read.
    let rendered = (scope.workloads.iter()).filter(|(id, _)| state.inventory.contains(id));
    writer.observations.judge_read(rendered);
    let tracking = Tracking {
        subject: subject(state.evidence.as_deref(), is_soak),
        patience: demands.patience,
    };
    watch_pods(&scope.workloads, Some(tracking), writer, cache).await?;
    // A check that fails ends a soak, also while a workload is catching up.
    if problems.proof.is_none() && (is_well(writer, cache) || is_soak) {
        match meet(demands, &scope, charts, plan, writer, cache).await {
            Err(problem) if problem.ends_reconcile() => return Err(problem),
            met => problems.proof = met.err(),
        }
    }
    // A metric may show a change that no pod is known to use, and needs time for that.
    let takes_time = scope.runs || !demands.metrics.is_empty();
    Ok(Findings {
        streak: (cache.pods.as_ref()).and_then(|it| it.streak().filter(|_| takes_time)),
        unproven: scope.unproven(demands.new_pods),
    })
}

/// Changes with whatever makes the pods' earlier record worthless.
fn subject(evidence: Option<&Evidence>, is_soak: bool) -> String {
    digest(&evidence.map(|evidence| {
        let changes = evidence.open_changes().map(|it| (&it.id, &it.after));
        (
            evidence.update,
            evidence.is_late(),
            is_soak,
            changes.collect::<Vec<_>>(),
        )
    }))
}

/// Reads the pods of these live workloads, and of those that are unhealthy.
async fn watch_pods(
    workloads: &BTreeMap<ObjectId, Json>,
    tracking: Option<Tracking>,
    writer: &mut Writer<'_>,
    cache: &mut Cache,
) -> Result<(), Problem> {
    let ailing = writer.observations.ailing_workloads(&writer.store.state);
    if ailing.is_empty() && tracking.is_none() {
        cache.pods = None;
        return Ok(());
    }
    let watch = cache.pods.get_or_insert_default();
    let found = watch.look(&writer.workload, workloads, &ailing, tracking);
    writer.observations.of_pods = found.await?;
    Ok(())
}

async fn judge_nodes(writer: &mut Writer<'_>) -> Result<(), Problem> {
    let Some(evidence) = &mut writer.store.state.evidence else {
        return Ok(());
    };
    match unless_refused(cluster::nodes(&writer.workload.connection).await)? {
        Ok(nodes) => {
            for node in evidence.note_nodes(&nodes) {
                let why = node.unready.as_deref().unwrap_or_default();
                (writer.observations).note_unready("Node", &node.name, why);
            }
        }
        Err(refusal) => writer.observations.note_unlisted("Node", &refusal),
    }
    Ok(())
}

/// Fails with the first demand that is not met.
async fn meet(
    demands: &Demands,
    scope: &Scope,
    charts: Charts<'_>,
    plan: &Plan<'_>,
    writer: &mut Writer<'_>,
    cache: &Cache,
) -> Result<(), Problem> {
    let mode = &charts.request.goal.mode;
    if !mode.is_trial() {
        check_all(&writer.workload, &demands.checks).await?;
    }
    if *mode != SyncMode::Full {
        let is_repair = mode.is_repair() || charts.request.goal.is_damaged;
        new_pods::ensure(demands.new_pods, is_repair, scope, writer, cache).await?;
        if demands.helm_tests {
            helm_tests::run(charts, plan, writer, cache).await?;
        }
    }
    // A metric that is wrong counts for more than one that is missing.
    let mut lacks = Vec::new();
    for metric in &demands.metrics {
        lacks.extend(metric.judge(&writer.workload.connection).await.err());
    }
    Problem::worst(lacks).map_or(Ok(()), Err)
}
