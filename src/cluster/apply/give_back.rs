//! Giving a borrowed object back: without the fields that we added, and with those that we replaced.

use serde_json::{Value as Json, json};

use super::displaced::{self, Displaced};
use super::outcome::Effect;
use super::refusal::is_invalid;
use super::retained::{keeping, refused_fields};
use super::takeover::unite;
use crate::cluster::client::connection::{Mode, Verb};
use crate::cluster::diff::fields::{Dropping, Ownership, merge};
use crate::cluster::object::marks::{BORROWED, OWNED_LABEL};
use crate::cluster::{Connection, Entry, Error, FIELD_MANAGER, FieldPath, Path, merge_patch};

/// Restores a borrowed object for its owner. A concurrent change causes a conflict. It is safe to
/// repeat after a crash.
pub async fn give_back(
    connection: &Connection,
    path: &Path,
    entry: &Entry,
) -> Result<Effect, Error> {
    let Some(live) = connection.get::<Json>(path).await? else {
        return Ok(Effect::Deleted);
    };
    let send = async |from: &Json, to: &Json| {
        let Some(mut patch) = merge_patch(from, to) else {
            return Ok(from.clone());
        };
        patch["metadata"]["resourceVersion"] = from["metadata"]["resourceVersion"].clone();
        let answer = connection.submit(Verb::Patch, path, &patch, Mode::Store);
        answer.await.map(|it| it.object)
    };
    let wanted = restored(entry, &live);
    let (written, retained) = match send(&live, &wanted).await {
        Err(error) if is_invalid(&error) => {
            let retained = refused_fields(connection, path, &live, &wanted).await?;
            (
                send(&live, &keeping(&retained, &live, &wanted)).await?,
                retained,
            )
        }
        written => (written?, Vec::new()),
    };
    // Removing our `managedFields` entries takes a separate patch, since each write adds one.
    send(
        &written,
        &without_our_managers(&written, &entry.provenance.displaced),
    )
    .await?;
    Ok(Effect::GivenBack(retained))
}

/// The live object as its owner gets it back.
pub fn restored(entry: &Entry, live: &Json) -> Json {
    let (ownership, fields) = (Ownership::of(live), &entry.provenance.displaced);
    let nothing = json!({"metadata": {}});
    let spared = displaced::spared(fields, &nothing, live);
    let last = entry.fields();
    let mut object = merge(
        &ownership,
        &nothing,
        last.as_ref(),
        &spared,
        Dropping::OnlyOurs,
    )
    .object;
    displaced::put_back(fields, &mut object, |it| ownership.manager_of(it).is_none());
    displaced::restore_order(fields, &mut object);
    for (map, key) in [("labels", OWNED_LABEL.0), ("annotations", BORROWED)] {
        let pointer = format!("/metadata/{map}/{}", key.replace('/', "~1"));
        FieldPath::from_pointer(&pointer, &object).set(&mut object, None);
    }
    object
}

/// Removes our `managedFields` entries. They would make the owner's next server-side apply
/// conflict.
fn without_our_managers(object: &Json, fields: &[Displaced]) -> Json {
    let mut object = object.clone();
    let Some(Json::Array(entries)) = object.pointer_mut("/metadata/managedFields") else {
        return object;
    };
    let ours: Vec<_> = (entries.extract_if(.., |it| it["manager"] == FIELD_MANAGER)).collect();
    // A manager that applies would remove whatever it is given and does not send.
    let lender = fields.iter().find_map(Displaced::manager);
    let is_lender = |entry: &&mut Json| {
        entry["manager"].as_str() == lender
            && entry["operation"] == "Update"
            && entry["subresource"].is_null()
    };
    if let Some(lender) = entries.iter_mut().find(is_lender) {
        for entry in &ours {
            unite(&mut lender["fieldsV1"], &entry["fieldsV1"]);
        }
    }
    // The server ignores an empty list. A list with one empty entry clears `managedFields`.
    if entries.is_empty() {
        entries.push(json!({}));
    }
    object
}
