//! Downloads on disk, by digest.
//!
//! Knowing a digest gives no right to the content. Each file has *grants*,
//! keys that say who obtained it from where, and a read must present one.
//! The cache never fails a caller: what it cannot keep or read is a miss.

mod disk;
mod grant;
mod state;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use self::disk::Disk;
pub(super) use self::grant::Grant;
use self::state::CacheState;
use super::blocking::blocking;
use super::digest::{Blob, Digest};

/// A handle to the cache, if there is one.
#[derive(Clone)]
pub(super) struct Cache(Option<Arc<DiskCache>>);

struct DiskCache {
    disk: Disk,
    capacity: u64,
    state: Mutex<CacheState>,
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
            Ok((disk, state)) => {
                let store = DiskCache {
                    disk,
                    capacity,
                    state: Mutex::new(state),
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

    /// The content of `digest`, if it has `grant`.
    pub async fn read(&self, digest: Digest, grant: Grant) -> Option<Blob> {
        let store = self.0.clone()?;
        let (_, size) = store.state.lock().find(Some(digest), grant)?;
        blocking(move || store.read(digest, size)).await
    }

    /// The digest of content that has `grant`: `digest`, or else the last one used.
    pub fn find(&self, digest: Option<Digest>, grant: Grant) -> Option<Digest> {
        let (digest, _) = self.0.as_ref()?.state.lock().find(digest, grant)?;
        Some(digest)
    }

    /// Keeps `blob` if there is room, for whoever presents one of `grants`.
    pub async fn write(&self, blob: &Blob, grants: &[Grant]) {
        let Some(store) = self.0.clone() else { return };
        let (digest, blob, grants) = (blob.digest, blob.clone(), grants.to_vec());
        if let Err(error) = blocking(move || store.write(&blob, grants)).await {
            tracing::warn!(%digest, %error, "a download is not cached");
        }
    }

    /// Keeps `digests` from eviction, in this run and at the start of the next.
    pub fn protect(&self, owner: &str, digests: BTreeSet<Digest>) {
        let Some(store) = &self.0 else { return };
        // This key is a file name in the cache. Changing it needs a migration.
        let key = Digest::key(&[&owner]);
        let mut state = store.state.lock();
        if let Some(changed) = state.protect(key, digests)
            && let Err(error) = store.disk.write_owner(key, changed)
        {
            tracing::warn!(owner, %error, "the cache will not know after a restart what is in use");
        }
    }

    pub fn unprotect(&self, owner: &str) {
        let Some(store) = &self.0 else { return };
        let key = Digest::key(&[&owner]);
        let mut state = store.state.lock();
        if state.unprotect(key) {
            store.disk.remove_owner(key);
        }
    }
}

impl DiskCache {
    fn read(&self, digest: Digest, size: u64) -> Option<Blob> {
        match self.disk.read(digest, size) {
            Ok(blob) => {
                self.state.lock().touch(digest);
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
                    let grants = self.state.lock().remove(digest);
                    self.disk.remove(digest, &grants);
                }
                None
            }
        }
    }

    fn write(&self, blob: &Blob, mut grants: Vec<Grant>) -> io::Result<()> {
        let _writing = self.writing.lock();
        let (digest, size) = (blob.digest, blob.content.len() as u64);
        let cost = {
            let state = self.state.lock();
            grants.retain(|&grant| state.find(Some(digest), grant).is_none());
            state.cost_of_adding(digest, size, grants.len())
        };
        if !self.make_room(cost, Some(digest)) {
            return Err(io::Error::other(
                "the cache is too small for it and the releases in use",
            ));
        }
        // Verifying an existing file costs no more than hashing it, and lets a corrupt file be
        // replaced.
        if self.disk.read(digest, size).is_err() {
            self.disk.write(blob)?;
        }
        self.state.lock().add(digest, size, SystemTime::now());
        for grant in grants {
            self.disk.write_grant(digest, grant)?;
            self.state.lock().add_grant(digest, grant);
        }
        Ok(())
    }

    /// Evicts content until `cost` more bytes fit. Evicts nothing if they can never fit.
    fn make_room(&self, cost: u64, keep: Option<Digest>) -> bool {
        let mut state = self.state.lock();
        for owner in state.expire_owners() {
            self.disk.remove_owner(owner);
        }
        let Some(evicted) = state.evict(self.capacity, cost, keep) else {
            return false;
        };
        drop(state);
        for (digest, grants) in evicted {
            self.disk.remove(digest, &grants);
        }
        true
    }
}
