//! How a stack authenticates, and which certificate authorities it trusts besides the system's.

mod app;
mod docker;
mod helper;
mod login;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use reqwest::Certificate;
use secrecy::{ExposeSecret, SecretString};
use url::{Position, Url};

pub(super) use self::app::App;
use self::docker::DockerConfig;
pub use self::docker::Helpers;
pub(super) use self::login::Login;
use super::digest::Digest;
use super::{Auth, Error};

const APP_KEYS: [&str; 3] = [
    "githubAppID",
    "githubAppInstallationID",
    "githubAppPrivateKey",
];

/// One way to authenticate, and extra certificate authorities. The default has neither.
#[derive(Clone, Default)]
pub struct Credentials {
    /// The method, with the digest of the data that it was read from.
    method: Option<(Method, Digest)>,
    authorities: Option<Authorities>,
    /// The one host that gets a login which names none itself.
    only_at: Option<String>,
}

#[derive(Clone)]
enum Method {
    Login(Login),
    Docker(Arc<DockerConfig>, Helpers),
    App(Arc<App>),
}

/// The certificates of a `ca.crt`.
#[derive(Clone)]
pub(super) struct Authorities {
    pub key: Digest,
    pub certificates: Vec<Certificate>,
}

impl Credentials {
    /// Reads the keys of a Secret, which must have some that mean something here.
    pub fn from_secret(data: &BTreeMap<String, Vec<u8>>) -> Result<Self, Error> {
        let text = |key: &str| data.get(key).map(|value| String::from_utf8_lossy(value));
        let credentials = if APP_KEYS.iter().any(|key| data.contains_key(*key)) {
            let [Some(id), Some(installation), Some(key)] = APP_KEYS.map(text) else {
                return Err(Error::Credentials(
                    "a GitHub App needs githubAppID, githubAppInstallationID and githubAppPrivateKey",
                ));
            };
            let app = App::new(id.trim(), installation.trim(), key.as_bytes())?;
            let identity = app.identity;
            Self::with_method(Method::App(Arc::new(app)), identity)
        } else if let Some(token) = text("token") {
            let credentials = Self::from_token(&token)?;
            credentials
                .method
                .as_ref()
                .ok_or(Error::Credentials("the key \"token\" is empty"))?;
            credentials
        } else if let Some(config) = data.get(".dockerconfigjson") {
            Self::from_docker_config(config, Helpers::Ignore)?
        } else {
            match (text("username"), text("password")) {
                (Some(user), Some(password)) => Self::from_password(&user, &password),
                (None, None) if data.contains_key("ca.crt") => Self::default(),
                (None, None) => {
                    return Err(Error::Credentials(
                        "the Secret has neither the key \"token\" nor \"username\", \".dockerconfigjson\", \"githubAppID\" or \"ca.crt\"",
                    ));
                }
                _ => {
                    return Err(Error::Credentials(
                        "\"username\" and \"password\" go together",
                    ));
                }
            }
        };
        credentials.trusting(data.get("ca.crt").map(Vec::as_slice))
    }

    /// A token without the white space around it. An empty one is anonymous.
    pub fn from_token(token: &str) -> Result<Self, Error> {
        let token = token.trim();
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            let cause = "the token holds a space, a line break or a character outside ASCII";
            return Err(Error::Credentials(cause));
        }
        Ok(match token {
            "" => Self::default(),
            _ => Self::with_method(
                Method::Login(Login::Bearer(token.into())),
                Digest::key(&[&"token", &token]),
            ),
        })
    }

    /// A password may hold spaces, so only the line break that an editor leaves is taken off.
    pub fn from_password(user: &str, password: &str) -> Self {
        let (user, password) = (user.trim(), password.trim_end_matches(['\r', '\n']));
        let login = Login::Password(user.into(), password.into());
        Self::with_method(
            Method::Login(login),
            Digest::key(&[&"password", &user, &password]),
        )
    }

    /// The logins of a Docker `config.json`.
    pub fn from_docker_config(content: &[u8], helpers: Helpers) -> Result<Self, Error> {
        let config = Arc::new(DockerConfig::parse(content)?);
        Ok(Self::with_method(
            Method::Docker(config, helpers),
            Digest::key(&[&"docker", &content]),
        ))
    }

    /// Adds the certificates in `pem` to those that are trusted.
    pub fn trusting(mut self, pem: Option<&[u8]>) -> Result<Self, Error> {
        if let Some(pem) = pem {
            let certificates = Certificate::from_pem_bundle(pem).unwrap_or_default();
            if certificates.is_empty() {
                return Err(Error::Credentials("\"ca.crt\" holds no PEM certificate"));
            }
            self.authorities = Some(Authorities {
                key: Digest::of(pem),
                certificates,
            });
        }
        Ok(self)
    }

    fn with_method(method: Method, identity: Digest) -> Self {
        Self {
            method: Some((method, identity)),
            ..Self::default()
        }
    }

    /// Restricts the login to one `host[:port]`. A Docker config names its hosts itself.
    #[must_use]
    pub fn only_at(self, host: &str) -> Self {
        let only_at = Some(host.to_ascii_lowercase());
        Self { only_at, ..self }
    }

    fn is_for(&self, host: &str) -> bool {
        self.only_at.as_ref().is_none_or(|own| own == host)
    }

    /// Whether they change what a chart repository at this URL answers.
    pub(super) fn apply_to(&self, url: &Url) -> bool {
        let host = host_of(url);
        match self.method.as_ref().map(|(method, _)| method) {
            Some(Method::Docker(..)) if url.scheme() == "oci" => {
                (self.login(host, url.path().trim_start_matches('/'))).is_ok_and(|it| it.is_some())
            }
            Some(Method::Login(_)) => self.is_for(host),
            _ => self.authorities.is_some() && self.is_for(host),
        }
    }

    /// The `Authorization` for a chart repository on HTTP.
    pub(super) fn header_for(&self, url: &Url) -> Option<(&'static str, String)> {
        match self.method.as_ref().filter(|_| self.is_for(host_of(url)))? {
            (Method::Login(Login::Bearer(token)), _) => {
                Some(("Bearer", token.expose_secret().into()))
            }
            (Method::Login(Login::Password(user, password)), _) => Some((
                "Basic",
                BASE64.encode(format!("{user}:{}", password.expose_secret())),
            )),
            _ => None,
        }
    }

    /// For GitHub, where tools that know only passwords put a token in its place.
    pub(super) fn token(&self) -> Option<&SecretString> {
        match &self.method {
            Some((Method::Login(Login::Bearer(token) | Login::Password(_, token)), _)) => {
                Some(token)
            }
            _ => None,
        }
    }

    pub(super) fn app(&self) -> Option<&App> {
        match &self.method {
            Some((Method::App(app), _)) => Some(app),
            _ => None,
        }
    }

    /// For one repository of a registry. It fails only if a credential helper does.
    pub(super) fn login(&self, host: &str, path: &str) -> Result<Option<Login>, Error> {
        match self.method.as_ref().map(|(method, _)| method) {
            Some(Method::Login(login)) => Ok(self.is_for(host).then(|| login.clone())),
            Some(Method::Docker(config, helpers)) => config.login(host, path, *helpers),
            Some(Method::App(_)) | None => Ok(None),
        }
    }

    pub(super) fn authorities(&self) -> Option<&Authorities> {
        self.authorities.as_ref()
    }

    pub(super) fn auth(&self) -> Auth {
        match (self.app(), self.token()) {
            (Some(_), _) => Auth::App,
            (None, Some(_)) => Auth::Token,
            (None, None) => Auth::Anonymous,
        }
    }

    /// Identifies the account that a server sees.
    pub(super) fn identity(&self) -> Digest {
        self.method
            .as_ref()
            .map_or_else(|| Digest::of(&[]), |(_, identity)| *identity)
    }

    /// Equal for credentials that get the same answers, and so may share them.
    pub(super) fn key(&self) -> Digest {
        let authorities = self
            .authorities
            .as_ref()
            .map_or(&[][..], |it| it.key.as_ref());
        Digest::key(&[
            &self.identity(),
            &authorities,
            &self.only_at.as_deref().unwrap_or_default(),
        ])
    }
}

/// The URL's host with its port.
pub(super) fn host_of(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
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
            ("password", "hunter2", "go together"),
            (".dockerconfigjson", r#"{"auths": "hunter2"}"#, "not JSON"),
            ("githubAppPrivateKey", "hunter2", "needs githubAppID"),
        ] {
            let message = read(key, value).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
            assert!(!message.contains("hunter2"), "{message}");
        }
    }
}
