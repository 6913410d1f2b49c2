//! The private key of a GitHub App.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::Timestamp;
use serde_json::json;

use crate::source::Error;
use crate::source::digest::Digest;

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
    pub fn jwt(&self, now: Timestamp) -> Result<String, Error> {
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
