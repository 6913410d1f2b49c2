//! One look at the objects of an inventory.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::Value as Json;

use super::{Connection, Discovery, Entry, Error, ObjectId, Refusal, health, together};

/// What to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// The metadata of every object.
    Presence,
    /// The objects that have a health, whole.
    Health,
    /// Both, with one request for each object.
    Both,
}

/// How an object compares with its receipt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// Applying it again would change nothing.
    Intact,
    /// Someone has touched a field of ours, or there is no telling.
    Suspect,
    /// It does not exist.
    Missing,
}

/// What was seen of one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting {
    /// Whether it is as it was applied.
    pub presence: Presence,
    /// Why it does not run, if its health was read.
    pub complaint: Option<String>,
}

/// Reads the objects. One that cannot be read fails no other.
pub async fn survey<'a>(
    connection: &Connection,
    discovery: &Discovery,
    entries: impl Iterator<Item = &'a Entry>,
    depth: Depth,
) -> Result<BTreeMap<ObjectId, Sighting>, Error> {
    let entries = entries.filter(|entry| depth != Depth::Health || health::applies_to(&entry.id));
    let requests = entries.map(|entry| async move {
        let whole = depth != Depth::Presence && health::applies_to(&entry.id);
        let sighting = match sight(connection, discovery, entry, whole).await {
            Err(error) if error.affects_every_request() => return Err(error),
            Err(error) => Sighting {
                presence: Presence::Suspect,
                complaint: whole
                    .then(|| format!("cannot be read: {}", Refusal::new(&entry.id, &error))),
            },
            Ok(sighting) => sighting,
        };
        Ok((entry.id.clone(), sighting))
    });
    Ok(together(requests.collect()).await?.into_iter().collect())
}

async fn sight(
    connection: &Connection,
    discovery: &Discovery,
    entry: &Entry,
    whole: bool,
) -> Result<Sighting, Error> {
    let id = &entry.id;
    let served = || discovery.versions_of(&id.group, &id.kind);
    let kind = (served().find(|kind| kind.version == entry.version)).or_else(|| served().next());
    let (metadata, complaint) = match kind.map(|kind| id.path(kind)) {
        None => (None, None),
        Some(path) if whole => match connection.get::<Json>(&path).await? {
            Some(live) => (
                Some(ObjectMeta::deserialize(&live["metadata"]).unwrap_or_default()),
                health::complaint(id, &live),
            ),
            None => (None, None),
        },
        Some(path) => (connection.metadata(&path).await?, None),
    };
    let presence = match (metadata, &entry.receipt) {
        (None, _) => Presence::Missing,
        (Some(live), Some(receipt)) if receipt.holds_for(&live) => Presence::Intact,
        (Some(_), _) => Presence::Suspect,
    };
    let is_needed = whole && !entry.is_hook && !id.is("batch", "Job");
    let absence = (presence == Presence::Missing && is_needed).then(|| "does not exist".into());
    Ok(Sighting {
        presence,
        complaint: complaint.or(absence),
    })
}
