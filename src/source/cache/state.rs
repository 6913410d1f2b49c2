//! What the cache holds, who uses it, and what goes first.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use super::grant::Grant;
use crate::source::digest::Digest;

/// What any file is taken to cost beyond its content, so that empty ones are bounded too.
pub(super) const FILE_COST: u64 = 256;
/// How long the owners of the last run have to protect their content again.
pub(super) const GRACE: Duration = Duration::from_hours(1);

#[derive(Default)]
pub(super) struct CacheState {
    entries: HashMap<Digest, Entry>,
    owners: HashMap<Digest, Owner>,
    /// When an owner first protected content. None does in a standby replica.
    active_since: Option<Instant>,
}

struct Entry {
    size: u64,
    used: SystemTime,
    grants: BTreeSet<Grant>,
}

impl Entry {
    fn cost(&self) -> u64 {
        self.size + FILE_COST * (1 + self.grants.len() as u64)
    }
}

struct Owner {
    digests: BTreeSet<Digest>,
    /// Whether the owner is known only from the last run. It may have been deleted since.
    inherited: bool,
}

impl CacheState {
    /// The digest and size of content with `grant`: that of `digest`, or the last one used.
    pub fn find(&self, digest: Option<Digest>, grant: Grant) -> Option<(Digest, u64)> {
        let allowed = |(_, entry): &(&Digest, &Entry)| entry.grants.contains(&grant);
        let (&digest, entry) = match digest {
            Some(digest) => self.entries.get_key_value(&digest).filter(allowed),
            None => (self.entries.iter().filter(allowed)).max_by_key(|(_, entry)| entry.used),
        }?;
        Some((digest, entry.size))
    }

    pub fn add(&mut self, digest: Digest, size: u64, used: SystemTime) {
        let grants = self.remove(digest);
        let entry = Entry { size, used, grants };
        self.entries.insert(digest, entry);
    }

    /// Returns whether there is such content.
    pub fn add_grant(&mut self, digest: Digest, grant: Grant) -> bool {
        let entry = self.entries.get_mut(&digest);
        entry.map(|entry| entry.grants.insert(grant)).is_some()
    }

    pub fn touch(&mut self, digest: Digest) {
        if let Some(entry) = self.entries.get_mut(&digest) {
            entry.used = SystemTime::now();
        }
    }

    /// Returns the grants that the content had.
    pub fn remove(&mut self, digest: Digest) -> BTreeSet<Grant> {
        let entry = self.entries.remove(&digest);
        entry.map(|entry| entry.grants).unwrap_or_default()
    }

    pub fn cost_of_adding(&self, digest: Digest, size: u64, grants: usize) -> u64 {
        let content = match self.entries.get(&digest) {
            Some(_) => 0,
            None => size + FILE_COST,
        };
        content + FILE_COST * grants as u64
    }

    /// Removes the longest unused content until `cost` fits, or nothing if it never would.
    pub fn evict(
        &mut self,
        capacity: u64,
        cost: u64,
        keep: Option<Digest>,
    ) -> Option<Vec<(Digest, BTreeSet<Grant>)>> {
        let total: u64 = self.entries.values().map(Entry::cost).sum();
        let mut excess = (total + cost).saturating_sub(capacity);
        if excess == 0 {
            return Some(Vec::new());
        }
        let protected: HashSet<_> = (self.owners.values())
            .flat_map(|owner| &owner.digests)
            .chain(&keep)
            .collect();
        let mut candidates: Vec<_> = (self.entries.iter())
            .filter(|(digest, _)| !protected.contains(digest))
            .map(|(&digest, entry)| (entry.used, digest, entry.cost()))
            .collect();
        candidates.sort_unstable();
        let last = candidates.iter().position(|&(.., cost)| {
            excess = excess.saturating_sub(cost);
            excess == 0
        })?;
        let evicted = candidates[..=last].iter();
        let evicted = evicted.map(|&(_, digest, _)| (digest, self.remove(digest)));
        Some(evicted.collect())
    }

    pub fn inherit(&mut self, owner: Digest, digests: BTreeSet<Digest>) {
        let inherited = true;
        self.owners.insert(owner, Owner { digests, inherited });
    }

    /// Returns the digests if they differ from those that `owner` had.
    pub fn protect(
        &mut self,
        owner: Digest,
        digests: BTreeSet<Digest>,
    ) -> Option<&BTreeSet<Digest>> {
        self.active_since.get_or_insert_with(Instant::now);
        let inherited = false;
        let before = self.owners.insert(owner, Owner { digests, inherited });
        let now = &self.owners[&owner].digests;
        before.is_none_or(|b| b.digests != *now).then_some(now)
    }

    /// Returns whether `owner` protected anything.
    pub fn unprotect(&mut self, owner: Digest) -> bool {
        self.owners.remove(&owner).is_some()
    }

    /// Forgets and returns the owners of the last run that have not come back in time.
    pub fn expire_owners(&mut self) -> Vec<Digest> {
        let overdue = self.active_since.is_some_and(|t| t.elapsed() > GRACE);
        let expired = (self.owners).extract_if(|_, owner| overdue && owner.inherited);
        expired.map(|(key, _)| key).collect()
    }
}
