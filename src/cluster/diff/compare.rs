//! Comparing rendered objects with live ones, by their content.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value as Json;

use super::fields::{FieldPath, Ownership, content, differences};
use super::target::Target;
use crate::cluster::apply::write::{Written, write};
use crate::cluster::client::connection::Mode;
use crate::cluster::{
    Connection, Desired, Entry, Error, Foreign, Inventory, ObjectId, Refusal, is_about_content,
};
use crate::digest::digest;

/// Far more than a chart renders. It bounds what a false server can make the operator keep.
const MAX_LIVE_BYTES: usize = 128 << 20;

/// How a live object compares with its render.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Comparison {
    /// It does not exist.
    Missing,
    /// It is being deleted, and these finalizers hold it.
    Terminating(Vec<String>),
    /// A write would change nothing.
    Equal {
        /// Its entry in the inventory, as a write would leave that.
        entry: Box<Entry>,
        /// The digest of its content.
        content: String,
    },
    /// A write would change these fields.
    Differs(Vec<FieldPath>),
    /// The server did not say, for this reason.
    Unreadable(Refusal),
    /// It is not ours to write.
    Foreign(Foreign),
}

/// The full live objects that have been read, by ID.
#[derive(Default)]
pub struct LiveObjects {
    read: BTreeMap<ObjectId, Result<Option<Json>, Refusal>>,
    /// How the server has the objects for which a patch is only [pretended](Self::pretend).
    stored: BTreeMap<ObjectId, Json>,
}

impl LiveObjects {
    /// Reads the objects that are not read yet. A failure for one object does not stop the others.
    pub async fn read<'a>(
        &mut self,
        connection: &Connection,
        objects: impl IntoIterator<Item = &'a Desired>,
    ) -> Result<(), Error> {
        let mut paths: BTreeMap<_, _> =
            (objects.into_iter().map(|it| (&it.id, it.path()))).collect();
        paths.retain(|id, _| !self.read.contains_key(id));
        let total = &AtomicUsize::new(0);
        let requests = paths.into_iter().map(|(id, path)| async move {
            let live = match connection.get_sized(&path).await {
                Err(error) if error.affects_every_request() => return Err(error),
                Ok(Some((_, size))) if total.fetch_add(size, Relaxed) > MAX_LIVE_BYTES => {
                    Err(Error::Unreadable(path.to_string()))
                }
                answer => answer.map(|found| found.map(|(live, _)| live)),
            };
            Ok((id.clone(), live.map_err(|error| Refusal::new(id, &error))))
        });
        let requests: Vec<_> = requests.collect();
        self.read.extend(connection.together(requests).await?);
        Ok(())
    }

    /// The object, if it was read and exists.
    pub fn get(&self, id: &ObjectId) -> Option<&Json> {
        self.read.get(id)?.as_ref().ok()?.as_ref()
    }

    pub fn get_mut(&mut self, id: &ObjectId) -> Option<&mut Json> {
        self.read.get_mut(id)?.as_mut().ok()?.as_mut()
    }

    /// Changes an object as this merge patch would. Dry runs then show what a write would do after the patch.
    pub fn pretend(&mut self, id: &ObjectId, patch: &Json) {
        if let Some(Ok(Some(live))) = self.read.get_mut(id) {
            (self.stored.entry(id.clone())).or_insert_with(|| live.clone());
            json_patch::merge(live, patch);
        }
    }

    pub fn is_pretended(&self, id: &ObjectId) -> bool {
        self.stored.contains_key(id)
    }

    /// Adds the objects that `other` has read, but for those of which this pretends something.
    pub fn extend(&mut self, mut other: Self) {
        other.read.retain(|id, _| !self.stored.contains_key(id));
        other.stored.retain(|id, _| !self.stored.contains_key(id));
        self.read.extend(other.read);
        self.stored.extend(other.stored);
    }

    /// A target for a dry run, with a copy of its live object.
    pub fn target(&self, object: Desired, inventory: &Inventory) -> Target {
        let mut target = Target::new(object, inventory);
        target.live = self.get(&target.object.id).cloned();
        target.stored = self.stored.get(&target.object.id).cloned();
        target
    }

    /// Why the object could not be read, if that was tried and failed.
    pub fn refusal(&self, id: &ObjectId) -> Option<&Refusal> {
        self.read.get(id)?.as_ref().err()
    }

    /// Hands each target its live object, and compares those that were read.
    pub async fn compare(
        &mut self,
        connection: &Connection,
        targets: &mut [Target],
    ) -> Result<BTreeMap<ObjectId, Comparison>, Error> {
        for target in targets.iter_mut() {
            target.stored = self.stored.remove(&target.object.id);
        }
        let read =
            (targets.iter_mut()).filter_map(|it| Some((self.read.remove(&it.object.id)?, it)));
        let requests = read.map(|(live, target)| async move {
            let comparison = match live {
                Err(refusal) => Comparison::Unreadable(refusal),
                Ok(live) => {
                    target.live = live;
                    judge(connection, target).await?
                }
            };
            Ok((target.object.id.clone(), comparison))
        });
        let requests: Vec<_> = requests.collect();
        Ok(connection.together(requests).await?.into_iter().collect())
    }
}

/// Compares the target, and finds out whose it is.
async fn judge(connection: &Connection, target: &mut Target) -> Result<Comparison, Error> {
    let owner = match target.claim() {
        Ok(()) => return compare(connection, target).await,
        Err(owner @ Foreign::HelmRelease(_)) if !target.entry.is_applied() => {
            return Ok(Comparison::Foreign(owner));
        }
        Err(owner) => owner,
    };
    Ok(match (compare(connection, target).await?, owner) {
        // An object that Helm has taken over from us is a problem only if we need to write it.
        (
            same @ (Comparison::Equal { .. } | Comparison::Terminating(_)),
            Foreign::HelmRelease(_),
        )
        | (same @ Comparison::Terminating(_), _) => same,
        (Comparison::Differs(fields), Foreign::Crd { .. }) => Comparison::Foreign(Foreign::Crd {
            differs: fields.iter().any(|it| it.is_under(&["spec"])),
        }),
        (_, owner) => Comparison::Foreign(owner),
    })
}

async fn compare(connection: &Connection, target: &Target) -> Result<Comparison, Error> {
    let Some(live) = &target.live else {
        return Ok(Comparison::Missing);
    };
    let metadata = &live["metadata"];
    if !metadata["deletionTimestamp"].is_null() {
        let finalizers = serde_json::from_value(metadata["finalizers"].clone());
        return Ok(Comparison::Terminating(finalizers.unwrap_or_default()));
    }
    let before = content(live.clone());
    let equal = |entry| Comparison::Equal {
        entry: Box::new(entry),
        content: digest(&before),
    };
    let mut request = target.request(Some(live));
    let merged = request.merged.take().map(|merged| content(merged.object));
    let expected = differences(&before, &merged.unwrap_or_default());
    if expected.is_empty() && Ownership::of(live).is_tracked() {
        let mut entry = target.entry_after(request, live);
        if target.entry.is_current(&target.object) {
            entry.warnings.clone_from(&target.entry.warnings);
        }
        return Ok(equal(entry));
    }
    let entry = &target.entry;
    if entry.is_applied() && !entry.is_current(&target.object) && !entry.is_format_1() {
        return Ok(Comparison::Differs(expected));
    }
    // Only the server knows its defaults and spellings, such as `500m` for `0.5`.
    Ok(match try_write(connection, target).await {
        Ok(written) => {
            let version = &written.object["metadata"]["resourceVersion"];
            let has_moved_on = *version != metadata["resourceVersion"];
            let mut fields = differences(&before, &content(written.object));
            // What others have written since the read is no part of the difference.
            fields.retain(|field| !has_moved_on || expected.iter().any(|it| it.overlaps(field)));
            if fields.is_empty() {
                equal(written.entry)
            } else {
                Comparison::Differs(fields)
            }
        }
        Err(error) if error.affects_every_request() => return Err(error),
        Err(error) if is_about_content(&error) => Comparison::Differs(expected),
        Err(error) => Comparison::Unreadable(Refusal::new(&target.object.id, &error)),
    })
}

/// What the server would make of the target, with its defaults and admission. Nothing is stored.
pub async fn try_write(connection: &Connection, target: &Target) -> Result<Written, Error> {
    write(connection, target, Mode::DryRun).await
}
