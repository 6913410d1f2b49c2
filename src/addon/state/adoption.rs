//! What a revert has to know of an adopted Helm release.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::cluster::ObjectId;
use crate::key::Key;

/// A Helm release that an update has adopted. A revert gives it back to Helm, since it ran before.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TrialAdoption {
    pub namespace: String,
    pub name: String,
    /// The charts that have adopted it.
    pub charts: BTreeSet<String>,
    /// The objects that were taken over.
    pub objects: BTreeSet<ObjectId>,
    /// Whether the update was reverted, and the release has yet to go back.
    pub is_undone: bool,
}

impl TrialAdoption {
    pub fn release(&self) -> Key {
        Key::new(&self.namespace, &self.name)
    }
}
