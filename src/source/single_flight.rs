//! Does a piece of work once for all who ask at the same time.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::digest::Digest;

/// The work that is under way, by key. A finished result is not kept.
pub(super) struct SingleFlight<T>(Mutex<HashMap<Digest, Weak<OnceCell<T>>>>);

impl<T> Default for SingleFlight<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> SingleFlight<T> {
    /// Awaits `work`, or the work of an earlier caller with the same key.
    ///
    /// If that caller is cancelled, one of those who wait takes over.
    pub fn join(&self, key: Digest, work: impl Future<Output = T>) -> impl Future<Output = T> {
        // Unboxed, each level of nested work would multiply the size of the future.
        self.join_boxed(key, Box::pin(work))
    }

    async fn join_boxed(&self, key: Digest, work: Pin<Box<impl Future<Output = T>>>) -> T {
        let flight = {
            let mut flights = self.0.lock();
            flights.retain(|_, flight| flight.upgrade().is_some_and(|cell| !cell.initialized()));
            let slot = flights.entry(key).or_default();
            let flight = slot.upgrade().unwrap_or_default();
            *slot = Arc::downgrade(&flight);
            flight
        };
        flight.get_or_init(|| work).await.clone()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::time::{sleep, timeout};

    use super::*;

    async fn slowly(value: u8) -> u8 {
        sleep(Duration::from_secs(2)).await;
        value
    }

    #[tokio::test(start_paused = true)]
    async fn only_callers_at_the_same_time_with_the_same_key_share() {
        let flights = SingleFlight::default();
        let [a, b] = [b"a", b"b"].map(|name| Digest::of(name));
        let together = tokio::join!(
            flights.join(a, slowly(1)),
            flights.join(a, slowly(2)),
            flights.join(b, slowly(3)),
        );
        assert_eq!(together, (1, 1, 3));
        assert_eq!(flights.join(a, slowly(4)).await, 4);
    }

    #[tokio::test(start_paused = true)]
    async fn a_cancelled_caller_hands_over() {
        let flights = SingleFlight::default();
        let key = Digest::of(b"a");
        let (first, second) = tokio::join!(
            timeout(Duration::from_secs(1), flights.join(key, slowly(1))),
            flights.join(key, slowly(2)),
        );
        assert_eq!((first.ok(), second), (None, 2));
    }
}
