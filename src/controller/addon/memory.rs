//! What is remembered of the work on one cluster between reconciles.

use super::contact::Contact;
use crate::addon::{Cache, History};
use crate::key::Key;
use crate::source::Sources;

#[derive(Default)]
pub struct Memory {
    pub cache: Cache,
    pub contact: Contact,
    /// The names under which the content of earlier revisions is kept in the download cache.
    protected: Vec<String>,
}

impl Memory {
    /// Keeps the content of the cluster's other revisions in the download cache while it is between
    /// two. Their ClusterStackReleases may be gone by then.
    pub fn protect(&mut self, sources: &Sources, addon: &Key, history: &History) {
        self.unprotect(sources);
        let is_moving = history.attempts.first().map(|it| &it.revision) != history.applied.as_ref();
        for revision in history.revisions().filter(|_| is_moving) {
            let holder = format!("{addon}/{}", revision.name());
            sources.protect(&holder, &revision.pins);
            self.protected.push(holder);
        }
    }

    pub fn unprotect(&mut self, sources: &Sources) {
        for holder in self.protected.drain(..) {
            sources.unprotect(&holder);
        }
    }
}
