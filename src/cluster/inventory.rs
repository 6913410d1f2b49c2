//! The record of what was applied.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Action, Change, Desired, FIELD_MANAGER, ObjectId};

/// The objects that may have been put into one cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Entry>", into = "Vec<Entry>")]
pub struct Inventory(BTreeMap<ObjectId, Entry>);

/// One object of an inventory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// Its identity.
    #[serde(flatten)]
    pub id: ObjectId,
    /// The API version that it was sent in.
    pub version: String,
    /// Absent until an apply is known to have succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) receipt: Option<Receipt>,
    /// A Helm hook is sent once, and may then change or go.
    #[serde(default, rename = "hook", skip_serializing_if = "std::ops::Not::not")]
    pub is_hook: bool,
}

impl Entry {
    /// An object that is not known to be applied.
    pub fn of(object: &Desired) -> Self {
        Self::new(object.id.clone(), &object.kind.version)
    }

    /// A Helm hook.
    pub fn of_hook(hook: &Desired) -> Self {
        Self {
            is_hook: true,
            ..Self::of(hook)
        }
    }

    /// An object that is not known to be applied, by identity and API version.
    pub fn new(id: ObjectId, version: &str) -> Self {
        Self {
            id,
            version: version.into(),
            receipt: None,
            is_hook: false,
        }
    }

    /// Whether an apply is known to have succeeded.
    pub fn is_applied(&self) -> bool {
        self.receipt.is_some()
    }
}

/// Enough to tell, from an object's metadata alone, that applying it again would change nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// The digest of what was sent.
    sent: String,
    /// The digest of the object's UID and of the set of fields that we own in it. Whoever changes
    /// or removes one of those fields takes it out of the set, and no other change touches the set.
    owned: String,
}

impl Receipt {
    pub(super) fn new(object: &Desired, live: &ObjectMeta) -> Self {
        Self {
            sent: object.digest.clone(),
            owned: owned_fields(live),
        }
    }

    pub(super) fn holds_for(&self, live: &ObjectMeta) -> bool {
        self.owned == owned_fields(live)
    }
}

fn owned_fields(live: &ObjectMeta) -> String {
    let ours = live.managed_fields.iter().flatten().find(|entry| {
        entry.manager.as_deref() == Some(FIELD_MANAGER)
            && entry.operation.as_deref() == Some("Apply")
    });
    digest(&(&live.uid, ours.map(|entry| &entry.fields_v1)))
}

/// A short digest of a value's JSON form, to notice change by.
pub fn digest(value: &impl Serialize) -> String {
    let json = serde_json::to_vec(value).unwrap_or_default();
    hex::encode(&Sha256::digest(json)[..12])
}

impl Inventory {
    /// The entries, in order of identity.
    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.values()
    }

    /// Whether the object is listed.
    pub fn contains(&self, id: &ObjectId) -> bool {
        self.0.contains_key(id)
    }

    /// The object's entry, if it is listed.
    pub fn get(&self, id: &ObjectId) -> Option<&Entry> {
        self.0.get(id)
    }

    /// Whether the object was last applied just as it is now wanted.
    pub fn is_current(&self, object: &Desired) -> bool {
        let receipt = self
            .get(&object.id)
            .and_then(|entry| entry.receipt.as_ref());
        receipt.is_some_and(|receipt| receipt.sent == object.digest)
    }

    /// Lists objects ahead of applying them, so that a crash cannot leave one unlisted.
    ///
    /// Their receipts go: after a crash, it is not known which version of each the cluster has.
    pub fn announce(&mut self, entries: impl IntoIterator<Item = Entry>) {
        self.0
            .extend(entries.into_iter().map(|entry| (entry.id.clone(), entry)));
    }

    /// The entries of objects that are not among `objects`.
    pub fn without(&self, objects: &[Desired]) -> Vec<Entry> {
        let mut rest = self.0.clone();
        for object in objects {
            rest.remove(&object.id);
        }
        rest.into_values().collect()
    }

    /// Drops an object from the list and leaves it in the cluster.
    pub fn forget(&mut self, id: &ObjectId) {
        self.0.remove(id);
    }

    /// Takes in what applying or pruning did.
    pub fn record(&mut self, changes: &[Change]) {
        for Change {
            id,
            version,
            outcome,
            receipt,
        } in changes
        {
            match outcome {
                Ok(Action::Deleted | Action::Spared) => self.forget(id),
                Ok(_) => {
                    let entry = Entry {
                        receipt: receipt.clone(),
                        ..Entry::new(id.clone(), version)
                    };
                    self.0.insert(id.clone(), entry);
                }
                Err(_) => {}
            }
        }
    }
}

impl From<Vec<Entry>> for Inventory {
    fn from(entries: Vec<Entry>) -> Self {
        Self(
            entries
                .into_iter()
                .map(|entry| (entry.id.clone(), entry))
                .collect(),
        )
    }
}

impl From<Inventory> for Vec<Entry> {
    fn from(inventory: Inventory) -> Self {
        inventory.0.into_values().collect()
    }
}
