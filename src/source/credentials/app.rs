//! The private key of a GitHub App.

use aws_lc_rs::signature::RsaKeyPair;
use jiff::Timestamp;
use octocrab::jsonwebtoken::{self, Algorithm, EncodingKey, Header};
use secrecy::SecretString;
use serde_json::json;

use crate::source::Error;
use crate::source::digest::Digest;

pub(in crate::source) struct App {
    /// Its number, or its client ID.
    id: String,
    pub installation: u64,
    key: EncodingKey,
    /// Covers the private key: the two IDs are no secret.
    pub identity: Digest,
}

impl App {
    pub fn new(id: &str, installation: &str, pem: &[u8]) -> Result<Self, Error> {
        let number = installation
            .parse()
            .map_err(|_| Error::Credentials("githubAppInstallationID is not a number"))?;
        Ok(Self {
            id: id.to_owned(),
            installation: number,
            key: read_key(pem).ok_or(Error::Credentials(
                "githubAppPrivateKey is not an RSA key in PEM",
            ))?,
            identity: Digest::key(&[&id, &installation, &pem]),
        })
    }

    /// The JWT that is traded for a token. It is dated back, since GitHub's clock may be behind.
    ///
    /// The claims are set here because `octocrab::auth::create_jwt` takes no client ID.
    pub fn jwt(&self, now: Timestamp) -> Result<SecretString, Error> {
        let claims =
            json!({"iss": self.id, "iat": now.as_second() - 60, "exp": now.as_second() + 8 * 60});
        jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &self.key)
            .map(SecretString::from)
            .map_err(|_| Error::Credentials("githubAppPrivateKey cannot sign"))
    }
}

/// Reads PKCS #1, which GitHub hands out, or PKCS #8.
///
/// `EncodingKey::from_rsa_pem` recurses without a depth limit, and a tenant writes this key.
fn read_key(pem: &[u8]) -> Option<EncodingKey> {
    let block = pem::parse(pem).ok()?;
    let inner = yasna::parse_der(block.contents(), |reader| {
        reader.read_sequence(|fields| {
            let _version = fields.next().read_u8()?;
            let _algorithm = fields.next().read_der()?;
            let key = fields.next().read_bytes()?;
            #[allow(
                clippy::redundant_closure_for_method_calls,
                reason = "the method alone is not general enough in its lifetimes"
            )]
            let _attributes = fields.read_optional(|field| field.read_der())?;
            Ok(key)
        })
    });
    let pkcs1 = inner.as_deref().unwrap_or(block.contents());
    RsaKeyPair::from_der(pkcs1).ok()?;
    Some(EncodingKey::from_rsa_der(pkcs1))
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;

    use super::*;

    #[test]
    fn both_encodings_of_an_rsa_key_sign_alike_and_other_keys_are_refused() {
        let generate = |algorithm| {
            rcgen::KeyPair::generate_for(algorithm)
                .unwrap()
                .serialize_pem()
        };
        let app = |pem: &str| App::new("Iv1.abc", "42", pem.as_bytes());
        let pkcs8 = app(&generate(&rcgen::PKCS_RSA_SHA256)).unwrap();
        let block = pem::Pem::new("RSA PRIVATE KEY", pkcs8.key.inner());
        let pkcs1 = app(&pem::encode(&block)).unwrap();
        let [first, second] = [pkcs8, pkcs1].map(|app| app.jwt(Timestamp::UNIX_EPOCH).unwrap());
        assert_eq!(first.expose_secret(), second.expose_secret());
        assert!(app(&generate(&rcgen::PKCS_ECDSA_P256_SHA256)).is_err());
    }
}
