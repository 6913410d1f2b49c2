//! What became of a chart's objects, as status and as a problem.

use super::problem::{Problem, enumerate};
use super::report::resource;
use crate::api::ResourceStatus;
use crate::cluster::{Action, Change, Unresolved, UnresolvedCause};

pub const IMMUTABLE: &str = "ImmutableField";

/// The lines of `status.resources`. Objects that are gone, or no longer ours, have none.
pub fn lines(changes: &[Change], unresolved: &[Unresolved]) -> Vec<ResourceStatus> {
    let present = changes
        .iter()
        .filter(|change| !matches!(change.outcome, Ok(Action::Deleted | Action::Spared)));
    let sent = present.map(|change| {
        resource(
            &change.id,
            &change.version,
            change
                .outcome
                .as_ref()
                .err()
                .map(|refusal| refusal.message.as_str()),
        )
    });
    let unsent = unresolved
        .iter()
        .map(|object| resource(&object.id, &object.version, Some(&object.to_string())));
    sent.chain(unsent).collect()
}

/// Fails if any object could not be sent or was refused.
pub fn check(changes: &[Change], unresolved: &[Unresolved]) -> Result<(), Problem> {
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
        let refused = changes.iter().filter_map(|change| {
            let refusal = change.outcome.as_ref().err()?;
            (refusal.is_immutable == immutable).then(|| format!("{}: {refusal}", change.id))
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
    Problem::combine(problems)
}
