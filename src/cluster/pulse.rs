//! Telling a server that works through requests from one that has fallen silent.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// The requests to one server that are under way. Clones share them.
#[derive(Clone, Default)]
pub(super) struct Pulse(Arc<Mutex<Beat>>);

#[derive(Default)]
struct Beat {
    under_way: usize,
    /// When the first of them began, or the last request ended. None while there is none.
    since: Option<Instant>,
}

/// A request, until this is dropped.
pub(super) struct UnderWay<'a>(&'a Pulse);

impl Pulse {
    pub fn begin(&self) -> UnderWay<'_> {
        let mut beat = self.0.lock();
        beat.under_way += 1;
        beat.since.get_or_insert_with(Instant::now);
        UnderWay(self)
    }

    pub fn silence(&self) -> Duration {
        self.0
            .lock()
            .since
            .map_or(Duration::ZERO, |since| since.elapsed())
    }
}

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        let mut beat = self.0.0.lock();
        beat.under_way -= 1;
        beat.since = (beat.under_way > 0).then(Instant::now);
    }
}
