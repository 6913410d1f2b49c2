//! The logins in a Docker `config.json`.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::Deserialize;

use super::helper;
use super::login::Login;
use crate::source::Error;

/// Whether the programs that a config names may be run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Helpers {
    /// For the config of the person who runs the command.
    Run,
    /// For a config from a Secret.
    Ignore,
}

pub(super) struct DockerConfig {
    /// By `host` or `host/path`.
    logins: BTreeMap<String, Login>,
    /// The credential helpers of single hosts.
    helpers: BTreeMap<String, String>,
    /// The helper for every other host.
    store: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    auths: Option<BTreeMap<String, Entry>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    auth: String,
    username: String,
    password: String,
    identitytoken: String,
    registrytoken: String,
}

impl DockerConfig {
    pub fn parse(content: &[u8]) -> Result<Self, Error> {
        let text = crate::helm::yaml::decode(content).unwrap_or_default();
        let file: File = serde_json::from_str(&text).map_err(|_| {
            Error::Credentials("the Docker config is not JSON with a map under \"auths\"")
        })?;
        let entries = file.auths.into_iter().flatten();
        let helpers = file.cred_helpers.into_iter().flatten();
        Ok(Self {
            logins: entries
                .filter_map(|(key, entry)| Some((normalize(&key), entry.login()?)))
                .collect(),
            helpers: helpers.map(|(host, it)| (normalize(&host), it)).collect(),
            store: file.creds_store,
        })
    }

    /// The login from the host's own helper, else from the file, else from the general helper.
    pub fn login(&self, host: &str, path: &str, helpers: Helpers) -> Result<Option<Login>, Error> {
        let (stored, host) = (self.stored(host, path).cloned(), normalize(host));
        let helper = (self.helpers.get(&host))
            .or(self.store.as_ref().filter(|_| stored.is_none()))
            .filter(|name| helpers == Helpers::Run && !name.is_empty());
        match helper.map(|name| helper::ask(name, &host)) {
            None | Some(Ok(None)) => Ok(stored),
            Some(Err(_)) if stored.is_some() => Ok(stored),
            Some(answer) => answer,
        }
    }

    /// The login whose key is the longest start of the repository's name.
    fn stored(&self, host: &str, path: &str) -> Option<&Login> {
        let name = format!("{}/{path}/", normalize(host));
        let matching = self
            .logins
            .iter()
            .filter(|(key, _)| name.starts_with(&format!("{key}/")));
        matching
            .max_by_key(|(key, _)| key.len())
            .map(|(_, login)| login)
    }
}

impl Entry {
    /// None if a credential helper has it.
    fn login(self) -> Option<Login> {
        if !self.registrytoken.is_empty() {
            return Some(Login::Bearer(self.registrytoken.into()));
        } else if !self.identitytoken.is_empty() {
            return Some(Login::Refresh(self.identitytoken.into()));
        }
        let joined = BASE64
            .decode(self.auth.trim())
            .ok()
            .and_then(|joined| String::from_utf8(joined).ok());
        let split = joined
            .as_deref()
            .and_then(|joined| joined.trim_end_matches(['\r', '\n']).split_once(':'));
        let (user, password) = split.unwrap_or((&self.username, &self.password));
        (!password.is_empty()).then(|| Login::Password(user.into(), password.into()))
    }
}

/// Old clients wrote a URL, and Docker Hub has three names.
fn normalize(key: &str) -> String {
    let key = key
        .split_once("://")
        .map_or(key, |(_, rest)| rest)
        .trim_end_matches('/');
    match key.trim_end_matches("/v1").trim_end_matches("/v2") {
        "index.docker.io" | "registry-1.docker.io" => "docker.io".into(),
        key => key.to_ascii_lowercase(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_goes_to_its_own_registry_and_path_only() {
        let config = DockerConfig::parse(
            br#"{"auths": {
            "https://index.docker.io/v1/": {"auth": "aHViOmE6Ygo="},
            "r.example": {"username": "all", "password": "p"},
            "r.example/team": {"username": "team", "password": "p"},
            "helped.example": {}
        }}"#,
        )
        .unwrap();
        for (host, path, expected) in [
            ("docker.io", "a", Some("hub")),
            ("r.example", "team/a", Some("team")),
            ("r.example", "teams", Some("all")),
            ("r.example:5000", "a", None),
            ("r.example.org", "a", None),
            ("helped.example", "a", None),
        ] {
            let user = config.stored(host, path).and_then(|login| match login {
                Login::Password(user, _) => Some(user.as_str()),
                Login::Bearer(_) | Login::Refresh(_) => None,
            });
            assert_eq!(user, expected, "{host}/{path}");
        }
    }
}
