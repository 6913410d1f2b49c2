//! The SOURCE and RELEASE arguments: where releases are.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use crate::release::{NameError, ReleaseName};

/// Where a source is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SourceAddress {
    Folder(PathBuf),
    GitHub {
        owner: String,
        repository: String,
    },
    /// `host/path`.
    Oci(String),
}

/// A source, and perhaps one release of it. A folder does not say which it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    pub source: SourceAddress,
    pub name: Option<ReleaseName>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("expected a folder, github://owner/repository/tag or oci://host/path:tag")]
    Release,
    #[error("expected a folder, github://owner/repository or oci://host/path")]
    Source,
    #[error(transparent)]
    Tag(#[from] NameError),
}

impl Address {
    /// Reads either.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let Some((scheme, path)) = text.split_once("://") else {
            return Ok(Self {
                source: SourceAddress::Folder(text.into()),
                name: None,
            });
        };
        let path = path.trim_end_matches('/');
        let parts: Vec<&str> = path.split('/').collect();
        let (source, tag) = match (scheme, parts.as_slice()) {
            _ if parts.contains(&"") => return Err(Error::Release),
            ("github", &[owner, repository, ref tag @ ..]) if tag.len() <= 1 => (
                SourceAddress::GitHub {
                    owner: owner.into(),
                    repository: repository.into(),
                },
                tag.first().copied(),
            ),
            ("oci", [_, .., last]) => match path.rsplit_once(':').filter(|_| last.contains(':')) {
                Some((repository, tag)) => (SourceAddress::Oci(repository.into()), Some(tag)),
                None => (SourceAddress::Oci(path.into()), None),
            },
            _ => return Err(Error::Release),
        };
        Ok(Self {
            source,
            name: tag.map(ReleaseName::parse).transpose()?,
        })
    }
}

/// One release.
impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let address = Self::parse(text)?;
        let is_one = address.name.is_some() || matches!(address.source, SourceAddress::Folder(_));
        is_one.then_some(address).ok_or(Error::Release)
    }
}

impl FromStr for SourceAddress {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let address = Address::parse(text)
            .ok()
            .filter(|address| address.name.is_none());
        address.map(|address| address.source).ok_or(Error::Source)
    }
}

impl fmt::Display for SourceAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(path) => path.display().fmt(f),
            Self::GitHub { owner, repository } => write!(f, "github://{owner}/{repository}"),
            Self::Oci(repository) => write!(f, "oci://{repository}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_needs_its_tag_and_a_source_has_none() {
        for (source, separator) in [("github://acme/stacks", '/'), ("oci://host:5000/a/b", ':')] {
            let release = format!("{source}{separator}demo-web-1-32-v1");
            let Address {
                source: parsed,
                name,
            } = release.parse().unwrap();
            assert_eq!(
                (parsed.to_string(), name.unwrap().to_string()),
                (source.into(), "demo-web-1-32-v1".into())
            );
            assert_eq!(source.parse(), Ok(parsed));
            assert_eq!(source.parse::<Address>(), Err(Error::Release));
            assert_eq!(release.parse::<SourceAddress>(), Err(Error::Source));
            let untagged = format!("{source}{separator}latest").parse::<Address>();
            assert_eq!(untagged, Err(NameError::Release("latest".into()).into()));
        }
        for wrong in [
            "github:///stacks/demo-web-1-32-v1",
            "https://acme/stacks/demo-web-1-32-v1",
            "oci://host:5000",
        ] {
            assert_eq!(Address::parse(wrong), Err(Error::Release), "{wrong}");
        }
    }
}
