//! GitHub's rate limits, for one token at one API.

use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{HeaderMap, StatusCode};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

/// Well under the 100 that GitHub allows at once.
const CONCURRENT: usize = 16;
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
const UNANNOUNCED_WAIT: Duration = Duration::from_mins(1);
/// The primary limit is hourly, so a longer wait is a wrong clock or a wrong server.
const LONGEST_WAIT: Duration = Duration::from_mins(61);

/// Lets requests through until one is refused, and then none until the reset.
pub(super) struct Quota {
    permits: Semaphore,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    closed_until: Timestamp,
    /// Refusals in a row that named no time.
    refusals: u32,
}

impl Quota {
    pub fn new() -> Self {
        Self {
            permits: Semaphore::new(CONCURRENT),
            state: Mutex::default(),
        }
    }

    /// A permit to send a request, or the time until which there is none.
    pub async fn enter(&self) -> Result<SemaphorePermit<'_>, Timestamp> {
        let permit = self.permits.acquire().await.expect("it is never closed");
        match self.state.lock().closed_until {
            until if until > Timestamp::now() => Err(until),
            _ => Ok(permit),
        }
    }

    /// Takes note of an answer. If it is a rate limit, returns when that ends.
    pub fn observe(
        &self,
        status: StatusCode,
        headers: &HeaderMap,
        body: &[u8],
        now: Timestamp,
    ) -> Option<Timestamp> {
        let mut state = self.state.lock();
        let announced = announced_wait(headers, now);
        let says_so = || memchr::memmem::find(body, b"rate limit").is_some();
        let limited = status == StatusCode::TOO_MANY_REQUESTS
            || (status == StatusCode::FORBIDDEN && (announced.is_some() || says_so()));
        if !limited {
            state.refusals = 0;
            return None;
        }
        let wait = match announced {
            Some(wait) => wait,
            // Requests that were under way together count as one refusal.
            None if state.closed_until > now => return Some(state.closed_until),
            None => {
                let factor = 2_u32.saturating_pow(state.refusals);
                state.refusals += 1;
                UNANNOUNCED_WAIT * factor
            }
        };
        let until = now + wait.clamp(SHORTEST_WAIT, LONGEST_WAIT);
        state.closed_until = state.closed_until.max(until);
        Some(state.closed_until)
    }
}

fn announced_wait(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<u64>().ok();
    if let Some(seconds) = number(RETRY_AFTER.as_str()) {
        return Some(Duration::from_secs(seconds));
    }
    if number("x-ratelimit-remaining")? > 0 {
        return None;
    }
    let reset = Duration::from_secs(number("x-ratelimit-reset")?);
    Some(reset.saturating_sub(now.as_duration().unsigned_abs()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: i64 = 1_800_000_000;

    /// The seconds to wait after an answer at `NOW + later`.
    fn wait(quota: &Quota, status: u16, headers: &str, body: &str, later: i64) -> Option<i64> {
        let headers = (headers.split_whitespace())
            .filter_map(|pair| pair.split_once('='))
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect();
        let status = StatusCode::from_u16(status).unwrap();
        let now = Timestamp::from_second(NOW + later).unwrap();
        let until = quota.observe(status, &headers, body.as_bytes(), now)?;
        Some(until.as_second() - now.as_second())
    }

    #[test]
    fn the_wait_is_the_one_that_github_asks_for_within_reason() {
        let spent = "x-ratelimit-remaining=0 x-ratelimit-reset=1800000300";
        let left = "x-ratelimit-remaining=9 x-ratelimit-reset=1800000300";
        let past = "x-ratelimit-remaining=0 x-ratelimit-reset=5";
        for (status, headers, body, expected) in [
            (403, spent, "", Some(300)),
            (429, spent, "", Some(300)),
            (403, &format!("{spent} retry-after=7"), "", Some(7)),
            (403, past, "", Some(1)),
            (429, "retry-after=18446744073709551615", "", Some(3660)),
            (429, "retry-after=soon", "", Some(60)),
            (403, left, "a secondary rate limit", Some(60)),
            (403, left, "Resource not accessible", None),
            (200, spent, "", None),
        ] {
            let found = wait(&Quota::new(), status, headers, body, 0);
            assert_eq!(found, expected, "{status} {headers} {body}");
        }
    }

    #[test]
    fn an_unannounced_wait_doubles_until_a_request_passes() {
        let quota = Quota::new();
        let answers = [
            (429, 0),
            (429, 1),
            (429, 60),
            (429, 180),
            (200, 420),
            (429, 421),
        ];
        let waits = answers.map(|(status, later)| wait(&quota, status, "", "", later));
        let expected = [Some(60), Some(59), Some(120), Some(240), None, Some(60)];
        assert_eq!(waits, expected);
    }
}
