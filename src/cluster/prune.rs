//! Deleting what was applied and is no longer wanted.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::core::Status;
use serde_json::Value as Json;
use tokio::time::sleep;

use super::order::waves;
use super::{
    Action, Change, Connection, Desired, Discovery, Entry, Error, FIELD_MANAGER, Kind, OWNED_LABEL,
    ObjectId, Path, together,
};

/// What pruning does with an object.
enum Fate {
    Gone,
    Spared,
    Doomed(Path, Box<ObjectMeta>),
}

/// Deletes the objects in the reverse order of applying them, and spares the protected ones.
pub async fn prune(
    connection: &Connection,
    discovery: &Discovery,
    entries: &[Entry],
) -> Result<Vec<Change>, Error> {
    let mut changes = Vec::with_capacity(entries.len());
    for wave in waves(entries, |entry| &entry.id).into_iter().rev() {
        let requests = wave.into_iter().map(|entry| async move {
            let attempt = async {
                let action = match fate_of_entry(connection, discovery, entry).await? {
                    Fate::Gone => Action::Deleted,
                    Fate::Spared => Action::Spared,
                    Fate::Doomed(path, live) => {
                        connection.delete(&path, &live).await?;
                        Action::Deleted
                    }
                };
                Ok((action, None))
            };
            Change::new(&entry.id, &entry.version, attempt.await)
        });
        changes.extend(together(requests.collect()).await?);
    }
    Ok(changes)
}

/// Where the object is, if [`prune`] would delete it.
pub async fn would_prune(
    connection: &Connection,
    discovery: &Discovery,
    entry: &Entry,
) -> Result<Option<Path>, Error> {
    Ok(match fate_of_entry(connection, discovery, entry).await? {
        Fate::Doomed(path, _) => Some(path),
        Fate::Gone | Fate::Spared => None,
    })
}

/// Deletes an object to make room for its successor, and waits briefly until it has gone.
/// False if it is protected.
pub async fn remove_now(connection: &Connection, object: &Desired) -> Result<bool, Error> {
    let (path, doomed) = match fate(connection, &object.id, &object.kind).await? {
        Fate::Gone => return Ok(true),
        Fate::Spared => return Ok(false),
        Fate::Doomed(path, live) => (path, live),
    };
    connection.delete(&path, &doomed).await?;
    for pause in [50, 200, 750, 0] {
        match connection.metadata(&path).await? {
            Some(live) if live.uid == doomed.uid => sleep(Duration::from_millis(pause)).await,
            _ => return Ok(true),
        }
    }
    Err(refusal(
        "its predecessor is still being deleted; look at that one's finalizers",
    ))
}

async fn fate_of_entry(
    connection: &Connection,
    discovery: &Discovery,
    Entry { id, .. }: &Entry,
) -> Result<Fate, Error> {
    // The version that it was applied in may be served no longer.
    match discovery.versions_of(&id.group, &id.kind).next() {
        Some(kind) => fate(connection, id, kind).await,
        None if discovery.is_complete(&id.group) => Ok(Fate::Gone),
        None => Err(refusal(&format!(
            "the API {} does not answer; check its APIService",
            id.group
        ))),
    }
}

async fn fate(connection: &Connection, id: &ObjectId, kind: &Kind) -> Result<Fate, Error> {
    if holds_other_data(id) || kind.namespaced != id.namespace.is_some() {
        return Ok(Fate::Spared);
    }
    let path = id.path(kind);
    Ok(match connection.metadata(&path).await? {
        None => Fate::Gone,
        Some(live) if is_kept(&live) || !is_ours(&live) => Fate::Spared,
        Some(live) => Fate::Doomed(path, Box::new(live)),
    })
}

fn refusal(message: &str) -> Error {
    Error::Refused(Status::failure(message, "").boxed())
}

/// Deleting one of these takes along what others have put in it.
fn holds_other_data(id: &ObjectId) -> bool {
    id.is_crd()
        || id.is("", "Namespace")
        || id.is("", "PersistentVolumeClaim")
        || id.is("", "PersistentVolume")
}

fn is_kept(live: &ObjectMeta) -> bool {
    let policy = live
        .annotations
        .as_ref()
        .and_then(|all| all.get("helm.sh/resource-policy"));
    policy.is_some_and(|policy| policy.trim().eq_ignore_ascii_case("keep"))
}

/// A Helm release that adopts an object leaves our label on it.
fn is_ours(live: &ObjectMeta) -> bool {
    let label = live.labels.as_ref().and_then(|all| all.get(OWNED_LABEL.0));
    let mut others = (live.managed_fields.iter().flatten())
        .filter(|entry| entry.manager.as_deref() != Some(FIELD_MANAGER));
    let is_helms = others.any(|entry| {
        let fields = entry
            .fields_v1
            .as_ref()
            .map_or(&Json::Null, |fields| &fields.0);
        fields["f:metadata"]["f:annotations"]["f:meta.helm.sh/release-name"].is_object()
    });
    label.is_some_and(|value| value == OWNED_LABEL.1) && !is_helms
}
