//! Deleting what was applied and is no longer wanted.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tokio::time::sleep;

use super::connection::Connection;
use super::discovery::Discovery;
use super::error::Error;
use super::inventory::Entry;
use super::marks::{FIELD_MANAGER, has_our_label};
use super::object::ObjectId;
use super::order::delete_tiers;
use super::outcome::{Effect, Outcome};
use super::path::Path;

/// How often a delete is tried on an object that others keep changing.
const ATTEMPTS: usize = 5;

/// What pruning does with an object.
enum Fate {
    Gone,
    Spared,
    Doomed(Path, Box<ObjectMeta>),
}

/// Deletes the objects tier by tier, and spares the protected ones.
///
/// A tier that has not gone holds up the later ones, which then have no outcome: the controller
/// that is to remove a finalizer may be among them.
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
    Entry { id, version, .. }: &Entry,
) -> Result<Fate, Error> {
    let Some(kind) = discovery.locate(&id.group, &id.kind, version)? else {
        return Ok(Fate::Gone);
    };
    if id.holds_other_data() || kind.namespaced != id.namespace.is_some() {
        return Ok(Fate::Spared);
    }
    let path = id.path(kind);
    Ok(match connection.metadata(&path).await? {
        None => Fate::Gone,
        Some(live) if is_protected(id, &json!({"metadata": live})) => Fate::Spared,
        Some(live) => Fate::Doomed(path, Box::new(live)),
    })
}

/// Whether the object is never deleted.
pub fn is_protected(id: &ObjectId, live: &Json) -> bool {
    let policy = live["metadata"]["annotations"]["helm.sh/resource-policy"].as_str();
    let is_kept = policy.is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"));
    id.holds_other_data() || is_kept || !is_ours(live)
}

/// Whether it has our label. A Helm release that adopts an object leaves that on it.
pub fn is_ours(live: &Json) -> bool {
    let managers = live["metadata"]["managedFields"].as_array();
    let is_helms = managers.into_iter().flatten().any(|entry| {
        let annotations = &entry["fieldsV1"]["f:metadata"]["f:annotations"];
        entry["manager"] != FIELD_MANAGER && annotations["f:meta.helm.sh/release-name"].is_object()
    });
    has_our_label(live) && !is_helms
}
