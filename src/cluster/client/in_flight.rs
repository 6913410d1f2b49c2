//! Tracks requests in flight, to tell a busy server from one that has stopped answering.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// The requests to one server that are under way. Clones share them.
#[derive(Clone, Default)]
pub struct InFlight(Arc<Mutex<Counter>>);

#[derive(Default)]
struct Counter {
    requests: usize,
    /// When the first of them began, or the last request ended. None while there is none.
    since: Option<Instant>,
}

/// A request, until this is dropped.
pub struct Request<'a>(&'a InFlight);

impl InFlight {
    pub fn begin(&self) -> Request<'_> {
        let mut counter = self.0.lock();
        counter.requests += 1;
        counter.since.get_or_insert_with(Instant::now);
        Request(self)
    }

    pub fn stalled_for(&self) -> Duration {
        self.0
            .lock()
            .since
            .map_or(Duration::ZERO, |since| since.elapsed())
    }
}

impl Drop for Request<'_> {
    fn drop(&mut self) {
        let mut counter = self.0.0.lock();
        counter.requests -= 1;
        counter.since = (counter.requests > 0).then(Instant::now);
    }
}
