//! What the watches of all clusters share: sockets, and counts for the metrics.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// File descriptors reserved for everything but watches. At most half of the limit is reserved.
const RESERVED: u64 = 2048;
/// Linux's usual ceiling, for a process without a limit.
const MOST: u64 = 1 << 20;

/// Why a watch had to begin again with a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Restart {
    /// Its connection broke, or went silent.
    Cut,
    /// The server's history no longer has its resource version.
    Expired,
    /// Its objects change too often to follow.
    Flooded,
    /// A periodic check found a change that the watch had missed.
    Missed,
}

/// The sockets that watches may keep open.
pub struct WatchBudget {
    sockets: Arc<Semaphore>,
    all: usize,
    restarts: [AtomicU64; 4],
    warned: Once,
}

impl WatchBudget {
    /// Raises the soft limit of open files to the hard one, and takes most of that.
    pub fn of_this_process() -> Arc<Self> {
        let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
        if let Err(error) = setrlimit(
            Resource::Nofile,
            Rlimit {
                current: maximum,
                maximum,
            },
        ) {
            tracing::warn!(%error, "the soft limit of open files stays as it is");
        }
        let limit = getrlimit(Resource::Nofile)
            .current
            .unwrap_or(MOST)
            .min(MOST);
        let all = usize::try_from(limit - RESERVED.min(limit / 2)).unwrap_or_default();
        Arc::new(Self {
            sockets: Arc::new(Semaphore::new(all)),
            all,
            restarts: Default::default(),
            warned: Once::new(),
        })
    }

    /// How many sockets are in use, and how many may be.
    pub fn sockets(&self) -> (usize, usize) {
        (self.all - self.sockets.available_permits(), self.all)
    }

    /// How often watches have begun again, by cause.
    pub fn restarts(&self) -> impl Iterator<Item = (&'static str, u64)> {
        let counts = self.restarts.iter().map(|count| count.load(Relaxed));
        ["cut", "expired", "flooded", "missed"]
            .into_iter()
            .zip(counts)
    }

    pub(super) fn count(&self, restart: Restart) {
        self.restarts[restart as usize].fetch_add(1, Relaxed);
    }

    pub(super) fn take(&self, sockets: usize) -> Option<OwnedSemaphorePermit> {
        let taken = self
            .sockets
            .clone()
            .try_acquire_many_owned(sockets.try_into().ok()?);
        if taken.is_err() {
            self.warned.call_once(|| {
                tracing::warn!(
                    sockets = self.all,
                    "the limit of open files is reached, so further clusters are polled; raise it, or add a shard"
                );
            });
        }
        taken.ok()
    }
}
