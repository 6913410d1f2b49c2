//! One run of one hook: creating its object, and finding out how it ended.

use serde_json::Value as Json;

use super::annotations::has_policy;
use crate::addon::apply::writer::Writer;
use crate::addon::workload::{Workload, unreachable};
use crate::cluster::{
    self, Completion, Desired, Entry, Foreign, Inventory, ObjectId, OnImmutable, Outcome, Refusal,
    Target,
};

use crate::problem::Problem;
use crate::reason::Reason;

/// The annotation that marks a hook's object with its attempt. It keeps a crash right after
/// creation from running the hook twice, and an earlier run's success from counting. It is stored,
/// so changing it needs a migration.
const ATTEMPT: &str = "clusterstack.x-k8s.io/hook-attempt";

/// Creates the hook's object unless this attempt already has. Returns its resource version.
pub async fn start(
    hook: &Desired,
    attempt: &str,
    writer: &mut Writer<'_>,
) -> Result<Option<String>, Problem> {
    let failed = |error: cluster::Error| {
        if error.affects_every_request() {
            return unreachable(error);
        }
        let message = format!("the hook {}: {}", hook.id, Refusal::new(&hook.id, &error));
        Problem::retry(Reason::ObjectRejected, message)
    };
    let (connection, state) = (writer.workload.connection.clone(), &mut writer.store.state);
    let mut target = Target::new(hook.clone(), &Inventory::default());
    (target.helm, target.respects_owners) = (writer.observations.policy.helm, true);
    if let Some(known) = state.inventory.get(&hook.id) {
        target.entry.provenance.clone_from(&known.provenance);
    }
    target.object.body["metadata"]["annotations"][ATTEMPT] = attempt.into();
    target.live = connection.get(&hook.path()).await.map_err(failed)?;
    match target.claim() {
        Err(Foreign::Crd { .. }) => return Ok(None),
        Err(owner) => {
            return Err(Problem::stall(
                Reason::OwnedByOther,
                format!("the hook {} {owner}", hook.id),
            ));
        }
        Ok(()) => {}
    }
    let is_started = target
        .live
        .as_ref()
        .is_some_and(|live| is_attempt(live, attempt));
    let makes_room = !is_started && must_make_room(&target)?;
    state.inventory.announce([Entry::of_hook(hook)]);
    state.abandoned_hooks.remove(&hook.id);
    let predecessor = target.live.take_if(|_| is_started || makes_room);
    let mut targets = [target];
    writer.record_provenance(&mut targets).await?;
    match predecessor {
        Some(live) if is_started => return Ok(cluster::resource_version(&live)),
        Some(live) => {
            (cluster::remove_now(&connection, &hook.path(), &live).await).map_err(failed)?
        }
        None => {}
    }
    let outcomes = cluster::apply(
        &connection,
        &mut writer.workload.discovery,
        &targets,
        OnImmutable::Refuse,
    )
    .await;
    let outcomes = outcomes.map_err(unreachable)?;
    cluster::check(&outcomes, &[])?;
    let applied = outcomes.iter().find_map(Outcome::applied);
    Ok(applied.and_then(|applied| applied.resource_version.clone()))
}

fn is_attempt(live: &Json, attempt: &str) -> bool {
    live["metadata"]["annotations"][ATTEMPT] == attempt
}

/// Whether the object that has the hook's name is deleted first. A Job that is left over has run,
/// and would not run again.
fn must_make_room(target: &Target) -> Result<bool, Problem> {
    let (hook, Some(live)) = (&target.object, &target.live) else {
        return Ok(false);
    };
    if !hook.id.can_finish() {
        return Ok(has_policy(hook, "before-hook-creation") && target.is_replaceable());
    }
    cluster::is_ours(live).then_some(true).ok_or_else(|| {
        let message = format!(
            "the hook {} cannot run: an object that is not ours has its name",
            hook.id
        );
        Problem::retry(Reason::ObjectRejected, message)
    })
}

/// Returns the result of this attempt of the hook, and the resource version at which it was seen.
/// `since` is a resource version at which the hook's object existed.
pub async fn poll(
    workload: &Workload,
    id: &ObjectId,
    attempt: &str,
    since: Option<&String>,
) -> Result<(Completion, Option<String>), cluster::Error> {
    let Some(kind) = workload.discovery.locate(&id.group, &id.kind, "v1")? else {
        return Ok((Completion::Pending, None));
    };
    let (connection, collection) = (
        &workload.connection,
        kind.collection(id.namespace.as_deref()),
    );
    let completion_of = |object: Option<Json>| {
        let object = object.filter(|object| is_attempt(object, attempt));
        object.as_ref().map(cluster::completion)
    };
    let (live, version) = connection.get_with_version(&collection, &id.name).await?;
    if let Some(completion) = completion_of(live) {
        return Ok((completion, version));
    }
    // `ttlSecondsAfterFinished` may have deleted the Job between two polls.
    let last = match since {
        Some(since) => connection.last_state(&collection, &id.name, since).await?,
        None => None,
    };
    let ended = completion_of(last).filter(|it| *it != Completion::Pending);
    let unseen = || Completion::Failed("was deleted before it was seen to succeed".into());
    Ok((ended.unwrap_or_else(unseen), None))
}
