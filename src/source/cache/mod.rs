//! Downloads on disk, by digest.
//!
//! Knowing a digest gives no right to the content. Each file has *receipts*,
//! keys that say who obtained it from where, and a read must present one.
//! The cache never fails a caller: what it cannot keep or read is a miss.

mod disk;
mod ledger;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use self::disk::Disk;
use self::ledger::Ledger;
use super::blocking;
use super::digest::{Blob, Digest};

/// Proof that content was obtained in one particular way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Receipt(pub Digest);

/// A handle to the cache, if there is one.
#[derive(Clone)]
pub(super) struct Cache(Option<Arc<Store>>);

struct Store {
    disk: Disk,
    capacity: u64,
    ledger: Mutex<Ledger>,
    /// Held while content is added or removed, so that readers wait for no disk.
    writing: Mutex<()>,
}

impl Cache {
    /// The cache that keeps nothing.
    pub const NONE: Self = Self(None);

    pub fn open(folder: &Path, capacity: u64) -> Self {
        if capacity == 0 {
            return Self::NONE;
        }
        match Disk::open(folder) {
            Ok((disk, ledger)) => {
                let store = Store {
                    disk,
                    capacity,
                    ledger: Mutex::new(ledger),
                    writing: Mutex::new(()),
                };
                // The bound may have been lowered since the last run.
                store.make_room(0, None);
                Self(Some(Arc::new(store)))
            }
            Err(error) => {
                let folder = folder.display();
                tracing::warn!(%folder, %error, "running without a cache; check --cache-dir");
                Self::NONE
            }
        }
    }

    /// The content of `digest`, if it has `receipt`.
    pub async fn read(&self, digest: Digest, receipt: Receipt) -> Option<Blob> {
        let store = self.0.clone()?;
        let (_, size) = store.ledger.lock().find(Some(digest), receipt)?;
        blocking(move || store.read(digest, size)).await
    }

    /// The digest of content that has `receipt`: `digest`, or else the last one used.
    pub fn find(&self, digest: Option<Digest>, receipt: Receipt) -> Option<Digest> {
        let (digest, _) = self.0.as_ref()?.ledger.lock().find(digest, receipt)?;
        Some(digest)
    }

    /// Keeps `blob` if there is room, for whoever presents one of `receipts`.
    pub async fn write(&self, blob: &Blob, receipts: &[Receipt]) {
        let Some(store) = self.0.clone() else { return };
        let (digest, blob, receipts) = (blob.digest, blob.clone(), receipts.to_vec());
        if let Err(error) = blocking(move || store.write(&blob, receipts)).await {
            tracing::warn!(%digest, %error, "a download is not cached");
        }
    }

    /// Keeps `digests` from eviction, in this run and at the start of the next.
    pub fn protect(&self, owner: &str, digests: BTreeSet<Digest>) {
        let Some(store) = &self.0 else { return };
        let key = Digest::key(&[&owner]);
        let mut ledger = store.ledger.lock();
        if let Some(changed) = ledger.protect(key, digests)
            && let Err(error) = store.disk.write_owner(key, changed)
        {
            tracing::warn!(owner, %error, "the cache will not know after a restart what is in use");
        }
    }

    pub fn unprotect(&self, owner: &str) {
        let Some(store) = &self.0 else { return };
        let key = Digest::key(&[&owner]);
        let mut ledger = store.ledger.lock();
        if ledger.unprotect(key) {
            store.disk.remove_owner(key);
        }
    }
}

impl Store {
    fn read(&self, digest: Digest, size: u64) -> Option<Blob> {
        match self.disk.read(digest, size) {
            Ok(blob) => {
                self.ledger.lock().touch(digest);
                Some(blob)
            }
            Err(error) => {
                tracing::warn!(%digest, %error, "a cached file cannot be used");
                // Other errors, such as too many open files, say nothing about the file.
                if matches!(
                    error.kind(),
                    io::ErrorKind::InvalidData | io::ErrorKind::NotFound
                ) {
                    let _writing = self.writing.lock();
                    let receipts = self.ledger.lock().remove(digest);
                    self.disk.remove(digest, &receipts);
                }
                None
            }
        }
    }

    fn write(&self, blob: &Blob, mut receipts: Vec<Receipt>) -> io::Result<()> {
        let _writing = self.writing.lock();
        let (digest, size) = (blob.digest, blob.content.len() as u64);
        let cost = {
            let ledger = self.ledger.lock();
            receipts.retain(|&receipt| ledger.find(Some(digest), receipt).is_none());
            ledger.cost_of_adding(digest, size, receipts.len())
        };
        if !self.make_room(cost, Some(digest)) {
            return Err(io::Error::other(
                "the cache is too small for it and the releases in use",
            ));
        }
        // Verifying a file that is there costs as much as hashing, and mends a rotten one.
        if self.disk.read(digest, size).is_err() {
            self.disk.write(blob)?;
        }
        self.ledger.lock().add(digest, size, SystemTime::now());
        for receipt in receipts {
            self.disk.write_receipt(digest, receipt)?;
            self.ledger.lock().add_receipt(digest, receipt);
        }
        Ok(())
    }

    /// Evicts until `cost` more bytes fit. Evicts nothing in vain.
    fn make_room(&self, cost: u64, keep: Option<Digest>) -> bool {
        let mut ledger = self.ledger.lock();
        for owner in ledger.expire_owners() {
            self.disk.remove_owner(owner);
        }
        let Some(evicted) = ledger.evict(self.capacity, cost, keep) else {
            return false;
        };
        drop(ledger);
        for (digest, receipts) in evicted {
            self.disk.remove(digest, &receipts);
        }
        true
    }
}
