//! The connections and caches that all registries share.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderValue;
use tokio::time::Instant;

use crate::source::http::Http;
use crate::source::idle_cache::IdleCache;
use crate::source::release_lists::ReleaseLists;

/// The longest that a registry's token is used.
pub(super) const LONGEST: Duration = Duration::from_hours(1);

pub(in crate::source) struct Client {
    pub(super) http: Http,
    /// The `Authorization` that last worked for each repository and login, and when it expires.
    pub(super) logins: IdleCache<(Instant, HeaderValue)>,
    pub(super) release_lists: ReleaseLists,
}

impl Client {
    pub fn new(http: Http) -> Arc<Self> {
        Arc::new(Self {
            http,
            logins: IdleCache::new(4 << 20, LONGEST),
            release_lists: ReleaseLists::default(),
        })
    }
}
