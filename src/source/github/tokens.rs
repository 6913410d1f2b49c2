//! The installation tokens of GitHub Apps.

use std::time::Duration;

use jiff::Timestamp;
use secrecy::SecretString;
use serde::Deserialize;
use tokio::time::Instant;

use crate::source::digest::Digest;
use crate::source::http::Response;
use crate::source::idle_cache::IdleCache;
use crate::source::single_flight::SingleFlight;
use crate::source::{Auth, Error};

const TOKEN_LIFE: Duration = Duration::from_hours(1);

/// Installations' tokens, each with the time to renew it.
pub(super) struct Tokens {
    kept: IdleCache<(Instant, SecretString)>,
    asking: SingleFlight<Result<SecretString, Error>>,
}

#[derive(Deserialize)]
struct Issued {
    token: String,
    expires_at: Option<Timestamp>,
}

impl Default for Tokens {
    fn default() -> Self {
        Self {
            kept: IdleCache::new(4096, TOKEN_LIFE),
            asking: SingleFlight::default(),
        }
    }
}

impl Tokens {
    /// The token of `account`. Past half of its life, `request` gets a new one.
    pub async fn current(
        &self,
        account: Digest,
        request: impl Future<Output = Result<Response, Error>>,
    ) -> Result<SecretString, Error> {
        if let Some((_, token)) = self
            .kept
            .get(account)
            .filter(|(renewal, _)| Instant::now() < *renewal)
        {
            return Ok(token);
        }
        let renew = async {
            let response = request.await?;
            let (url, status) = (crate::source::http::shown(&response.url), response.status());
            if status.is_client_error() {
                return Err(Error::Denied {
                    url,
                    status,
                    auth: Auth::App,
                });
            } else if !status.is_success() {
                return Err(Error::Status { url, status });
            }
            let issued: Issued = response.json(1 << 20).await?;
            let life = issued.expires_at.map(|end| {
                Timestamp::now()
                    .duration_until(end)
                    .try_into()
                    .unwrap_or_default()
            });
            let token = SecretString::from(issued.token);
            let renewal = Instant::now() + life.unwrap_or(TOKEN_LIFE).min(TOKEN_LIFE) / 2;
            self.kept.insert(account, (renewal, token.clone()), 1);
            Ok(token)
        };
        self.asking.join(account, renew).await
    }

    pub fn forget(&self, account: Digest) {
        self.kept.remove(account);
    }
}
