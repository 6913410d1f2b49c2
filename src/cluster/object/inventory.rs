//! The record of what was applied.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::provenance::{Provenance, is_default};
use super::{Desired, ObjectId};
use crate::cluster::diff::field_fight::FieldFight;
use crate::cluster::{FieldPath, FieldSet};
use crate::digest::digest;

/// The objects that may have been put into one cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Entry>", into = "Vec<Entry>")]
pub struct Inventory(BTreeMap<ObjectId, Entry>);

/// One object of an inventory.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// Its identity.
    #[serde(flatten)]
    pub id: ObjectId,
    /// The API version that it was sent in.
    pub version: String,
    /// The receipt of the last apply. None until an apply is known to have succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
    /// Whether the object is a Helm hook, which is sent once and may then change or disappear.
    #[serde(default, rename = "hook", skip_serializing_if = "std::ops::Not::not")]
    pub is_hook: bool,
    /// The fields of the last write, as the JSON of a [`FieldSet`]. Most reconciles never parse it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fields: Option<String>,
    /// The placeholders that had a value after the last write.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub filled: Vec<FieldPath>,
    /// The field whose final newline stays cut off until the object next changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unterminated: Option<FieldPath>,
    /// The fields that were repaired lately, or are left to another manager.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub contests: Vec<FieldFight>,
    /// What the server said of the last write, such as that it dropped a field.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// Who owns the object, and what a prune or a revert must restore.
    #[serde(default, skip_serializing_if = "is_default")]
    pub provenance: Provenance,
}

/// What a successful write sent, and what came of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// The digest of the rendered object. A different digest means an update, not drift. It is
    /// stored, so changing it needs a migration.
    pub sent: String,
    /// The digest of the object as the server returned it. While the live content has this digest,
    /// it need not be compared with the render. It is stored, so changing it needs a migration.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<String>,
    /// A digest of `managedFields`. Only entries of state format 1 have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owned: Option<String>,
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
            ..Self::default()
        }
    }

    /// A Job that is taken to have run and gone.
    pub fn of_finished(job: &Desired) -> Self {
        let receipt = Receipt {
            sent: job.digest.clone(),
            ..Receipt::default()
        };
        Self {
            receipt: Some(receipt),
            ..Self::of(job)
        }
    }

    /// Whether an apply is known to have succeeded.
    pub fn is_applied(&self) -> bool {
        self.receipt.is_some()
    }

    /// Whether any apply has succeeded, even if the last one did not.
    pub fn was_written(&self) -> bool {
        self.is_applied() || self.fields.is_some()
    }

    /// Whether the object was last applied just as it is now wanted.
    pub fn is_current(&self, object: &Desired) -> bool {
        (self.receipt.as_ref()).is_some_and(|receipt| receipt.sent == object.digest)
    }

    /// Whether content with this digest is just what the last write left.
    pub fn is_unchanged(&self, content: &str) -> bool {
        let written = self.receipt.as_ref().and_then(|it| it.content.as_deref());
        written == Some(content)
    }

    /// Whether it was last written by a version that stored format 1.
    pub fn is_format_1(&self) -> bool {
        (self.receipt.as_ref()).is_some_and(|receipt| receipt.owned.is_some())
    }

    /// Whether a version with state format 1 sent this same object, except for a final newline that
    /// it cut off.
    pub fn was_sent_unterminated(&self, object: &Desired) -> bool {
        let matches = |path: &FieldPath| {
            let text = path.get(&object.body)?.as_str()?.strip_suffix('\n')?;
            let mut body = object.body.clone();
            path.set(&mut body, Some(&text.into()));
            Some(digest(&body) == self.receipt.as_ref()?.sent)
        };
        let texts = || FieldPath::find_all(&object.body, &serde_json::Value::is_string);
        self.is_format_1() && texts().iter().any(|path| matches(path) == Some(true))
    }

    /// The fields of the last write, if they are known.
    pub fn fields(&self) -> Option<FieldSet> {
        serde_json::from_str(self.fields.as_ref()?).ok()
    }

    /// The fields that are left to other managers.
    pub fn conceded(&self) -> impl Iterator<Item = &FieldFight> {
        self.contests.iter().filter(|it| it.is_conceded())
    }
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
        (self.get(&object.id)).is_some_and(|entry| entry.is_current(object))
    }

    /// Adds objects to the inventory before they are applied, so that a crash cannot leave one
    /// unlisted.
    ///
    /// Their receipts are dropped: after a crash, it is unknown which version of each the cluster
    /// has.
    pub fn announce(&mut self, entries: impl IntoIterator<Item = Entry>) {
        for entry in entries {
            let known = self.0.remove(&entry.id).unwrap_or_default();
            self.insert(Entry {
                fields: known.fields,
                filled: known.filled,
                contests: known.contests,
                provenance: known.provenance,
                ..entry
            });
        }
    }

    /// The provenance of each object, to change it.
    pub fn provenances_mut(&mut self) -> impl Iterator<Item = (&ObjectId, &mut Provenance)> {
        self.0
            .iter_mut()
            .map(|(id, entry)| (id, &mut entry.provenance))
    }

    /// Takes the provenance of an entry whose object is listed.
    pub fn note_provenance(&mut self, entry: &Entry) {
        if let Some(known) = self.0.get_mut(&entry.id) {
            known.provenance.clone_from(&entry.provenance);
        }
    }

    /// Calls [`Self::announce`] for the objects whose render has changed. Objects that are only
    /// repaired keep their receipts.
    pub fn announce_changed<'a>(&mut self, objects: impl Iterator<Item = &'a Desired>) {
        let changed: Vec<_> = objects
            .filter(|it| !self.is_current(it))
            .map(Entry::of)
            .collect();
        self.announce(changed);
    }

    /// Lists an object, in place of what was known of it.
    pub fn insert(&mut self, entry: Entry) {
        self.0.insert(entry.id.clone(), entry);
    }

    /// Stores the entry of an object that needed no write, if it has changed in a way that matters.
    /// Returns the stored entry.
    pub fn confirm(&mut self, entry: &Entry) -> &Entry {
        let sent = |entry: &Entry| entry.receipt.as_ref().map(|it| it.sent.clone());
        let is_known = self.get(&entry.id).is_some_and(|known| {
            sent(known) == sent(entry)
                && !known.is_format_1()
                && known.conceded().eq(entry.conceded())
                && known.provenance == entry.provenance
        });
        if !is_known {
            self.insert(entry.clone());
        }
        &self.0[&entry.id]
    }

    /// Drops an object from the list and leaves it in the cluster.
    pub fn forget(&mut self, id: &ObjectId) {
        self.0.remove(id);
    }

    /// Drops the recorded fields, which makes the inventory several times smaller. An upgrade then
    /// removes only the fields that we still own.
    pub fn forget_fields(&mut self) {
        for entry in self.0.values_mut() {
            entry.fields = None;
        }
    }
}

impl From<Vec<Entry>> for Inventory {
    fn from(entries: Vec<Entry>) -> Self {
        Self((entries.into_iter().map(|entry| (entry.id.clone(), entry))).collect())
    }
}

impl From<Inventory> for Vec<Entry> {
    fn from(inventory: Inventory) -> Self {
        inventory.0.into_values().collect()
    }
}
