//! What became of a chart's objects, as status and as a problem.

use super::problem::{Problem, enumerate};
use super::report::resource;
use crate::api::ResourceStatus;
use crate::cluster::{Effect, ObjectId, Outcome, Unresolved, UnresolvedCause};

pub const IMMUTABLE: &str = "ImmutableField";
pub const WAITING_FOR_DELETION: &str = "WaitingForDeletion";

/// The lines of `status.resources`. Objects that are gone, or no longer ours, have none.
pub fn lines(outcomes: &[Outcome], unresolved: &[Unresolved]) -> Vec<ResourceStatus> {
    let present = outcomes.iter().filter(|outcome| !outcome.is_removed());
    let sent = present.map(|outcome| {
        let error = match &outcome.result {
            Err(refusal) => Some(refusal.message.clone()),
            Ok(Effect::Terminating(finalizers)) => {
                Some(terminating(&outcome.id, finalizers).message)
            }
            Ok(_) => None,
        };
        resource(&outcome.id, &outcome.version, error.as_deref())
    });
    let unsent = unresolved
        .iter()
        .map(|object| resource(&object.id, &object.version, Some(&object.to_string())));
    sent.chain(unsent).collect()
}

/// Names the fields of others that had to go for a write to succeed, if there are any.
pub fn removed_fields(outcomes: &[Outcome]) -> Option<String> {
    let applied = outcomes.iter().filter_map(Outcome::applied);
    let removed = (applied.filter(|it| !it.removed.is_empty()))
        .map(|it| format!("{} of {}", enumerate(&it.removed, ", "), it.entry.id));
    let removed = enumerate(removed, "; ");
    (!removed.is_empty()).then(|| format!("removed {removed}, which the chart does not set and the API server refused beside what it sets"))
}

/// The wait for an object that is deleted and has not gone.
pub fn terminating(id: &ObjectId, finalizers: &[String]) -> Problem {
    let held = match enumerate(finalizers, ", ") {
        none if none.is_empty() => none,
        names => format!("; it is held by the finalizers {names}"),
    };
    Problem::wait(
        WAITING_FOR_DELETION,
        format!("waiting for {id} to go{held}"),
    )
}

/// Fails if any object could not be sent, was refused, or has not gone.
pub fn check(outcomes: &[Outcome], unresolved: &[Unresolved]) -> Result<(), Problem> {
    let mut problems = Vec::new();
    for object in unresolved {
        let problem = match &object.cause {
            cause @ UnresolvedCause::ApiMissing { .. } => Problem::retry("ApiMissing", cause),
            UnresolvedCause::Lacks(_) => Problem::stall("InvalidObject", object),
        };
        if !problems.contains(&problem) {
            problems.push(problem);
        }
    }
    let refused = |immutable: bool| {
        let refused = outcomes.iter().filter_map(|outcome| {
            let refusal = outcome.result.as_ref().err()?;
            (refusal.is_immutable == immutable).then(|| format!("{}: {refusal}", outcome.id))
        });
        enumerate(refused, "; ")
    };
    let (immutable, refused) = (refused(true), refused(false));
    if !immutable.is_empty() {
        problems.push(Problem::stall(IMMUTABLE, immutable));
    }
    if !refused.is_empty() {
        problems.push(Problem::retry(
            "ObjectRejected",
            format!("the API server refused {refused}"),
        ));
    }
    problems.extend(outcomes.iter().filter_map(|outcome| match &outcome.result {
        Ok(Effect::Terminating(finalizers)) => Some(terminating(&outcome.id, finalizers)),
        _ => None,
    }));
    Problem::combine(problems)
}
