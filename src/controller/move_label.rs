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
        warnings.extend(
            label(
                reader,
                &kind,
                Key::new(namespace, name),
                std::future::ready(true),
            )
            .await,
        );
    }
    warnings
}

/// Labels one object if it `is_used`, which is awaited only for one that needs the label. Returns a warning if that fails.
pub async fn label(
    reader: Reader<'_>,
    kind: &Kind,
    key: Key,
    is_used: impl Future<Output = bool>,
) -> Option<String> {
    let name = key.name.clone();
    let error = try_label(reader, kind, key, is_used).await.err()?;
    // The conflicting write triggers another reconcile.
    (!error.is_conflict()).then(|| format!(
        "clusterctl move would leave {} {name} behind; give it the label {MOVE_LABEL}, which the operator could not: {error}",
        kind.name
    ))
}

async fn try_label(
    reader: Reader<'_>,
    kind: &Kind,
    key: Key,
    is_used: impl Future<Output = bool>,
) -> Result<(), cluster::Error> {
    let path = kind.collection(Some(&key.namespace)).join(&key.name);
    reader.track(kind, key);
    let Some(found) = reader.management.metadata(&path).await? else {
        return Ok(());
    };
    // An object with an owner moves with its owner, whatever its labels.
    let is_owned = found.owner_references.is_some_and(|all| !all.is_empty());
    let is_labelled = found.labels.is_some_and(|all| all.contains_key(MOVE_LABEL));
    if is_owned || is_labelled || !is_used.await {
        return Ok(());
    }
    let metadata = json!({"resourceVersion": found.resource_version, "labels": {MOVE_LABEL: ""}});
    let patch = json!({"metadata": metadata});
    reader.management.patch(&path, &patch).await.map(drop)
}
