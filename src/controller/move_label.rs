//! Labelling the objects that our resources name, so that `clusterctl move` takes them along.
//!
//! An owner reference would do that too, but would have them deleted with their owner.

use serde_json::json;

use crate::capi::MOVE_LABEL;
use crate::cluster::{self, Kind};
use crate::key::Key;
use crate::management::Reader;

/// Labels the objects that exist, and returns a warning for each that cannot be labelled.
pub async fn label_all(
    reader: Reader<'_>,
    namespace: &str,
    objects: Vec<(Kind, &str)>,
) -> Vec<String> {
    let mut warnings = Vec::new();
    for (kind, name) in objects {
        match label(reader, &kind, Key::new(namespace, name)).await {
            // The conflicting write triggers another reconcile.
            Err(error) if error.is_conflict() => {}
            Err(error) => warnings.push(format!(
                "clusterctl move would leave {} {name} behind; give it the label {MOVE_LABEL}, which the operator could not: {error}",
                kind.name
            )),
            Ok(()) => {}
        }
    }
    warnings
}

async fn label(reader: Reader<'_>, kind: &Kind, key: Key) -> Result<(), cluster::Error> {
    let path = kind.collection(Some(&key.namespace)).join(&key.name);
    reader.track(kind, key);
    let Some(found) = reader.management.metadata(&path).await? else {
        return Ok(());
    };
    // An object with an owner moves with its owner, whatever its labels.
    let is_owned = found.owner_references.is_some_and(|all| !all.is_empty());
    if is_owned || found.labels.is_some_and(|all| all.contains_key(MOVE_LABEL)) {
        return Ok(());
    }
    let metadata = json!({"resourceVersion": found.resource_version, "labels": {MOVE_LABEL: ""}});
    let patch = json!({"metadata": metadata});
    reader.management.patch(&path, &patch).await.map(drop)
}
