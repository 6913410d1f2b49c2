//! Reading live objects.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::ObjectId;
use super::inventory::Entry;
use crate::cluster::{Connection, Discovery, Error, Refusal, content, health};
use crate::digest::digest;

/// What was seen of one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Observation {
    /// It exists.
    Present {
        /// The digest of its content.
        content: String,
        /// Why it does not run.
        unhealthy_reason: Option<String>,
    },
    /// It does not exist.
    Missing,
    /// The server did not say, for this reason.
    Unreadable(String),
}

impl Observation {
    pub fn of(id: &ObjectId, live: Json) -> Self {
        Self::Present {
            unhealthy_reason: health::unhealthy_reason(id, &live),
            content: digest(&content(live)),
        }
    }

    /// Why the entry's object does not run, in words that follow its name.
    pub fn unhealthy_reason(&self, entry: &Entry) -> Option<String> {
        match self {
            Self::Present {
                unhealthy_reason, ..
            } => unhealthy_reason.clone(),
            _ if !entry.id.has_health() => None,
            Self::Missing if entry.is_hook || entry.id.is("batch", "Job") => None,
            Self::Missing => Some("does not exist".into()),
            Self::Unreadable(why) => Some(format!("cannot be read: {why}")),
        }
    }
}

/// The `metadata.resourceVersion` of an object or a list.
pub fn resource_version(object: &Json) -> Option<String> {
    (object["metadata"]["resourceVersion"].as_str()).map(Into::into)
}

/// Reads the objects, and keeps a short view of each. One that cannot be read fails no other.
pub async fn observe<'a>(
    connection: &Connection,
    discovery: &Discovery,
    entries: impl Iterator<Item = &'a Entry>,
) -> Result<BTreeMap<ObjectId, Observation>, Error> {
    let requests = entries.map(|Entry { id, version, .. }| async move {
        let live = async {
            match discovery.locate(&id.group, &id.kind, version)? {
                Some(kind) => connection.get(&id.path(kind)).await,
                None => Ok(None),
            }
        };
        let observation = match live.await {
            Ok(Some(live)) => Observation::of(id, live),
            Ok(None) => Observation::Missing,
            Err(error) if error.affects_every_request() => return Err(error),
            Err(error) => Observation::Unreadable(Refusal::new(id, &error).message),
        };
        Ok((id.clone(), observation))
    });
    Ok(connection
        .together(requests.collect())
        .await?
        .into_iter()
        .collect())
}
