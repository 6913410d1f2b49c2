//! Reading live objects.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value as Json;

use super::ObjectId;
use super::inventory::Entry;
use crate::cluster::health::{self, Ailment, Verdict};
use crate::cluster::{Connection, Discovery, Error, FIELD_MANAGER, Refusal, content};
use crate::digest::digest;

/// What was seen of one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Observation {
    /// It exists.
    Present {
        /// The digest of its content.
        content: String,
        /// What keeps it from being healthy.
        ailment: Option<Ailment>,
    },
    /// It does not exist.
    Missing,
    /// The server did not say, for this reason.
    Unreadable(String),
}

impl Observation {
    pub fn of(id: &ObjectId, live: Json) -> Self {
        Self::Present {
            ailment: health::ailment(id, &live),
            content: digest(&content(live)),
        }
    }

    /// What keeps the entry's object from being healthy.
    pub fn ailment(&self, entry: &Entry) -> Option<Ailment> {
        let why = match self {
            Self::Present { ailment, .. } => return ailment.clone(),
            _ if !entry.id.has_health() => return None,
            Self::Missing if entry.is_hook || entry.id.is("batch", "Job") => return None,
            Self::Missing => "does not exist".into(),
            Self::Unreadable(why) => format!("cannot be read: {why}"),
        };
        Some(Verdict::Progressing.because(why))
    }
}

/// When one of our writes last changed the live object, by the API server's clock.
pub fn last_written(live: &Json) -> Option<Timestamp> {
    let entries = live["metadata"]["managedFields"].as_array()?.iter();
    let ours = entries.filter(|it| it["manager"] == FIELD_MANAGER);
    ours.filter_map(|it| it["time"].as_str()?.parse().ok())
        .max()
}

/// The digest of the part of a live object that pods can notice. New labels or replicas leave it
/// as it is.
pub fn substance(id: &ObjectId, live: &Json) -> String {
    if let Some(template) = id.pod_template() {
        return digest(&live.pointer(template));
    }
    let fields = live.as_object().into_iter().flatten();
    let fields =
        fields.filter(|(name, _)| !["apiVersion", "metadata", "status"].contains(&&***name));
    digest(&fields.collect::<BTreeMap<_, _>>())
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
