//! A bound on the rate of requests.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

/// Lets `burst` requests go at once, and then one for each `gap`.
pub struct Throttle {
    gap: Duration,
    credit: Duration,
    /// When the requests so far would all have gone without any burst.
    caught_up: Mutex<Instant>,
}

impl Throttle {
    pub fn new(gap: Duration, burst: u16) -> Self {
        Self {
            gap,
            credit: gap * burst.max(1).into(),
            caught_up: Mutex::new(Instant::now()),
        }
    }

    pub async fn admit(&self) {
        let now = Instant::now();
        let debt = {
            let mut caught_up = self.caught_up.lock();
            *caught_up = now.max(*caught_up) + self.gap;
            *caught_up - now
        };
        sleep(debt.saturating_sub(self.credit)).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_burst_goes_at_once_and_the_rest_in_step() {
        let (throttle, began) = (Throttle::new(Duration::from_secs(1), 3), Instant::now());
        for second in [0, 0, 0, 1, 2] {
            throttle.admit().await;
            assert_eq!(began.elapsed().as_secs(), second);
        }
    }
}
