//! The name of a repository: `host[:port]/path`.

use std::fmt;

use url::Url;

use crate::source::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Name {
    /// With its port, in lower case.
    pub host: String,
    pub path: String,
}

impl Name {
    /// No message quotes the text, which may hold a password.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let invalid = |why: &str| {
            Error::InvalidSource(format!(
                "the OCI repository {why}; write it as registry.example.org/team/stacks"
            ))
        };
        let text = text
            .strip_prefix("oci://")
            .or_else(|| text.strip_prefix("https://"))
            .unwrap_or(text);
        let (host, path) = text
            .trim_end_matches('/')
            .split_once('/')
            .ok_or_else(|| invalid("has no path"))?;
        let is_host = host
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-.:[]".contains(&byte));
        if !is_host || host.ends_with(':') || Url::parse(&format!("https://{host}")).is_err() {
            return Err(invalid("does not start with a host"));
        }
        let is_part = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part
                    .bytes()
                    .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'_' | b'-'))
        };
        if !path.split('/').all(is_part) {
            return Err(invalid(
                "may have only lower-case letters, digits, '.', '_' and '-' in its path, and no tag",
            ));
        }
        Ok(Self {
            host: host.to_ascii_lowercase(),
            path: path.to_owned(),
        })
    }

    /// Where its API is. Docker Hub's is not under the name that people use.
    pub fn api_host(&self) -> &str {
        match self.host.as_str() {
            "docker.io" | "index.docker.io" => "registry-1.docker.io",
            host => host,
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.host, self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_steer_a_url() {
        let parsed = |text| {
            Name::parse(text)
                .map(|name| name.to_string())
                .map_err(|error| error.to_string())
        };
        assert_eq!(
            parsed("oci://Registry.example:5000/a/b_c/").unwrap(),
            "registry.example:5000/a/b_c"
        );
        assert_eq!(parsed("[::1]:5000/a").unwrap(), "[::1]:5000/a");
        for wrong in [
            "host",
            "host/",
            "/a",
            "me:hunter2@host/a",
            "host/a/../b",
            "host/a?x",
            "host/a:v1",
            "host/A",
            "host//a",
            "http://host/a",
        ] {
            assert!(
                parsed(wrong).is_err_and(|message| !message.contains("hunter2")),
                "{wrong}"
            );
        }
    }
}
