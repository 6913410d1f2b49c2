//! Tries the copied Secrets for a rollout's preflight.

use super::irreversible::ownership_note;
use super::preview::changes;
use super::unprovable::Unprovable;
use crate::addon::observe::drift_policy::DriftPolicy;
use crate::addon::render::copies::Copies;
use crate::addon::workload::unreachable;
use crate::addon::{Request, State, Workload};
use crate::cluster::{self, Change, KeepReason, LiveObjects, Refusal};
use crate::problem::Problem;
use crate::reason::Reason;

/// What the dry runs of the copies have found.
#[derive(Default)]
pub struct TriedCopies {
    pub notes: Vec<String>,
    /// What the workload cluster would refuse.
    pub refusals: Vec<Problem>,
    /// The targets that a Helm release has, and that no chart has adopted.
    pub owned: Vec<Problem>,
    /// The originals that cannot be had yet.
    pub awaited: Vec<Problem>,
}

/// `live` has the objects that the charts would adopt.
pub async fn try_copies(
    request: &Request<'_>,
    workload: &Workload,
    (policy, state): (DriftPolicy<'_>, &State),
    live: &mut LiveObjects,
    unprovable: &mut Unprovable,
) -> Result<TriedCopies, Problem> {
    let mut copies = Copies::read(request, state.wanted_copies(), &workload.discovery).await;
    copies.objects.retain(|it| !state.inventory.is_current(it));
    let mut tried = TriedCopies {
        awaited: copies.problems,
        ..TriedCopies::default()
    };
    let refused = |why: String| Problem::stall(Reason::PreflightFailed, why);
    for (target, change) in changes(workload, policy, state, copies.objects, live).await? {
        let id = &target.object.id;
        tried.notes.extend(ownership_note(&target, &change));
        if let Change::Keep(KeepReason::Foreign(owner)) = &change {
            tried.owned.push(refused(format!("{id} {owner}")));
        }
        if !change.is_write() {
            continue;
        }
        let after = match cluster::try_write(&workload.connection, &target).await {
            Ok(written) => written.object,
            Err(error) if error.affects_every_request() => return Err(unreachable(error)),
            Err(error) => {
                let refusal = Refusal::new(id, &error);
                let is_recreated = refusal.is_immutable && target.is_replaceable_copy();
                if cluster::is_about_content(&error) && !is_recreated {
                    tried.refusals.push(refused(format!("{id}: {refusal}")));
                }
                target.object.body.clone()
            }
        };
        unprovable.take_change(&target, &after);
    }
    Ok(tried)
}
