//! What a stack proves itself with, and which authority it trusts besides the system's.

use std::collections::BTreeMap;
use std::fmt;

use reqwest::Certificate;
use secrecy::{ExposeSecret, SecretString};

use super::digest::Digest;
use super::{Auth, Error};

const TOKEN: &str = "token";
const AUTHORITIES: &str = "ca.crt";

/// A token and extra certificate authorities. The default has neither.
#[derive(Clone, Default)]
pub struct Credentials {
    token: Option<SecretString>,
    authorities: Option<Authorities>,
}

/// The certificates of a `ca.crt`.
#[derive(Clone)]
pub(super) struct Authorities {
    pub key: Digest,
    pub certificates: Vec<Certificate>,
}

impl Credentials {
    /// Reads the keys `token` and `ca.crt`, of which a Secret must have one.
    pub fn from_secret(data: &BTreeMap<String, Vec<u8>>) -> Result<Self, Error> {
        let mut credentials = Self::default();
        if let Some(token) = data.get(TOKEN) {
            credentials = Self::from_token(&String::from_utf8_lossy(token))?;
            if credentials.token.is_none() {
                return Err(Error::Credentials("the key \"token\" is empty"));
            }
        }
        if let Some(pem) = data.get(AUTHORITIES) {
            let certificates = Certificate::from_pem_bundle(pem).unwrap_or_default();
            if certificates.is_empty() {
                let cause = "the key \"ca.crt\" holds no PEM certificate";
                return Err(Error::Credentials(cause));
            }
            let key = Digest::of(pem);
            credentials.authorities = Some(Authorities { key, certificates });
        }
        if credentials.token.is_none() && credentials.authorities.is_none() {
            let cause = "the Secret has neither the key \"token\" nor \"ca.crt\"";
            return Err(Error::Credentials(cause));
        }
        Ok(credentials)
    }

    /// A token without the white space around it. An empty one is anonymous.
    pub fn from_token(token: &str) -> Result<Self, Error> {
        let token = token.trim();
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            let cause = "the token holds a space, a line break or a character outside ASCII";
            return Err(Error::Credentials(cause));
        }
        Ok(Self {
            token: (!token.is_empty()).then(|| token.into()),
            authorities: None,
        })
    }

    pub(super) fn token(&self) -> Option<&SecretString> {
        self.token.as_ref()
    }

    pub(super) fn authorities(&self) -> Option<&Authorities> {
        self.authorities.as_ref()
    }

    pub(super) fn auth(&self) -> Auth {
        match self.token {
            Some(_) => Auth::Token,
            None => Auth::Anonymous,
        }
    }

    /// Names whoever a server takes us for.
    pub(super) fn identity(&self) -> Digest {
        let token = self.token().map_or("", ExposeSecret::expose_secret);
        Digest::of(token.as_bytes())
    }

    /// Equal for credentials that get the same answers, and so may share them.
    pub(super) fn key(&self) -> Digest {
        match &self.authorities {
            Some(authorities) => Digest::key(&[&self.identity(), &authorities.key]),
            None => self.identity(),
        }
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Credentials");
        fields.field("auth", &self.auth()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(key: &str, value: &str) -> Result<Credentials, Error> {
        Credentials::from_secret(&[(key.to_owned(), value.into())].into())
    }

    #[test]
    fn a_token_is_trimmed_and_never_printed() {
        let credentials = read("token", " hunter2\r\n").unwrap();
        assert_eq!(credentials.token().unwrap().expose_secret(), "hunter2");
        assert!(!format!("{credentials:?}").contains("hunter2"));
    }

    #[test]
    fn a_useless_secret_is_refused_without_its_values() {
        for (key, value, cause) in [
            ("Token", "hunter2", "neither the key"),
            ("token", "\n", "is empty"),
            ("token", "hunter2\nX-Other: header", "a line break"),
            ("ca.crt", "hunter2", "no PEM certificate"),
        ] {
            let message = read(key, value).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
            assert!(!message.contains("hunter2"), "{message}");
        }
    }
}
