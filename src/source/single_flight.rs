//! Does a piece of work once for all who ask at the same time.

use std::pin::Pin;

use async_singleflight::UnaryGroup;

use super::digest::Digest;

/// The work that is under way, by key. A finished result is not kept.
pub(crate) struct SingleFlight<T>(UnaryGroup<Digest, T>);

impl<T> Default for SingleFlight<T> {
    fn default() -> Self {
        Self(UnaryGroup::new())
    }
}

impl<T: Clone + Send + Sync> SingleFlight<T> {
    /// Awaits `work`, or the work of an earlier caller with the same key.
    ///
    /// If that caller is cancelled, one of those who wait takes over.
    pub fn run<'a>(
        &'a self,
        key: Digest,
        work: impl Future<Output = T> + Send + 'a,
    ) -> impl Future<Output = T> {
        // Unboxed, each level of nested work would multiply the size of the future.
        self.run_boxed(key, Box::pin(work))
    }

    async fn run_boxed(
        &self,
        key: Digest,
        work: Pin<Box<dyn Future<Output = T> + Send + '_>>,
    ) -> T {
        let result = self.0.work(&key, work).await;
        // After a cancellation the group keeps the result, which may be a whole release.
        self.0.purge_stale().await;
        result
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::time::Duration;

    use tokio::time::{sleep, timeout};

    use super::*;

    async fn slowly(value: u8) -> u8 {
        sleep(Duration::from_secs(2)).await;
        value
    }

    #[tokio::test(start_paused = true)]
    async fn only_callers_at_the_same_time_with_the_same_key_share() {
        let group = SingleFlight::default();
        let [a, b] = [b"a", b"b"].map(|name| Digest::of(name));
        let together = tokio::join!(
            group.run(a, slowly(1)),
            group.run(a, slowly(2)),
            group.run(b, slowly(3)),
        );
        assert_eq!(together, (1, 1, 3));
        assert_eq!(group.run(a, slowly(4)).await, 4);
    }

    #[tokio::test(start_paused = true)]
    async fn a_cancelled_caller_hands_over() {
        let group = SingleFlight::default();
        let key = Digest::of(b"a");
        let (first, second) = tokio::join!(
            timeout(Duration::from_secs(1), group.run(key, slowly(1))),
            group.run(key, slowly(2)),
        );
        assert_eq!((first.ok(), second), (None, 2));
    }

    #[tokio::test(start_paused = true)]
    async fn no_result_is_kept_after_a_handover() {
        let group = SingleFlight::default();
        let (key, value) = (Digest::of(b"a"), Arc::new(()));
        let work = async || {
            slowly(0).await;
            Arc::clone(&value)
        };
        drop(tokio::join!(
            timeout(Duration::from_secs(1), group.run(key, work())),
            group.run(key, work()),
        ));
        assert_eq!(Arc::strong_count(&value), 1);
    }
}
