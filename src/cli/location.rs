//! The RELEASE argument: where a release is.

use std::path::PathBuf;
use std::str::FromStr;

use crate::release::{NameError, ReleaseName};

/// A folder of assets, or `github://owner/repository/tag`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Folder(PathBuf),
    GitHub {
        owner: String,
        repository: String,
        name: ReleaseName,
    },
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("expected a folder or github://owner/repository/tag")]
    Form,
    #[error(transparent)]
    Tag(#[from] NameError),
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let Some((scheme, path)) = text.split_once("://") else {
            return Ok(Self::Folder(text.into()));
        };
        let parts: Vec<&str> = path.trim_end_matches('/').split('/').collect();
        match (scheme, parts.as_slice()) {
            ("github", &[owner, repository, tag]) if !parts.contains(&"") => Ok(Self::GitHub {
                owner: owner.to_owned(),
                repository: repository.to_owned(),
                name: ReleaseName::parse(tag)?,
            }),
            _ => Err(Error::Form),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_needs_all_three_parts() {
        let expected = Location::GitHub {
            owner: "acme".into(),
            repository: "stacks".into(),
            name: ReleaseName::parse("demo-web-1-32-v1").unwrap(),
        };
        assert_eq!(
            "github://acme/stacks/demo-web-1-32-v1".parse(),
            Ok(expected)
        );
        for wrong in [
            "github://acme/stacks",
            "github:///stacks/demo-web-1-32-v1",
            "https://acme/stacks/demo-web-1-32-v1",
        ] {
            assert_eq!(wrong.parse::<Location>(), Err(Error::Form), "{wrong}");
        }
        let untagged = "github://acme/stacks/latest".parse::<Location>();
        assert_eq!(untagged, Err(NameError::Release("latest".into()).into()));
    }
}
