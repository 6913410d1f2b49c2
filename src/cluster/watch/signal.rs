//! How the watches of one cluster ask for a reconcile.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::budget::WatchBudget;
use crate::cluster::Connection;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LAST_PAUSE: Duration = Duration::from_mins(1);

/// Why the watches ask for a reconcile.
#[derive(Clone, Copy)]
pub enum Alarm {
    /// An object has changed.
    Changed,
    /// A watch was interrupted, or has ended.
    Broken,
}

/// What the watches of one cluster share.
pub(super) struct Signal {
    pub connection: Connection,
    pub budget: Arc<WatchBudget>,
    pub wake: Box<dyn Fn(Alarm) + Send + Sync>,
    pub news: Mutex<News>,
}

#[derive(Default)]
pub(super) struct News {
    /// A reconcile is under way. Most changes are then its own, and it looks at all of them as it ends.
    pub is_held: bool,
    /// When the oldest change arrived that no reconcile has started to handle.
    pub since: Option<Instant>,
}

impl Signal {
    pub fn changed(&self, at: Option<Instant>) {
        let mut news = self.news.lock();
        news.since = news.since.or(at);
        if !news.is_held {
            (self.wake)(Alarm::Changed);
        }
    }
}

/// A random pause that grows with the failures in a row, so that clusters which fail together do not return together.
pub(super) fn pause_after(failures: u32) -> Duration {
    let longest = FIRST_PAUSE
        .saturating_mul(2_u32.saturating_pow(failures))
        .min(LAST_PAUSE);
    longest.mul_f64(0.25 + 0.75 * fastrand::f64())
}
