//! The status and the events of a deletion.

use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use serde_json::Value as Json;

use super::attempt::Findings;
use crate::addon::Leftovers;
use crate::api::{ClusterAddon, ConditionType};
use crate::capi;
use crate::controller::operator::Operator;
use crate::controller::runtime::{Report, Requeue, edit};
use crate::event::Event;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::Stage;

/// How the work of a deletion has ended.
#[derive(Debug, PartialEq)]
pub enum Outcome {
    /// The Cluster never had a control plane.
    NoControlPlane,
    /// Nothing was asked for, and the survey is taken.
    Surveyed,
    Cleaned,
    /// What was asked for, or the survey, is not finished. The text says why.
    Incomplete(String),
}

impl Outcome {
    /// The outcome of an attempt, unless another one is worth making.
    pub fn of(result: &Result<(), Problem>, changes_cluster: bool) -> Option<Self> {
        let Err(problem) = result else {
            return Some(if changes_cluster {
                Self::Cleaned
            } else {
                Self::Surveyed
            });
        };
        match problem.reason {
            Reason::ControlPlaneNotInitialized => Some(Self::NoControlPlane),
            // The Secret goes with the namespace, or with the control plane.
            Reason::KubeconfigMissing => Some(Self::Incomplete(
                "the Cluster's kubeconfig Secret is gone".into(),
            )),
            Reason::KubeconfigRefused | Reason::ClusterMismatch => {
                Some(Self::Incomplete(problem.message.clone()))
            }
            _ => None,
        }
    }

    pub fn timed_out(timeout: Duration, last: Option<&Problem>) -> Self {
        let why = last.map_or("the operator was down or paused", |it| &it.message);
        Self::Incomplete(format!("the timeout of {timeout:?} is over: {why}"))
    }

    /// The same outcome, if work was left undone for this cause.
    pub fn withholding(self, cause: Option<&str>) -> Self {
        match (self, cause) {
            (Self::Surveyed, Some(cause)) => Self::Incomplete(cause.into()),
            (Self::Incomplete(why), Some(cause)) => Self::Incomplete(format!("{cause}; {why}")),
            (outcome, _) => outcome,
        }
    }

    /// The events for the Cluster. `leftovers` is the last survey, if there was one.
    pub fn events(&self, leftovers: Option<&Leftovers>) -> Vec<Event> {
        let summary = match (self, leftovers) {
            (Self::NoControlPlane | Self::Surveyed, _) => None,
            (Self::Cleaned, _) => {
                Some(Event::normal(Reason::CleanedUp, "the cleanup has finished"))
            }
            (Self::Incomplete(why), Some(_)) => {
                Some(Event::warning(Reason::CleanupIncomplete, why))
            }
            (Self::Incomplete(why), None) => Some(Event::warning(
                Reason::CleanupIncomplete,
                format!("any load balancer or volume of the cluster may stay behind: {why}"),
            )),
        };
        let named = leftovers.into_iter().flat_map(Leftovers::events);
        summary.into_iter().chain(named).collect()
    }

    /// What `Ready` says from now on.
    fn problem(&self) -> Problem {
        match self {
            Self::Incomplete(why) => Problem::retry(Reason::CleanupIncomplete, why),
            _ => Problem::wait(
                Reason::Deleting,
                "the Cluster is being deleted, and the operator has nothing left to do",
            ),
        }
    }
}

/// Events are about the Cluster, since people look for its name once both objects have gone.
pub fn reference_to(cluster: &Json) -> ObjectReference {
    let text = |value: &Json| capi::text(value).map(str::to_owned);
    ObjectReference {
        api_version: text(&cluster["apiVersion"]),
        kind: text(&cluster["kind"]),
        namespace: text(&cluster["metadata"]["namespace"]),
        name: text(&cluster["metadata"]["name"]),
        uid: text(&cluster["metadata"]["uid"]),
        ..ObjectReference::default()
    }
}

/// Writes what an attempt has come to. `outcome` is present if it was the last.
pub async fn write_status(
    operator: &Operator,
    addon: &mut ClusterAddon,
    found: Findings,
    result: Result<(), Problem>,
    outcome: Option<&Outcome>,
) -> Result<(), Problem> {
    let is_in_stage = found.stage.is_some() && outcome.is_none();
    let mut report = Report::begin(addon);
    describe(&mut report, found, result.as_ref().err(), outcome);
    let stage = is_in_stage.then(|| Stage::BeforeClusterDelete.to_string());
    edit(&operator.management, addon, |it| it.spec.hook = stage).await?;
    report.conditions.advance(addon.metadata.generation);
    let result = outcome.map_or(result, |it| Err(it.problem()));
    // The deletion sets the time of its next reconcile itself.
    let (writer, result) = (operator.status_writer(), result.map(|()| Requeue::Never));
    let finished = report.finish(writer, addon, result, Duration::ZERO);
    finished.await.map(drop)
}

/// No condition goes on saying what is no longer checked.
fn describe(
    report: &mut Report<ClusterAddon>,
    found: Findings,
    problem: Option<&Problem>,
    outcome: Option<&Outcome>,
) {
    let conditions = &mut report.conditions;
    let unchecked = Problem::wait(Reason::NotChecked, "the Cluster is being deleted");
    for type_ in [
        ConditionType::Healthy,
        ConditionType::InSync,
        ConditionType::HelmChartApplied,
    ] {
        if conditions.has(type_) {
            conditions.set_unknown(type_, &unchecked);
        }
    }
    for type_ in [
        ConditionType::TopologyReconciled,
        ConditionType::SettingsHeld,
        ConditionType::ReleaseAllowed,
    ] {
        conditions.remove(type_);
    }
    let lost = problem.filter(|it| !found.is_reached || it.reason == Reason::ClusterUnreachable);
    let wait =
        |it: &&Problem| [Reason::WaitingForCondition, Reason::InvalidWait].contains(&it.reason);
    // The last look evaluates nothing, so a step's wait that has outlasted the time stays on show.
    let keeps_wait = matches!(outcome, Some(Outcome::Incomplete(_)))
        && (conditions.get(ConditionType::EvaluatedCel)).is_some_and(|it| it.status == "False");
    for (type_, problem, is_kept) in [
        (ConditionType::ClusterReady, lost, false),
        (
            ConditionType::EvaluatedCel,
            problem.filter(wait),
            keeps_wait,
        ),
    ] {
        if problem.is_some() || outcome.is_none() {
            conditions.set(type_, problem);
        } else if !is_kept {
            conditions.set_unknown(type_, &unchecked);
        }
    }
    if let Some(stage) = found.stage {
        report.status.stages = stage.steps;
        report.events.extend(stage.events);
    }
}
