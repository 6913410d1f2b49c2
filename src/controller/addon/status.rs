//! A ClusterAddon's status, from what the engine reports.

use jiff::Timestamp;
use serde_json::Value as Json;

use super::health::Progressing;
use crate::addon::{Assessment, Summary, SyncState};
use crate::api::{ClusterAddon, ConditionType};
use crate::capi;
use crate::controller::runtime::{Conditions, Report};
use crate::problem::{Next, Problem};
use crate::reason::Reason;

/// Takes the summary into the report.
pub fn describe(report: &mut Report<ClusterAddon>, summary: &mut Summary, cluster: &Json) {
    let (status, conditions) = (&mut report.status, &mut report.conditions);
    report.events.extend_from_slice(&summary.events);
    status.stages.clone_from(&summary.stages);
    status.overrides.clone_from(&summary.overrides);
    status.revision.clone_from(&summary.history.applied);
    // A reconcile that has written and then ended early has left no status.
    let has_moved = status.history != summary.history.attempts;
    status.software = Some(summary.software.clone());
    status.history.clone_from(&summary.history.attempts);
    let assessment = match &mut summary.assessment {
        Ok(assessment) => assessment,
        Err(problem) if problem.reason == Reason::ClusterUnreachable => {
            conditions.set(ConditionType::Healthy, Some(problem));
            return conditions.set(ConditionType::ClusterReady, Some(problem));
        }
        Err(_) => return,
    };
    conditions.set(
        ConditionType::HelmChartApplied,
        assessment.unapplied.as_ref(),
    );
    conditions.set(ConditionType::EvaluatedCel, assessment.waiting.as_ref());
    let applied_at =
        (status.history.first()).map(|it| it.finished_at.as_ref().unwrap_or(&it.started_at).0);
    set_healthy(conditions, assessment, cluster, has_moved, applied_at);
    match &assessment.sync_state {
        SyncState::Off => conditions.remove(ConditionType::InSync),
        SyncState::InSync => conditions.set(ConditionType::InSync, None),
        SyncState::OutOfSync(problem) => conditions.set(ConditionType::InSync, Some(problem)),
        SyncState::Unknown(problem) => conditions.set_unknown(ConditionType::InSync, problem),
    }
    status.resources.clone_from(&assessment.resources);
    status.warnings.clone_from(&assessment.warnings);
}

/// Sets `Healthy`. Objects that are progressing make it a warning, unless the cluster's pods are starting.
fn set_healthy(
    conditions: &mut Conditions,
    assessment: &mut Assessment,
    cluster: &Json,
    has_moved: bool,
    applied_at: Option<Timestamp>,
) {
    let mut unhealthy = assessment.unhealthy.clone();
    let is_progressing =
        |it: &&mut Problem| it.reason == Reason::Unhealthy && it.next == Next::Wait;
    if let Some(problem) = unhealthy.as_mut().filter(is_progressing) {
        let before = conditions.get(ConditionType::Healthy);
        let progressing = Progressing {
            before,
            is_changing: assessment.is_changing || (has_moved && before.is_some()),
            is_rolling: capi::status::is_rolling_out(cluster),
            applied_at,
        };
        match progressing.starting_time_left(Timestamp::now()) {
            // No watch tells when that time is over.
            Some(left) => assessment.rest = assessment.rest.map(|it| it.min(left)),
            None => problem.next = Next::Retry,
        }
    }
    conditions.set(ConditionType::Healthy, unhealthy.as_ref());
}

/// Sets `ClusterReady`. A cluster that cannot be reached is not healthy either.
pub fn note_reach<T>(
    conditions: &mut Conditions,
    reached: Result<T, Problem>,
) -> Result<T, Problem> {
    if let (Err(problem), true) = (&reached, conditions.has(ConditionType::Healthy)) {
        conditions.set(ConditionType::Healthy, Some(problem));
    }
    conditions.track(ConditionType::ClusterReady, reached)
}

/// A reconcile that fails before it has seen the cluster leaves no condition true on an earlier look.
pub fn doubt_unseen(conditions: &mut Conditions, problem: &Problem) {
    let message = format!("the cluster was not looked at: {problem}");
    let unseen = Problem::wait(Reason::NotChecked, message);
    for type_ in [
        ConditionType::Healthy,
        ConditionType::InSync,
        ConditionType::HelmChartApplied,
    ] {
        conditions.doubt(type_, &unseen);
    }
}

/// Repeats the Cluster's `TopologyReconciled` while that is false. Returns its cause if that is a fault.
pub fn repeat_topology(conditions: &mut Conditions, cluster: Option<&Json>) -> Option<String> {
    let type_ = ConditionType::TopologyReconciled;
    let Some(unmet) = cluster.and_then(capi::status::topology) else {
        conditions.remove(type_);
        return None;
    };
    let is_fault = cluster.and_then(capi::status::topology_failure).is_some();
    let problem = if is_fault {
        Problem::retry
    } else {
        Problem::wait
    };
    let cause = unmet.cause().replace("\n  * ", "; ");
    conditions.set(type_, Some(&problem(Reason::TopologyNotReconciled, &cause)));
    is_fault.then_some(cause)
}

/// Puts Cluster API's fault first in a wait that it may be the cause of.
///
/// Its other messages are not repeated here: they quote our hooks, which quote this one.
pub fn blame(problem: Problem, fault: Option<String>) -> Problem {
    let awaits_cluster_api = matches!(
        problem.reason,
        Reason::ControlPlaneNotInitialized
            | Reason::KubeconfigMissing
            | Reason::WaitingForControlPlane
            | Reason::WaitingForWorkers
    );
    match fault.filter(|_| awaits_cluster_api) {
        Some(fault) => Problem {
            message: format!(
                "Cluster API cannot reconcile the Cluster's topology: {fault}; {problem}"
            ),
            ..problem
        },
        None => problem,
    }
}
