//! Deleting what was applied and is no longer wanted.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tokio::time::sleep;

use super::give_back::{give_back, restored};
use super::outcome::{Effect, Outcome};
use crate::cluster::object::order::delete_tiers;
use crate::cluster::object::owner::{helm_release, is_own};
use crate::cluster::{Connection, Discovery, Entry, Error, Path, Tenure, is_protected};

/// How often a delete is tried on an object that others keep changing.
const ATTEMPTS: usize = 5;

/// What pruning does with an object.
enum Fate {
    Gone,
    Spared,
    Borrowed(Path),
    Doomed(Path, Box<ObjectMeta>),
}

/// Deletes the objects tier by tier. It spares protected objects, and gives back borrowed ones.
///
/// If a tier is not gone yet, the later tiers are skipped and have no outcome: they may include the
/// controller that must remove a finalizer.
pub async fn prune(
    connection: &Connection,
    discovery: &Discovery,
    entries: &[Entry],
) -> Result<Vec<Outcome>, Error> {
    let mut outcomes = Vec::with_capacity(entries.len());
    for tier in delete_tiers(entries, |entry| &entry.id) {
        let requests = tier.into_iter().map(|entry| async move {
            let effect = prune_one(connection, discovery, entry).await;
            Outcome::new(&entry.id, &entry.version, effect)
        });
        outcomes.extend(connection.together(requests.collect()).await?);
        if !outcomes.iter().all(Outcome::is_removed) {
            break;
        }
    }
    Ok(outcomes)
}

async fn prune_one(
    connection: &Connection,
    discovery: &Discovery,
    entry: &Entry,
) -> Result<Effect, Error> {
    for _ in 0..ATTEMPTS {
        match fate(connection, discovery, entry).await? {
            Fate::Gone => return Ok(Effect::Deleted),
            Fate::Spared => return Ok(Effect::Spared),
            Fate::Borrowed(path) => match give_back(connection, &path, entry).await {
                Err(error) if error.is_conflict() => {}
                result => return result,
            },
            Fate::Doomed(_, live) if live.deletion_timestamp.is_some() => {
                return Ok(Effect::Terminating(live.finalizers.unwrap_or_default()));
            }
            Fate::Doomed(path, live) => match connection.delete(&path, &live).await {
                Err(error) if !error.is_conflict() => return Err(error),
                _ => {}
            },
        }
    }
    Err(Error::local(
        "it changes, or is created again, each time that it is deleted",
    ))
}

/// The entries whose objects [`prune`] would delete, each with its path.
pub async fn would_prune<'a>(
    connection: &Connection,
    discovery: &Discovery,
    entries: impl Iterator<Item = &'a Entry>,
) -> Result<Vec<(&'a Entry, Path)>, Error> {
    let requests = entries.map(|entry| async move {
        match fate(connection, discovery, entry).await {
            Ok(Fate::Doomed(path, _)) => Ok(Some((entry, path))),
            Err(error) if error.affects_every_request() => Err(error),
            _ => Ok(None),
        }
    });
    let doomed = connection.together(requests.collect()).await?;
    Ok(doomed.into_iter().flatten().collect())
}

/// The live object and what [`prune`] would leave of it, if it is borrowed.
pub async fn would_give_back(
    connection: &Connection,
    discovery: &Discovery,
    entry: &Entry,
) -> Result<Option<[Json; 2]>, Error> {
    let Fate::Borrowed(path) = fate(connection, discovery, entry).await? else {
        return Ok(None);
    };
    let live = connection.get::<Json>(&path).await?;
    Ok(live.map(|live| [live.clone(), restored(entry, &live)]))
}

/// Deletes the object that was read as `live`, to make room for its successor, and waits briefly
/// until it has gone.
pub async fn remove_now(connection: &Connection, path: &Path, live: &Json) -> Result<(), Error> {
    let doomed = ObjectMeta::deserialize(&live["metadata"]).unwrap_or_default();
    connection.delete(path, &doomed).await?;
    for pause in [50, 200, 750, 0] {
        match connection.metadata(path).await? {
            Some(live) if live.uid == doomed.uid => sleep(Duration::from_millis(pause)).await,
            _ => return Ok(()),
        }
    }
    Err(Error::local(
        "its predecessor is still being deleted; look at that one's finalizers",
    ))
}

async fn fate(
    connection: &Connection,
    discovery: &Discovery,
    entry @ Entry {
        id,
        version,
        provenance,
        ..
    }: &Entry,
) -> Result<Fate, Error> {
    let Some(kind) = discovery.locate(&id.group, &id.kind, version)? else {
        return Ok(Fate::Gone);
    };
    let is_borrowed = provenance.tenure == Tenure::Borrowed;
    if (id.holds_other_data() && !is_borrowed) || kind.namespaced != id.namespace.is_some() {
        return Ok(Fate::Spared);
    }
    let path = id.path(kind);
    let Some(metadata) = connection.metadata(&path).await? else {
        return Ok(Fate::Gone);
    };
    let live = json!({"metadata": metadata});
    // What a trial has added must not keep refusing writes, whatever its resource policy says.
    let is_in_the_way = provenance.is_added && id.can_refuse_writes();
    Ok(if is_borrowed && helm_release(&live).is_none() {
        Fate::Borrowed(path)
    } else if is_own(entry, &live) && (is_in_the_way || !is_protected(id, &live)) {
        Fate::Doomed(path, Box::new(metadata))
    } else {
        Fate::Spared
    })
}
