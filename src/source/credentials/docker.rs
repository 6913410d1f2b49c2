//! The logins in a Docker `config.json`.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::Deserialize;

use super::login::Login;
use crate::source::Error;

/// By `host` or `host/path`.
#[derive(Clone, Default)]
pub(super) struct DockerConfig(BTreeMap<String, Login>);

#[derive(Deserialize)]
struct File {
    auths: Option<BTreeMap<String, Entry>>,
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
        let text = crate::engine::yaml::decode(content).unwrap_or_default();
        let file: File = serde_json::from_str(&text).map_err(|_| {
            Error::Credentials("the Docker config is not JSON with a map under \"auths\"")
        })?;
        let entries = file.auths.into_iter().flatten();
        Ok(Self(
            entries
                .filter_map(|(key, entry)| Some((normalize(&key), entry.login()?)))
                .collect(),
        ))
    }

    /// The login whose key is the longest start of the repository's name.
    pub fn login(&self, host: &str, path: &str) -> Option<&Login> {
        let name = format!("{}/{path}/", normalize(host));
        let matching = self
            .0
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
            let user = config.login(host, path).and_then(|login| match login {
                Login::Password(user, _) => Some(user.as_str()),
                Login::Bearer(_) | Login::Refresh(_) => None,
            });
            assert_eq!(user, expected, "{host}/{path}");
        }
    }
}
