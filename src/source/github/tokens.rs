//! The installation tokens of GitHub Apps.
//!
//! octocrab's own token cache serves one client, and lets concurrent requests each ask for a token.

use std::time::Duration;

use jiff::Timestamp;
use octocrab::models::InstallationToken;
use secrecy::SecretString;
use tokio::time::Instant;

use crate::source::Error;
use crate::source::digest::Digest;
use crate::source::idle_cache::IdleCache;
use crate::source::single_flight::SingleFlight;

const TOKEN_LIFE: Duration = Duration::from_hours(1);

/// Installations' tokens, each with the time to renew it.
pub(super) struct Tokens {
    kept: IdleCache<(Instant, SecretString)>,
    asking: SingleFlight<Result<SecretString, Error>>,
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
        request: impl Future<Output = Result<InstallationToken, Error>> + Send,
    ) -> Result<SecretString, Error> {
        if let Some((_, token)) = self
            .kept
            .get(account)
            .filter(|(renewal, _)| Instant::now() < *renewal)
        {
            return Ok(token);
        }
        let renew = async {
            let issued = request.await?;
            let end = issued.expires_at.and_then(|end| end.parse().ok());
            let life = end.map(|end| {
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
        self.asking.run(account, renew).await
    }

    pub fn forget(&self, account: Digest) {
        self.kept.remove(account);
    }
}
