//! Writing one object, so that it ends as Helm would leave it.
//!
//! Server-side apply is the usual way. It refuses some manifests that Helm installs, such as one
//! with an unknown field or a list key given twice, and it cannot remove what others also own.
//! Then the object is created, or patched with a three-way merge, as Helm 3 does.

use std::borrow::Cow;

use serde_json::Value as Json;

use super::patch::patch;
use super::refusal::{is_about_content, is_immutable, outdated};
use crate::cluster::client::connection::{Mode, Verb};
use crate::cluster::{Connection, Entry, Error, FieldPath, Target};

/// How often a write is tried on an object that others keep changing.
const ATTEMPTS: usize = 8;

/// No stored object has this version, so an apply that names it creates the object or conflicts.
const ONLY_IF_ABSENT: &str = "1";

/// How server-side apply refuses a manifest that does not fit its kind's schema.
const MALFORMED: &str = "failed to create typed patch object";

/// The result of a write.
pub struct Written {
    /// The object as the server then has it.
    pub object: Json,
    /// Its entry in the inventory.
    pub entry: Entry,
    /// Fields that we had not set, and that had to go for the write to be accepted.
    pub removed: Vec<FieldPath>,
}

/// Writes the target. If the live object is not the one that was read, it is read again.
pub async fn write(connection: &Connection, target: &Target, mode: Mode) -> Result<Written, Error> {
    let mut live = Cow::Borrowed(&target.live);
    for _ in 1..ATTEMPTS {
        match write_once(connection, target, live.as_ref().as_ref(), mode).await {
            Err(error) if error.is_conflict() => {
                let now = connection.get(&target.object.path()).await?;
                if now.as_ref().is_some_and(|now| !target.holds_for(now)) {
                    return Err(outdated());
                }
                live = Cow::Owned(now);
            }
            result => return result,
        }
    }
    write_once(connection, target, live.as_ref().as_ref(), mode).await
}

async fn write_once(
    connection: &Connection,
    target: &Target,
    live: Option<&Json>,
    mode: Mode,
) -> Result<Written, Error> {
    let (object, request) = (&target.object, target.request(live));
    // An apply would not remove the fields that are only pretended to be ours.
    let stored = target.stored.as_ref();
    if stored.is_none() && !request.merged.as_ref().is_some_and(|it| it.needs_patch) {
        let mut body = request.body.clone();
        if request.depends_on_live {
            let version = live.map(|live| live["metadata"]["resourceVersion"].clone());
            body["metadata"]["resourceVersion"] = version.unwrap_or(ONLY_IF_ABSENT.into());
        }
        match connection
            .submit(Verb::Apply, &object.path(), &body, mode)
            .await
        {
            Err(error)
                if target.helm.traits().applies_on_server
                    && error.to_string().contains(MALFORMED) =>
            {
                return Err(error);
            }
            Err(error) if is_about_content(&error) && !is_immutable(&error) => {}
            Err(error) => return Err(error),
            Ok(answer) => {
                return Ok(Written {
                    entry: target.entry_after(request, &answer.object),
                    object: answer.object,
                    removed: Vec::new(),
                });
            }
        }
    }
    let (answer, removed) = if let Some(live) = stored.or(live) {
        patch(connection, &object.path(), live, &request, mode).await?
    } else {
        let collection = object.collection();
        let created = connection.submit(Verb::Create, &collection, &request.body, mode);
        (created.await?, Vec::new())
    };
    let mut warnings = answer.warnings;
    if object.id.is("", "Secret") {
        // A policy's warning may quote a value. The server's own name only fields.
        warnings.retain(|it| it.starts_with("unknown field") || it.starts_with("duplicate field"));
    }
    Ok(Written {
        entry: Entry {
            warnings,
            ..target.entry_after(request, &answer.object)
        },
        object: answer.object,
        removed,
    })
}
