//! The result of writing or deleting one object.

use super::refusal::Refusal;
use crate::cluster::{Entry, Error, FieldPath, Inventory, ObjectId, Observation};

/// What was done with one object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It was created or updated.
    Applied(Box<Applied>),
    /// It is gone.
    Deleted,
    /// It is deleted, and stays until these finalizers are removed.
    Terminating(Vec<String>),
    /// It was to be deleted, but is protected or no longer ours.
    Spared,
    /// It was borrowed, and has its earlier fields again but for these, which the server refused.
    GivenBack(Vec<FieldPath>),
}

/// A write that succeeded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Applied {
    /// The object's entry in the inventory.
    pub entry: Entry,
    /// The object after the write.
    pub observation: Observation,
    /// Its [`substance`](crate::cluster::substance) then, if it can affect pods.
    pub substance: Option<String>,
    /// Its resource version then.
    pub resource_version: Option<String>,
    /// Whether it was deleted and created, since an immutable field had to change.
    pub is_recreated: bool,
    /// The fields of others that were removed because they blocked the write.
    pub removed: Vec<FieldPath>,
}

/// The fate of one object. Status, events and the inventory are all derived from these.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The object.
    pub id: ObjectId,
    /// The API version that was used.
    pub version: String,
    /// What was done, or why the server refused.
    pub result: Result<Effect, Refusal>,
}

impl Outcome {
    /// Builds the outcome for one object. An error that would affect every request is returned
    /// instead.
    pub fn new(id: &ObjectId, version: &str, result: Result<Effect, Error>) -> Result<Self, Error> {
        Ok(Self {
            id: id.clone(),
            version: version.into(),
            result: match result {
                Err(error) if error.affects_every_request() => return Err(error),
                result => result.map_err(|error| Refusal::new(id, &error)),
            },
        })
    }

    /// The write, if it succeeded.
    pub fn applied(&self) -> Option<&Applied> {
        match &self.result {
            Ok(Effect::Applied(applied)) => Some(applied),
            _ => None,
        }
    }

    /// Whether the object is gone or is no longer ours, so that nothing is left to do for it.
    pub fn is_removed(&self) -> bool {
        matches!(
            self.result,
            Ok(Effect::Deleted | Effect::Spared | Effect::GivenBack(_))
        )
    }

    /// Whether it must be read and judged again before it is written.
    pub fn is_outdated(&self) -> bool {
        self.result
            .as_ref()
            .is_err_and(|refusal| refusal.is_outdated)
    }

    /// Brings the object's entry up to date.
    pub fn record_in(&self, inventory: &mut Inventory) {
        if let Some(applied) = self.applied() {
            inventory.insert(applied.entry.clone());
        } else if self.is_removed() {
            inventory.forget(&self.id);
        }
    }
}
