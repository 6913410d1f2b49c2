//! Becoming the manager of what the Go operator or Helm has written.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use crate::cluster::object::marks::PREDECESSOR;
use crate::cluster::{
    Connection, Desired, Error, FIELD_MANAGER, LiveObjects, ObjectId, Path, has_our_label,
};

/// How often a patch is tried on an object that others keep changing.
const ATTEMPTS: usize = 8;

/// The patches that make the Go operator's objects ours. They change only metadata.
pub struct Takeover(BTreeMap<ObjectId, (Path, Json)>);

impl Takeover {
    /// Makes the Go operator's fields ours, so that leaving one out of a later apply removes it.
    pub fn from_predecessor<'a>(
        objects: impl IntoIterator<Item = &'a Desired>,
        live: &LiveObjects,
    ) -> Self {
        let patch_for = |object: &'a Desired| {
            let metadata = &live.get(&object.id).filter(|it| has_our_label(it))?["metadata"];
            let (version, managers) = (
                &metadata["resourceVersion"],
                renamed(&metadata["managedFields"])?,
            );
            let patch =
                json!({"metadata": {"resourceVersion": version, "managedFields": managers}});
            Some((object.id.clone(), (object.path(), patch)))
        };
        Self(objects.into_iter().filter_map(patch_for).collect())
    }

    /// Changes the objects that were read as if the patches had been sent.
    pub fn pretend(&self, live: &mut LiveObjects) {
        for (id, (_, patch)) in &self.0 {
            live.pretend(id, patch);
        }
    }

    /// Sends the patches, and updates the objects that were read.
    pub async fn send(&self, connection: &Connection, live: &mut LiveObjects) -> Result<(), Error> {
        let requests = (self.0.values()).map(|(path, patch)| connection.patch(path, patch));
        let requests: Vec<_> = requests.collect();
        for (id, metadata) in self.0.keys().zip(connection.together(requests).await?) {
            if let Some(live) = live.get_mut(id) {
                live["metadata"] = json!(metadata);
            }
        }
        Ok(())
    }
}

/// Reads the object and sends the patch that is made for it, if any. It starts again if the object
/// has changed in between.
pub async fn patch_latest(
    connection: &Connection,
    path: &Path,
    patch_for: impl Fn(&Json) -> Option<Json>,
) -> Result<(), Error> {
    let mut retries = 1..ATTEMPTS;
    while let Some(patch) = connection.get(path).await?.as_ref().and_then(&patch_for) {
        match connection.patch(path, &patch).await {
            Err(error) if error.is_conflict() && retries.next().is_some() => {}
            result => return result.map(drop),
        }
    }
    Ok(())
}

/// Renames the Go operator's `managedFields` entry to our field manager. None if there is no such
/// entry.
fn renamed(entries: &Json) -> Option<Vec<Json>> {
    let mut entries = entries.as_array()?.clone();
    let mut take = |manager: &str| {
        let is_it = |entry: &Json| {
            entry["manager"] == manager
                && entry["operation"] == "Apply"
                && entry["subresource"].is_null()
        };
        let index = entries.iter().position(is_it)?;
        Some(entries.remove(index))
    };
    let mut entry = take(PREDECESSOR)?;
    // There are both after a return to the Go operator.
    if let Some(ours) = take(FIELD_MANAGER) {
        unite(&mut entry["fieldsV1"], &ours["fieldsV1"]);
    }
    entry["manager"] = FIELD_MANAGER.into();
    entries.push(entry);
    Some(entries)
}

/// Adds to the `fieldsV1` of an entry.
pub fn unite(fields: &mut Json, more: &Json) {
    if let (Json::Object(fields), Json::Object(more)) = (fields, more) {
        for (name, inner) in more {
            unite(fields.entry(name).or_insert_with(|| json!({})), inner);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_apply_entry_of_kubectl_becomes_ours() {
        let entry = |manager: &str, operation: &str, fields: Json| json!({"manager": manager, "operation": operation, "fieldsV1": {"f:data": fields}});
        let edited = entry("kubectl", "Update", json!({"f:c": {}}));
        let entries = json!([
            entry("kubectl", "Apply", json!({"f:a": {}})),
            entry("clusterstack", "Apply", json!({"f:b": {}})),
            edited,
        ]);
        let ours = entry("clusterstack", "Apply", json!({"f:a": {}, "f:b": {}}));
        assert_eq!(renamed(&entries), Some(vec![edited.clone(), ours.clone()]));
        assert_eq!(renamed(&json!([edited, ours])), None);
    }
}
