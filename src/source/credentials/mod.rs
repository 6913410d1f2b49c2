//! How a stack authenticates, and which certificate authorities it trusts besides the system's.

mod app;
mod docker;
mod helper;
mod login;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use reqwest::Certificate;
use secrecy::SecretString;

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
    /// With the digest of what it was read from.
    method: Option<(Method, Digest)>,
    authorities: Option<Authorities>,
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
            authorities: None,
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
            Some(Method::Login(login)) => Ok(Some(login.clone())),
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
    use secrecy::ExposeSecret;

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
