//! Noticing that someone else has changed what was applied.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};

use super::discovery::api_version;
use super::{Connection, Discovery, Entry, Error, Inventory, ObjectId, REQUESTS_AT_ONCE};

/// The listed objects that are not known to be as they were applied. It reads metadata only.
pub async fn drifted(
    connection: &Connection,
    discovery: &Discovery,
    inventory: &Inventory,
) -> Result<BTreeSet<ObjectId>, Error> {
    let checks: Vec<_> = inventory
        .entries()
        .map(|entry| if_drifted(connection, discovery, entry))
        .collect();
    let found: Vec<_> = stream::iter(checks)
        .buffer_unordered(REQUESTS_AT_ONCE)
        .try_collect()
        .await?;
    Ok(found.into_iter().flatten().collect())
}

async fn if_drifted(
    connection: &Connection,
    discovery: &Discovery,
    entry: &Entry,
) -> Result<Option<ObjectId>, Error> {
    let kind = discovery.find(
        &api_version(&entry.id.group, &entry.version),
        &entry.id.kind,
    );
    let intact = match (kind, &entry.receipt) {
        (Some(kind), Some(receipt)) => {
            let live = connection.metadata(&entry.id.path(kind)).await?;
            live.is_some_and(|live| receipt.holds_for(&live))
        }
        _ => false,
    };
    Ok((!intact).then(|| entry.id.clone()))
}
