//! The dry runs with which an update begins, for the controller and for `clusterstack rollout plan`.

use serde_json::Value as Json;

use super::revisions::Loader;
use crate::addon::{self, Goal, Releases, Request, Services, State, Subject, Workload};
use crate::api::ClusterWrites;
use crate::capi::ClusterView;
use crate::capi::class::misfits;
use crate::class::{Classes, Switch};
use crate::management::Management;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::ReleaseName;
use crate::rollout::{Attempt, Position};
use crate::text::enumerate;

/// Looks at the cluster's tenants, and tries the goal's addons. Returns notes on both.
pub(super) async fn dry_run_addons(
    subject: Subject<'_>,
    (goal, trial): (&Goal, ClusterTrial<'_>),
    (loader, services): (&Loader<'_>, Services<'_>),
    workload: &Workload,
    state: Option<&State>,
) -> Result<Vec<String>, Problem> {
    let fresh = State::new(&workload.identity);
    let state = (state.filter(|it| it.cluster == workload.identity)).unwrap_or(&fresh);
    let mut notes = Box::pin(check_tenants(subject, (goal, trial), workload, state)).await?;
    let outline = loader.load(&goal.revision).await?.outline();
    let destination = loader.destination(goal).await?;
    let request = Request {
        subject,
        goal,
        outline: &outline,
        destination: destination.as_deref(),
        services,
    };
    notes.extend(Box::pin(addon::preflight(&request, workload, state)).await?);
    Ok(notes)
}

/// Fails if the move would replace machines, and something in the cluster speaks against that.
async fn check_tenants(
    subject: Subject<'_>,
    (goal, trial): (&Goal, ClusterTrial<'_>),
    workload: &Workload,
    state: &State,
) -> Result<Vec<String>, Problem> {
    let ClusterTrial { management, to, .. } = trial;
    addon::check_deferred(management, subject.cluster).await?;
    if Position::of(&ClusterView::of(subject.cluster)) == *to {
        return Ok(Vec::new());
    }
    let found = addon::check_tenants(
        management,
        subject,
        (&to.kubernetes, goal.is_damaged),
        workload,
        state,
    )
    .await?;
    let switch = Switch {
        cluster: subject.cluster,
        class: &class_name(to)?,
        version: &to.kubernetes,
    };
    // Comparing the classes takes many reads, so it comes last.
    match found.obstacle {
        Some(obstacle) if trial.classes.may_replace_machines(switch).await => Err(obstacle),
        _ => Ok(found.notes),
    }
}

pub(super) fn class_name(position: &Position) -> Result<String, Problem> {
    let release = ReleaseName::parse(&position.release);
    (release.map(|it| it.class_name())).map_err(|why| Problem::stall(Reason::InvalidName, why))
}

/// The change of a Cluster to a position, before it is made.
#[derive(Clone, Copy)]
pub(super) struct ClusterTrial<'a> {
    pub management: &'a Management,
    pub classes: &'a Classes<'a>,
    pub cluster: &'a Json,
    pub to: &'a Position,
}

impl ClusterTrial<'_> {
    /// Asks Cluster API in a dry run. Where that cannot be, it looks for the commonest causes of a refusal.
    pub async fn try_out(self, writes: ClusterWrites) -> Attempt {
        attempt(async {
            let class = &class_name(self.to)?;
            let switch = Switch {
                cluster: self.cluster,
                class,
                version: &self.to.kubernetes,
            };
            if !self.classes.is_assumed(class) {
                match switch.try_out(self.management).await {
                    // A dry run needs the same right as the write.
                    Err(it)
                        if it.reason == Reason::AccessDenied
                            && writes == ClusterWrites::External => {}
                    answer => return answer,
                }
            }
            let found = misfits(self.cluster, &*self.classes.class(class).await?);
            Ok(Some(enumerate(found, "; ")).filter(|it| !it.is_empty()))
        })
        .await
    }
}

/// Gives the Cluster the class and the version of the position.
pub(super) async fn write_cluster(
    management: &Management,
    cluster: &Json,
    to: &Position,
) -> Attempt {
    attempt(async {
        let switch = Switch {
            cluster,
            class: &class_name(to)?,
            version: &to.kubernetes,
        };
        switch.write(management).await
    })
    .await
}

async fn attempt(refusal: impl Future<Output = Result<Option<String>, Problem>>) -> Attempt {
    (refusal.await).map_or_else(Attempt::Failed, |it| {
        it.map_or(Attempt::Passed, Attempt::Refused)
    })
}
