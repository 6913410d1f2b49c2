//! Writing a set of objects, in dependency order.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::connection::{Connection, Mode, Verb};
use super::discovery::{Discovery, Kind};
use super::error::Error;
use super::observe::{Observation, resource_version};
use super::order::apply_tiers;
use super::outcome::{Applied, Effect, Outcome};
use super::prune::{is_protected, remove_now};
use super::refusal::is_immutable;
use super::target::Target;
use super::write::{Written, write};

/// How long a new CRD may take to be served before its objects are tried anyway.
const ESTABLISH_WITHIN: Duration = Duration::from_secs(10);

/// What to do with an object whose only fault is a change to an immutable field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnImmutable {
    /// Report it.
    Refuse,
    /// Delete and create it, unless it is protected.
    Recreate,
}

/// Writes the objects. One that is refused stops no other.
///
/// `discovery` is brought up to date with the CRDs among the objects.
pub async fn apply(
    connection: &Connection,
    discovery: &mut Discovery,
    targets: &[Target],
    on_immutable: OnImmutable,
) -> Result<Vec<Outcome>, Error> {
    let mut outcomes = Vec::with_capacity(targets.len());
    for tier in apply_tiers(targets, |it| (&it.object.id, &it.object.body)) {
        let done = apply_tier(connection, &tier, on_immutable).await?;
        let declared: Vec<Kind> = (tier.iter().zip(&done))
            .filter(|(target, outcome)| target.object.id.is_crd() && outcome.result.is_ok())
            .flat_map(|(crd, _)| Kind::declared_by(&crd.object.body))
            .collect();
        await_served(connection, discovery, &declared).await?;
        outcomes.extend(done);
    }
    Ok(outcomes)
}

/// Tells which objects [`apply`] would be refused, by validation or admission, and stores nothing.
pub async fn dry_run(connection: &Connection, targets: &[Target]) -> Result<Vec<Outcome>, Error> {
    let requests = targets.iter().map(|target| async move {
        outcome(target, write(connection, target, Mode::DryRun).await, false)
    });
    connection.together(requests.collect()).await
}

/// A binding that is refused may have come before its role, and gets a second try.
async fn apply_tier(
    connection: &Connection,
    tier: &[&Target],
    on_immutable: OnImmutable,
) -> Result<Vec<Outcome>, Error> {
    let requests = tier
        .iter()
        .map(|it| apply_one(connection, it, on_immutable));
    let mut done = connection.together(requests.collect()).await?;
    let is_rbac = |it: &Outcome, ending| {
        it.id.group == "rbac.authorization.k8s.io" && it.id.kind.ends_with(ending)
    };
    if done
        .iter()
        .any(|it| is_rbac(it, "Role") && it.result.is_ok())
    {
        let early = (tier.iter().zip(&mut done))
            .filter(|(_, it)| is_rbac(it, "Binding") && it.result.is_err());
        let requests = early.map(|(target, outcome)| async move {
            *outcome = apply_one(connection, target, on_immutable).await?;
            Ok(())
        });
        connection.together(requests.collect()).await?;
    }
    Ok(done)
}

async fn apply_one(
    connection: &Connection,
    target: &Target,
    on_immutable: OnImmutable,
) -> Result<Outcome, Error> {
    match write(connection, target, Mode::Store).await {
        Err(error) if on_immutable == OnImmutable::Recreate && is_immutable(&error) => {
            outcome(target, recreate(connection, target, error).await, true)
        }
        result => outcome(target, result, false),
    }
}

async fn recreate(
    connection: &Connection,
    target: &Target,
    refusal: Error,
) -> Result<Written, Error> {
    let object = &target.object;
    let live = target.live.as_ref();
    let Some(live) = live.filter(|live| !is_protected(&object.id, live) && !deletes_claims(live))
    else {
        return Err(refusal);
    };
    // The server reports that the name is taken only after validation and admission have passed.
    let collection = object.collection();
    let tried = connection.submit(Verb::Create, &collection, &object.body, Mode::DryRun);
    match tried.await {
        Err(error) if !error.is_conflict() && !is_taken(&error) => return Err(error),
        _ => remove_now(connection, &object.path(), live).await?,
    }
    let mut successor = target.clone();
    successor.live = None;
    write(connection, &successor, Mode::Store).await
}

/// Whether a creation is refused for an address or port, which the predecessor still has.
fn is_taken(error: &Error) -> bool {
    error.to_string().contains("already allocated")
}

/// Whether deleting a `StatefulSet` takes its volume claims along.
fn deletes_claims(live: &serde_json::Value) -> bool {
    live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
}

fn outcome(
    Target { object, .. }: &Target,
    result: Result<Written, Error>,
    is_recreated: bool,
) -> Result<Outcome, Error> {
    let effect = result.map(|written| {
        Effect::Applied(Box::new(Applied {
            entry: written.entry,
            resource_version: resource_version(&written.object),
            observation: Observation::of(&object.id, written.object),
            is_recreated,
            removed: written.removed,
        }))
    });
    Outcome::new(&object.id, &object.kind.version, effect)
}

/// Discovery lists a CRD's kinds once it is established, so one wait covers both.
async fn await_served(
    connection: &Connection,
    discovery: &mut Discovery,
    kinds: &[Kind],
) -> Result<(), Error> {
    let deadline = Instant::now() + ESTABLISH_WITHIN;
    let mut pause = Duration::from_millis(25);
    let is_served = |discovery: &Discovery, kind: &Kind| {
        discovery.find(&kind.api_version(), &kind.name).is_some()
    };
    while !kinds.iter().all(|kind| is_served(discovery, kind)) && Instant::now() < deadline {
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_secs(1));
        *discovery = Discovery::fetch(connection).await?;
    }
    Ok(())
}
