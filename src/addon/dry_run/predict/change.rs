//! What becomes of one object in an update.

use serde::Serialize;

use super::fields::FieldChange;
use crate::cluster::ObjectId;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ObjectChange {
    pub action: Verb,
    #[serde(flatten)]
    pub id: ObjectId,
    /// Whether its pods would be replaced.
    pub restarts: bool,
    pub fields: Vec<FieldChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Add,
    Change,
    /// A stage deletes its chart, and then applies that again.
    Recreate,
    Prune,
    /// It is a Helm hook of the update.
    Hook,
}

impl ObjectChange {
    /// A change of which no field is told.
    pub(super) fn bare(action: Verb, id: &ObjectId) -> Self {
        Self {
            action,
            id: id.clone(),
            restarts: false,
            fields: Vec::new(),
        }
    }

    /// Every text that a chart or a cluster may have chosen.
    pub fn texts(&self) -> impl Iterator<Item = &String> {
        let fields = self.fields.iter().flat_map(|it| [&it.path, &it.value]);
        self.id
            .namespace
            .iter()
            .chain([&self.id.name])
            .chain(fields)
    }

    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let fields = (self.fields.iter_mut()).flat_map(|it| [&mut it.path, &mut it.value]);
        (self.id.namespace.iter_mut().chain([&mut self.id.name])).chain(fields)
    }
}
