//! Acting as the installation of a GitHub App.

use std::time::Duration;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;
use tokio::time::Instant;

use crate::source::digest::Digest;
use crate::source::flights::Flights;
use crate::source::http::Response;
use crate::source::recent::Recent;
use crate::source::{Auth, Error};

const TOKEN_LIFE: Duration = Duration::from_hours(1);

pub(in crate::source) struct App {
    /// Its number, or its client ID.
    id: String,
    pub installation: u64,
    key: RsaKeyPair,
    /// Covers the private key: the two IDs are no secret.
    pub identity: Digest,
}

impl App {
    pub fn new(id: &str, installation: &str, pem: &[u8]) -> Result<Self, Error> {
        let number = installation
            .parse()
            .map_err(|_| Error::Credentials("githubAppInstallationID is not a number"))?;
        let key = pem::parse(pem).ok().and_then(|block| {
            // GitHub hands out PKCS #1.
            let der = block.contents();
            RsaKeyPair::from_der(der)
                .or_else(|_| RsaKeyPair::from_pkcs8(der))
                .ok()
        });
        Ok(Self {
            id: id.to_owned(),
            installation: number,
            key: key.ok_or(Error::Credentials(
                "githubAppPrivateKey is not an RSA key in PEM",
            ))?,
            identity: Digest::key(&[&id, &installation, &pem]),
        })
    }

    /// The JWT that is traded for a token. It is dated back, since GitHub's clock may be behind.
    pub(super) fn proof(&self, now: Timestamp) -> Result<String, Error> {
        let claims =
            json!({"iss": self.id, "iat": now.as_second() - 60, "exp": now.as_second() + 8 * 60});
        let parts = [json!({"alg": "RS256", "typ": "JWT"}), claims];
        let signed = parts
            .map(|part| URL_SAFE_NO_PAD.encode(part.to_string()))
            .join(".");
        let mut signature = vec![0; self.key.public_modulus_len()];
        let made = self.key.sign(
            &RSA_PKCS1_SHA256,
            &SystemRandom::new(),
            signed.as_bytes(),
            &mut signature,
        );
        made.map_err(|_| Error::Credentials("githubAppPrivateKey cannot sign"))?;
        Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)))
    }
}

/// Installations' tokens, each with the time to renew it.
pub(super) struct Tokens {
    kept: Recent<(Instant, SecretString)>,
    asking: Flights<Result<SecretString, Error>>,
}

#[derive(Deserialize)]
struct Issued {
    token: String,
    expires_at: Option<Timestamp>,
}

impl Default for Tokens {
    fn default() -> Self {
        Self {
            kept: Recent::new(4096, TOKEN_LIFE),
            asking: Flights::default(),
        }
    }
}

impl Tokens {
    /// The holder's token. Past half of its life, `request` gets a new one.
    pub async fn current(
        &self,
        holder: Digest,
        request: impl Future<Output = Result<Response, Error>>,
    ) -> Result<SecretString, Error> {
        if let Some((_, token)) = self
            .kept
            .get(holder)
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
            self.kept.insert(holder, (renewal, token.clone()), 1);
            Ok(token)
        };
        self.asking.join(holder, renew).await
    }

    pub fn forget(&self, holder: Digest) {
        self.kept.remove(holder);
    }
}
