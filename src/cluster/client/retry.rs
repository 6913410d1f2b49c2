//! When to ask an API server again that has turned a request away.

use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{HeaderMap, StatusCode};
use tokio::time::Instant;

/// The same number of retries as in client-go.
const MAX_RETRIES: usize = 10;
/// After this the request fails, and the reconcile's own backoff takes over.
const TIME_LIMIT: Duration = Duration::from_mins(1);
/// For a proxy that answers 429 and names no time.
const OWN_PAUSES_MILLIS: [u64; 3] = [250, 1000, 2000];

/// The retries of one request.
pub struct Retries {
    made: usize,
    began: Instant,
}

impl Retries {
    pub fn new() -> Self {
        Self {
            made: 0,
            began: Instant::now(),
        }
    }

    /// How long to wait before the next try, unless this answer stands.
    pub fn pause_after(&mut self, status: StatusCode, headers: &HeaderMap) -> Option<Duration> {
        let is_shed = status == StatusCode::TOO_MANY_REQUESTS;
        let seconds = (headers.get(RETRY_AFTER)).and_then(|it| it.to_str().ok()?.parse().ok());
        let pause = match seconds {
            Some(seconds) if is_shed || status.is_server_error() => Duration::from_secs(seconds),
            None if is_shed => Duration::from_millis(*OWN_PAUSES_MILLIS.get(self.made)?),
            _ => return None,
        };
        self.made += 1;
        let left = TIME_LIMIT.saturating_sub(self.began.elapsed());
        (self.made <= MAX_RETRIES && pause <= left).then_some(pause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_named_pause_is_kept_and_the_retries_end() {
        for (status, header, expected) in [
            (429, Some("3"), &[3000; 10][..]),
            (503, Some("1"), &[1000; 10]),
            (429, None, &[250, 1000, 2000]),
            (429, Some("soon"), &[250, 1000, 2000]),
            (429, Some("18446744073709551615"), &[]),
            (503, None, &[]),
            (409, Some("1"), &[]),
        ] {
            let headers = header.map(|it| (RETRY_AFTER, it.parse().unwrap()));
            let headers = headers.into_iter().collect();
            let (mut retries, status) = (Retries::new(), StatusCode::from_u16(status).unwrap());
            let pauses = std::iter::from_fn(|| retries.pause_after(status, &headers));
            let pauses: Vec<_> = pauses.map(|pause| pause.as_millis()).collect();
            assert_eq!(pauses, expected, "{status} {header:?}");
        }
    }
}
