//! Becoming the manager of what the Go operator has applied.

use serde_json::{Value as Json, json};

use super::{Connection, Desired, Error, FIELD_MANAGER, OWNED_LABEL, together};

const PREDECESSOR: &str = "kubectl";

/// Makes the Go operator's fields ours, so that leaving one out of a later apply removes it.
/// Nothing else changes. Returns each object as it was, if it exists.
pub async fn take_over(
    connection: &Connection,
    objects: &[&Desired],
) -> Result<Vec<Option<Json>>, Error> {
    let requests = objects.iter().map(|object| async move {
        let live: Option<Json> = connection.get(&object.path()).await?;
        if let Some(metadata) = live.as_ref().map(|live| &live["metadata"])
            && metadata["labels"][OWNED_LABEL.0] == OWNED_LABEL.1
            && let Some(managers) = renamed(&metadata["managedFields"])
        {
            let version = &metadata["resourceVersion"];
            let patch =
                json!({"metadata": {"resourceVersion": version, "managedFields": managers}});
            connection.patch(&object.path(), &patch).await?;
        }
        Ok(live)
    });
    together(requests.collect()).await
}

/// The entries with the predecessor's under our name, unless it has none.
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

fn unite(fields: &mut Json, more: &Json) {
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
