//! Writes and prunes objects in dependency order, gives borrowed objects back, and reports the
//! result for each.

pub mod displace;
pub mod displaced;
pub mod give_back;
pub mod outcome;
pub mod patch;
pub mod prune;
pub mod refusal;
pub mod report;
pub mod retained;
pub mod strict;
pub mod takeover;
pub mod write;

use std::time::Duration;

use serde_json::Value as Json;
use tokio::time::{Instant, sleep};

use super::client::connection::{Connection, Mode, Verb};
use super::client::discovery::{Discovery, Kind};
use super::client::error::Error;
use super::diff::target::{Target, Undo};
use super::object::observe::{Observation, resource_version, substance};
use super::object::order::apply_tiers;
use outcome::{Applied, Effect, Outcome};
use prune::remove_now;
use refusal::{is_denied_by_webhook, is_immutable, is_invalid, is_taken};
use retained::{Retained, refused_fields};
use write::{Written, write};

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

/// Writes the objects, tier by tier. A refused object does not stop the others. If an object turns
/// out to be someone else's, the later tiers are skipped and have no outcome.
///
/// `discovery` is updated with the CRDs among the objects.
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
        if outcomes.iter().any(Outcome::is_outdated) {
            break;
        }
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

/// Applies one tier concurrently. A refused binding is tried again, since it may have arrived
/// before its role.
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
    let error = match write(connection, target, Mode::Store).await {
        Err(error) => error,
        written => return outcome(target, written, false),
    };
    let recreates = on_immutable == OnImmutable::Recreate
        || target.is_replaceable_copy()
        || (target.undo != Undo::Nothing && holds_no_data(target));
    let is_one_way = is_invalid(&error)
        || (target.object.id.is_for_a_controller() && is_denied_by_webhook(&error));
    match &target.live {
        Some(live)
            if recreates
                && is_immutable(&error)
                && target.is_replaceable()
                && !deletes_claims(live) =>
        {
            outcome(target, recreate(connection, target, live).await, true)
        }
        Some(live) if target.undo == Undo::WhatIsAccepted && is_one_way => outcome(
            target,
            write_the_rest(connection, target, live).await,
            false,
        ),
        _ => outcome(target, Err(error), false),
    }
}

/// Whether the object can be made again from its render and the fields that others have added.
pub fn holds_no_data(Target { object, live, .. }: &Target) -> bool {
    let id = &object.id;
    let has_address = live
        .as_ref()
        .is_some_and(|it| it["spec"]["type"] == "LoadBalancer");
    (id.is_stateless() || id.is("", "Secret") || id.is("", "Pod") || id.is("apps", "StatefulSet"))
        && !has_address
}

/// Writes the target without the changes that the server refuses.
async fn write_the_rest(
    connection: &Connection,
    target: &Target,
    live: &Json,
) -> Result<Written, Error> {
    let (object, request) = (&target.object, target.request(Some(live)));
    let wanted = request.merged.as_ref().map_or(live, |it| &it.object);
    let refused = refused_fields(connection, &object.path(), live, wanted).await?;
    let mut rest = target.clone();
    (rest.entry.provenance.retained).extend(
        refused
            .into_iter()
            .map(|path| Retained::new(path, &object.body)),
    );
    write(connection, &rest, Mode::Store).await
}

async fn recreate(connection: &Connection, target: &Target, live: &Json) -> Result<Written, Error> {
    let (object, body) = (&target.object, target.request(None).body);
    // The server reports that the name is taken only after validation and admission have passed.
    let collection = object.collection();
    let tried = connection.submit(Verb::Create, &collection, &body, Mode::DryRun);
    match tried.await {
        Err(error) if !error.is_conflict() && !is_taken(&error) => return Err(error),
        _ => remove_now(connection, &object.path(), live).await?,
    }
    let mut successor = target.clone();
    successor.live = None;
    write(connection, &successor, Mode::Store).await
}

/// Whether deleting a `StatefulSet` takes its volume claims along.
fn deletes_claims(live: &Json) -> bool {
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
            substance: (object.id.can_affect_pods())
                .then(|| substance(&object.id, &written.object)),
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
