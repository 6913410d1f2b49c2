//! Deleting what was applied and is no longer wanted.

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::core::Status;

use super::order::waves;
use super::{
    Action, Change, Connection, Discovery, Entry, Error, OWNED_LABEL, ObjectId, REQUESTS_AT_ONCE,
};

/// Deletes the objects in the reverse order of applying them, and spares the protected ones.
pub async fn prune(
    connection: &Connection,
    discovery: &Discovery,
    entries: &[Entry],
) -> Result<Vec<Change>, Error> {
    let mut changes = Vec::with_capacity(entries.len());
    for wave in waves(entries, |entry| &entry.id).into_iter().rev() {
        let requests: Vec<_> = wave
            .into_iter()
            .map(|entry| prune_one(connection, discovery, entry))
            .collect();
        let done: Vec<Change> = stream::iter(requests)
            .buffered(REQUESTS_AT_ONCE)
            .try_collect()
            .await?;
        changes.extend(done);
    }
    Ok(changes)
}

async fn prune_one(
    connection: &Connection,
    discovery: &Discovery,
    entry: &Entry,
) -> Result<Change, Error> {
    let id = &entry.id;
    let attempt = async {
        if holds_other_data(id) {
            return Ok(Action::Spared);
        }
        // The version that it was applied in may be served no longer.
        let Some(kind) = discovery.versions_of(&id.group, &id.kind).next() else {
            return if discovery.is_complete(&id.group) {
                Ok(Action::Deleted)
            } else {
                let message = format!("the API {} does not answer; check its APIService", id.group);
                Err(Error::Refused(Status::failure(&message, "").boxed()))
            };
        };
        if kind.namespaced != id.namespace.is_some() {
            return Ok(Action::Spared);
        }
        let path = id.path(kind);
        match connection.metadata(&path).await? {
            None => Ok(Action::Deleted),
            Some(live) if is_kept(&live) || !is_ours(&live) => Ok(Action::Spared),
            Some(live) => connection
                .delete(&path, &live)
                .await
                .map(|()| Action::Deleted),
        }
    };
    Change::new(
        id,
        &entry.version,
        attempt.await.map(|action| (action, None)),
    )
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

fn is_ours(live: &ObjectMeta) -> bool {
    let label = live.labels.as_ref().and_then(|all| all.get(OWNED_LABEL.0));
    label.is_some_and(|value| value == OWNED_LABEL.1)
}
