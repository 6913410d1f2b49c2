//! What a revert has to know of an adopted Helm release.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::cluster::{FieldPath, ObjectId};
use crate::key::Key;

/// A Helm release that an update has adopted. A revert gives it back to Helm, since it ran before.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TrialAdoption {
    pub namespace: String,
    pub name: String,
    /// The charts that have adopted it.
    pub charts: BTreeSet<String>,
    /// The digest of its record's manifest. Others can write the record, so a revert applies no other.
    pub manifest: String,
    /// The objects that were taken over.
    pub objects: Vec<AdoptedObject>,
    /// Whether the update was reverted, and the release has yet to go back.
    pub is_undone: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AdoptedObject {
    pub id: ObjectId,
    /// Whether Helm marks it as the release's, which it does not do to hooks and to `crds/`.
    pub is_marked: bool,
    /// The fields in which it differed from Helm's record, such as a rotated password. None for one that was absent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<(FieldPath, Option<Json>)>,
}

impl TrialAdoption {
    pub fn object(&self, id: &ObjectId) -> Option<&AdoptedObject> {
        self.objects.iter().find(|it| it.id == *id)
    }

    pub fn release(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}
