//! Chart repositories that stand in for others.

use std::fmt;
use std::str::FromStr;

use url::Url;

use crate::source::{Error, http};

/// `PREFIX=URL`: what lies under `PREFIX` is read from the same path under `URL`.
///
/// With the prefix `*`, `URL` is the one repository that has every chart.
#[derive(Clone, PartialEq, Eq)]
pub struct Mirror {
    /// Normalised, without a final slash. `None` is `*`.
    prefix: Option<String>,
    url: Url,
}

impl Mirror {
    pub(in crate::source) fn url(&self) -> &Url {
        &self.url
    }
}

impl FromStr for Mirror {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid = |cause: &str| {
            Error::InvalidSource(format!(
                "{cause}; write a mirror as https://charts.example.org=https://mirror.example.org/charts, or with * before the ="
            ))
        };
        let plain = |text: &str| {
            let url = Url::parse(text).ok()?;
            let is_known = matches!(url.scheme(), "http" | "https" | "oci");
            (is_known && url.query().is_none() && url.fragment().is_none()).then_some(url)
        };
        let (prefix, url) = (text.split_once('=')).ok_or_else(|| invalid("there is no ="))?;
        let prefix = match plain(prefix) {
            Some(prefix) => Some(prefix.as_str().trim_end_matches('/').to_owned()),
            None if prefix == "*" => None,
            None => return Err(invalid("the prefix is no http, https or oci URL")),
        };
        let url = plain(url)
            .ok_or_else(|| invalid("the mirror is no http, https or oci URL, or has a query"))?;
        Ok(Self { prefix, url })
    }
}

impl fmt::Debug for Mirror {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = self.prefix.as_deref().unwrap_or("*");
        write!(f, "{prefix}={}", http::shown(&self.url))
    }
}

/// Where to read `repository`.
pub(super) fn for_repository(mirrors: &[Mirror], repository: Url) -> Url {
    let for_any = || mirrors.iter().rfind(|mirror| mirror.prefix.is_none());
    rewrite(mirrors, &repository)
        .or_else(|| for_any().map(|mirror| mirror.url.clone()))
        .unwrap_or(repository)
}

/// `url` at the mirror with the longest prefix that it lies under.
pub(super) fn rewrite(mirrors: &[Mirror], url: &Url) -> Option<Url> {
    let matching = mirrors.iter().filter_map(|mirror| {
        // A parsed URL has no `..` left, so the rest cannot climb out of the mirror's path.
        let rest = url.as_str().strip_prefix(mirror.prefix.as_deref()?)?;
        (rest.is_empty() || rest.starts_with('/')).then_some((mirror, rest))
    });
    let (mirror, rest) = matching.min_by_key(|(_, rest)| rest.len())?;
    let base = mirror.url.as_str().trim_end_matches('/');
    Url::parse(&format!("{base}{rest}")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_prefix_of_whole_segments_wins() {
        let mirrors = [
            "*=https://m.example/all",
            "https://a.example/=https://m.example/a/",
            "https://a.example/stable=https://m.example/s",
        ]
        .map(|text| text.parse().unwrap());
        for (repository, path) in [
            ("https://A.example:443", "/a/"),
            ("https://a.example/stable", "/s"),
            ("https://a.example/stable/old", "/s/old"),
            ("https://a.example/stable2", "/a/stable2"),
            ("https://a.example/stable/../%2e%2e/up", "/a/up"),
            ("https://a.example.org/x", "/all"),
        ] {
            let found = for_repository(&mirrors, repository.parse().unwrap());
            assert_eq!(found.as_str(), format!("https://m.example{path}"));
        }
    }

    #[test]
    fn a_password_is_printed_neither_in_a_mirror_nor_in_its_refusal() {
        let url = "https://user:hunter2@m.example";
        let mirror: Mirror = format!("*={url}").parse().unwrap();
        assert_eq!(format!("{mirror:?}"), "*=https://m.example/");
        for text in [url, &format!("a.example={url}"), &format!("*={url}?q")] {
            let message = text.parse::<Mirror>().unwrap_err().to_string();
            assert!(!message.contains("hunter2"), "{message}");
        }
    }
}
