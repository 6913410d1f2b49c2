//! The SOURCE and RELEASE arguments: where releases are.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use crate::release::{NameError, ReleaseName};

/// A place that has releases.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    Folder(PathBuf),
    GitHub {
        owner: String,
        repository: String,
    },
    /// `host/path`.
    Oci(String),
}

/// A place, and perhaps one release of it. A folder does not say which it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub place: Place,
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

impl Location {
    /// Reads either.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let Some((scheme, path)) = text.split_once("://") else {
            return Ok(Self {
                place: Place::Folder(text.into()),
                name: None,
            });
        };
        let path = path.trim_end_matches('/');
        let parts: Vec<&str> = path.split('/').collect();
        let (place, tag) = match (scheme, parts.as_slice()) {
            _ if parts.contains(&"") => return Err(Error::Release),
            ("github", &[owner, repository, ref tag @ ..]) if tag.len() <= 1 => (
                Place::GitHub {
                    owner: owner.into(),
                    repository: repository.into(),
                },
                tag.first().copied(),
            ),
            ("oci", [_, .., last]) => match path.rsplit_once(':').filter(|_| last.contains(':')) {
                Some((repository, tag)) => (Place::Oci(repository.into()), Some(tag)),
                None => (Place::Oci(path.into()), None),
            },
            _ => return Err(Error::Release),
        };
        Ok(Self {
            place,
            name: tag.map(ReleaseName::parse).transpose()?,
        })
    }
}

/// One release.
impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let location = Self::parse(text)?;
        let is_one = location.name.is_some() || matches!(location.place, Place::Folder(_));
        is_one.then_some(location).ok_or(Error::Release)
    }
}

impl FromStr for Place {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let location = Location::parse(text)
            .ok()
            .filter(|location| location.name.is_none());
        location.map(|location| location.place).ok_or(Error::Source)
    }
}

impl fmt::Display for Place {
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
            let Location { place, name } = release.parse().unwrap();
            assert_eq!(
                (place.to_string(), name.unwrap().to_string()),
                (source.into(), "demo-web-1-32-v1".into())
            );
            assert_eq!(source.parse(), Ok(place));
            assert_eq!(source.parse::<Location>(), Err(Error::Release));
            assert_eq!(release.parse::<Place>(), Err(Error::Source));
            let untagged = format!("{source}{separator}latest").parse::<Location>();
            assert_eq!(untagged, Err(NameError::Release("latest".into()).into()));
        }
        for wrong in [
            "github:///stacks/demo-web-1-32-v1",
            "https://acme/stacks/demo-web-1-32-v1",
            "oci://host:5000",
        ] {
            assert_eq!(Location::parse(wrong), Err(Error::Release), "{wrong}");
        }
    }
}
