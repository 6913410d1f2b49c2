//! A deadline for writes, so that a leader that was frozen past its Lease writes nothing when it wakes.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use tower::BoxError;

/// A point in time, on two clocks. The monotonic one stands still while the machine is suspended,
/// and the wall clock can be set back.
#[derive(Clone, Copy)]
pub struct Moment(Instant, SystemTime);

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    /// The elapsed time, by whichever clock shows more.
    pub fn elapsed(self) -> Duration {
        (self.0.elapsed()).max(self.1.elapsed().unwrap_or_default())
    }
}

/// Allows writes for some time after each renewal of a Lease, and none before the first. Clones share that time.
#[derive(Clone)]
pub struct WriteFence {
    validity: Duration,
    state: Arc<Mutex<State>>,
}

#[derive(Clone, Copy)]
enum State {
    Waiting,
    Renewed(Moment),
    Closed,
}

impl WriteFence {
    pub fn new(validity: Duration) -> Self {
        Self {
            validity,
            state: Arc::new(Mutex::new(State::Waiting)),
        }
    }

    /// Records a Lease renewal that was sent at `sent`. A closed fence stays closed: another leader
    /// may have acted since the waiting writes were planned.
    pub fn renew(&self, sent: Moment) {
        let mut state = self.state.lock();
        *state = match *state {
            State::Waiting => State::Renewed(sent),
            State::Renewed(last) if last.elapsed() < self.validity => State::Renewed(sent),
            State::Renewed(_) | State::Closed => State::Closed,
        };
    }

    /// Allows no more writes.
    pub fn close(&self) {
        *self.state.lock() = State::Closed;
    }

    /// How much longer writes are allowed.
    pub fn time_left(&self) -> Duration {
        match *self.state.lock() {
            State::Renewed(last) => self.validity.saturating_sub(last.elapsed()),
            State::Waiting | State::Closed => Duration::ZERO,
        }
    }

    /// Runs a write for as long as that is allowed. The time is checked whenever the write could
    /// get further, since it may wait for a connection long after it was begun.
    pub async fn guard<T>(
        &self,
        write: impl Future<Output = Result<T, BoxError>>,
    ) -> Result<T, BoxError> {
        let mut write = pin!(write);
        poll_fn(|context| {
            if self.time_left().is_zero() {
                return Poll::Ready(Err("this process no longer holds the Lease".into()));
            }
            write.as_mut().poll(context)
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_mins(1);

    #[test]
    fn it_opens_with_the_first_renewal_and_closes_for_good_after_a_suspension() {
        let fence = WriteFence::new(MINUTE);
        assert!(fence.time_left().is_zero());
        fence.renew(Moment::now());
        assert!(!fence.time_left().is_zero());

        fence.renew(Moment(Instant::now(), SystemTime::now() - MINUTE));
        assert!(fence.time_left().is_zero());
        fence.renew(Moment::now());
        assert!(fence.time_left().is_zero());
    }

    #[test]
    fn a_clock_that_is_set_back_gains_no_time() {
        let fence = WriteFence::new(Duration::from_millis(1));
        fence.renew(Moment(Instant::now(), SystemTime::now() + MINUTE));
        std::thread::sleep(Duration::from_millis(2));
        assert!(fence.time_left().is_zero());
    }

    #[tokio::test]
    async fn a_write_that_was_waiting_when_the_time_ran_out_goes_no_further() {
        let (fence, mut is_sent) = (WriteFence::new(MINUTE), false);
        fence.renew(Moment::now());
        let write = async {
            fence.renew(Moment(Instant::now(), SystemTime::now() - MINUTE));
            tokio::task::yield_now().await;
            is_sent = true;
            Ok(())
        };
        assert!(fence.guard(write).await.is_err());
        assert!(!is_sent);
    }
}
