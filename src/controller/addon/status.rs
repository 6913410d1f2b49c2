//! A ClusterAddon's status, from what the engine reports.

use crate::addon::{Summary, SyncState};
use crate::api::{ConditionType, FullClusterAddon};
use crate::controller::runtime::{Conditions, Report};
use crate::problem::Problem;
use crate::reason::Reason;

/// Takes the summary into the report.
pub fn describe(report: &mut Report<FullClusterAddon>, summary: &Summary) {
    let (status, conditions) = (&mut report.status, &mut report.conditions);
    report.events.extend_from_slice(&summary.events);
    status.base.stages.clone_from(&summary.stages);
    status.revision.clone_from(&summary.history.applied);
    status.history.clone_from(&summary.history.attempts);
    let assessment = match &summary.assessment {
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
    conditions.set(ConditionType::Healthy, assessment.unhealthy.as_ref());
    match &assessment.sync_state {
        SyncState::Off => conditions.remove(ConditionType::InSync),
        SyncState::InSync => conditions.set(ConditionType::InSync, None),
        SyncState::OutOfSync(problem) => conditions.set(ConditionType::InSync, Some(problem)),
        SyncState::Unknown(problem) => conditions.set_unknown(ConditionType::InSync, problem),
    }
    status.base.resources.clone_from(&assessment.resources);
    status.base.warnings.clone_from(&assessment.warnings);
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
