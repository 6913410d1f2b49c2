//! Turns the outcomes of a chart's objects into status, Events and problems.

use super::outcome::{Effect, Outcome};
use crate::api::ResourceStatus;
use crate::cluster::object::UnresolvedCause;
use crate::cluster::{ObjectId, Unresolved};
use crate::event::Event;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::text::{enumerate, shorten};

/// Keeps the status of a huge chart far below what the server stores.
const MAX_RESOURCES: usize = 500;
const MAX_ERROR_BYTES: usize = 1024;

/// The line of `status.resources` for one object.
pub fn status_line(id: &ObjectId, version: &str, error: Option<&str>) -> ResourceStatus {
    ResourceStatus {
        group: Some(id.group.clone()).filter(|group| !group.is_empty()),
        version: Some(version.into()),
        kind: Some(id.kind.clone()),
        namespace: id.namespace.clone(),
        name: Some(id.name.clone()),
        status: Some(
            if error.is_some() {
                "not-synced"
            } else {
                "synced"
            }
            .into(),
        ),
        error: error.map(|error| shorten(error, MAX_ERROR_BYTES)),
    }
}

/// `status.resources`: the failed objects first, then the others by identity.
pub fn sorted_lines(lines: impl IntoIterator<Item = ResourceStatus>) -> Vec<ResourceStatus> {
    let identity = |line: &ResourceStatus| {
        [&line.group, &line.kind, &line.namespace, &line.name].map(Clone::clone)
    };
    let mut by_identity = std::collections::BTreeMap::new();
    for line in lines {
        let known: &mut ResourceStatus = by_identity.entry(identity(&line)).or_default();
        if known.error.is_none() {
            *known = line;
        }
    }
    let mut lines: Vec<_> = by_identity.into_values().collect();
    lines.sort_by_key(|line| line.error.is_none());
    lines.truncate(MAX_RESOURCES);
    lines
}

/// The lines of `status.resources`. Objects that are gone, or no longer ours, have none.
pub fn status_lines(outcomes: &[Outcome], unresolved: &[Unresolved]) -> Vec<ResourceStatus> {
    let present = outcomes.iter().filter(|outcome| !outcome.is_removed());
    let sent = present.map(|outcome| {
        let error = match &outcome.result {
            Err(refusal) => Some(refusal.message.clone()),
            Ok(Effect::Terminating(finalizers)) => {
                Some(terminating(&outcome.id, finalizers).message)
            }
            Ok(_) => None,
        };
        status_line(&outcome.id, &outcome.version, error.as_deref())
    });
    let unsent = unresolved
        .iter()
        .map(|object| status_line(&object.id, &object.version, Some(&object.to_string())));
    sent.chain(unsent).collect()
}

/// Events for the objects that were recreated, and the fields that were removed, so that the writes
/// could succeed.
pub fn losses(outcomes: &[Outcome]) -> Vec<Event> {
    let applied = || outcomes.iter().filter_map(Outcome::applied);
    let recreated = enumerate(
        applied()
            .filter(|it| it.is_recreated)
            .map(|it| &it.entry.id),
        ", ",
    );
    let removed = (applied().filter(|it| !it.removed.is_empty()))
        .map(|it| format!("{} of {}", enumerate(&it.removed, ", "), it.entry.id));
    let removed = enumerate(removed, "; ");
    let mut events = Vec::new();
    if !recreated.is_empty() {
        let message = format!("deleted and created {recreated}, to change an immutable field");
        events.push(Event::warning(Reason::Recreated, message));
    }
    if !removed.is_empty() {
        let message = format!(
            "removed {removed}, which the chart does not set and the API server refused beside what it sets"
        );
        events.push(Event::warning(Reason::FieldsRemoved, message));
    }
    events
}

/// The wait for an object that is deleted and has not gone.
pub fn terminating(id: &ObjectId, finalizers: &[String]) -> Problem {
    let held = match enumerate(finalizers, ", ") {
        none if none.is_empty() => none,
        names => format!("; it is held by the finalizers {names}"),
    };
    Problem::wait(
        Reason::WaitingForDeletion,
        format!("waiting for {id} to go{held}"),
    )
}

/// Fails if any object could not be sent, was refused, or has not gone.
pub fn check(outcomes: &[Outcome], unresolved: &[Unresolved]) -> Result<(), Problem> {
    let mut problems = Vec::new();
    for object in unresolved {
        let problem = match &object.cause {
            cause @ UnresolvedCause::ApiMissing { .. } => Problem::retry(Reason::ApiMissing, cause),
            UnresolvedCause::Lacks(_) => Problem::stall(Reason::InvalidObject, object),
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
        problems.push(Problem::stall(Reason::ImmutableField, immutable));
    }
    if !refused.is_empty() {
        problems.push(Problem::retry(
            Reason::ObjectRejected,
            format!("the API server refused {refused}"),
        ));
    }
    problems.extend(outcomes.iter().filter_map(|outcome| match &outcome.result {
        Ok(Effect::Terminating(finalizers)) => Some(terminating(&outcome.id, finalizers)),
        _ => None,
    }));
    Problem::combine(problems)
}
