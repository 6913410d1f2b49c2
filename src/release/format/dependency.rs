//! A chart that a release names but does not bundle.

use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use url::Url;

use super::checksums;
use crate::helm::{Constraint, Dependency, Version};

const ASSET_PREFIX: &str = "dependency-";

/// Whether the asset is the copy of a dependency.
pub fn is_dependency_asset(name: &str) -> bool {
    name.starts_with(ASSET_PREFIX)
}

/// The tarball of each dependency, or why it could not be had.
pub type Downloads = BTreeMap<ChartRef, Result<Bytes, String>>;

/// Gets the charts that a release does not bundle.
pub trait ChartDownloader {
    /// One entry for each chart that is `wanted`.
    fn download_each(&mut self, wanted: &[ChartRef]) -> Downloads;
}

/// A chart in a chart repository.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ChartRef {
    /// The repository's `http`, `https` or `oci` URL, without a final slash.
    pub repository: String,
    /// The chart's name in the repository's index.
    pub name: String,
    /// An exact version or a range, in Helm's notation.
    pub version: String,
}

/// Why a dependency cannot be fetched. No message quotes a URL, which may hold a password.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unfetchable {
    #[error("names no repository")]
    NoRepository,
    #[error("lies in a folder of its author's machine")]
    Local,
    #[error("names its repository by an alias of its author's Helm configuration")]
    Alias,
    #[error("has a repository that is not an http, https or oci URL")]
    NotHttp,
    #[error("has credentials in its repository's URL")]
    Credentials,
    #[error("has the version {0:?}, which is neither a version nor a range")]
    Version(String),
}

impl Unfetchable {
    /// The key of the dependency that is to blame.
    pub fn key(&self) -> &'static str {
        match self {
            Self::Version(_) => "version",
            _ => "repository",
        }
    }
}

impl ChartRef {
    pub(crate) fn new(repository: &str, name: &str, version: &str) -> Result<Self, Unfetchable> {
        if repository.is_empty() {
            return Err(Unfetchable::NoRepository);
        }
        if repository.starts_with('@') || repository.starts_with("alias:") {
            return Err(Unfetchable::Alias);
        }
        if repository.starts_with("file:") {
            return Err(Unfetchable::Local);
        }
        let url = Url::parse(repository).map_err(|_| Unfetchable::NotHttp)?;
        match url.scheme() {
            "http" | "https" | "oci" => {}
            _ => return Err(Unfetchable::NotHttp),
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Unfetchable::Credentials);
        }
        Constraint::parse(version).map_err(|_| Unfetchable::Version(version.to_owned()))?;
        Ok(Self {
            repository: url.as_str().trim_end_matches('/').to_owned(),
            name: name.to_owned(),
            version: version.to_owned(),
        })
    }

    /// An extra chart of a stack. The error completes "the chart …".
    pub fn parse(repository: &str, name: &str, version: &str) -> Result<Self, String> {
        Self::new(repository, name, version).map_err(|why| why.to_string())
    }

    /// The asset name of this chart's copy in a mirrored release. Mirrors store this name. Changing
    /// it needs a migration.
    pub fn asset_name(&self) -> String {
        let identity = checksums::of(
            format!("{}\n{}\n{}", self.repository, self.name, self.version).as_bytes(),
        );
        // Without dashes, no name can be taken for the class or the addon asset.
        let name: String = self
            .name
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .take(64)
            .collect();
        format!("{ASSET_PREFIX}{name}-{}.tgz", &identity[..16])
    }

    /// The chart that a dependency names, if it is in a repository.
    pub fn of(dependency: &Dependency) -> Option<Self> {
        Self::new(
            &dependency.repository,
            &dependency.name,
            &dependency.version,
        )
        .ok()
    }

    /// Whether a chart with this name and version is the one that is meant.
    pub fn is_met_by(&self, name: &str, version: &str) -> bool {
        let in_range = Constraint::parse(&self.version).is_ok_and(|range| {
            Version::parse(version).is_ok_and(|version| range.matches(&version))
        });
        name == self.name && in_range
    }
}

impl fmt::Display for ChartRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} from {}", self.name, self.version, self.repository)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_final_slash_names_the_same_repository() {
        let [with, without] = ["https://example.org/charts/", "https://example.org/charts"]
            .map(|repository| ChartRef::new(repository, "cni", "1.2.3").unwrap());
        assert_eq!(with, without);
        assert_eq!(
            with.to_string(),
            "cni 1.2.3 from https://example.org/charts"
        );
    }

    #[test]
    fn exact_versions_and_ranges_are_met() {
        for (wanted, found, met) in [
            ("1.2.3", "1.2.3", true),
            ("1.2.3", "v1.2.3", true),
            ("1.2.3", "1.2.4", false),
            ("~1.2", "1.2.9", true),
            (">=1.0.0 <2.0.0", "2.0.0", false),
        ] {
            let reference = ChartRef::new("https://example.org", "cni", wanted).unwrap();
            assert_eq!(reference.is_met_by("cni", found), met, "{wanted} {found}");
            assert!(!reference.is_met_by("csi", found));
        }
    }

    #[test]
    fn what_cannot_be_fetched_is_refused() {
        for (repository, why) in [
            ("", Unfetchable::NoRepository),
            ("file://../cni", Unfetchable::Local),
            ("@stable", Unfetchable::Alias),
            ("alias:stable", Unfetchable::Alias),
            ("s3://bucket", Unfetchable::NotHttp),
            ("example.org", Unfetchable::NotHttp),
            ("https://me:secret@example.org", Unfetchable::Credentials),
        ] {
            assert_eq!(ChartRef::new(repository, "cni", "1.0.0"), Err(why));
        }
        let latest = ChartRef::new("https://example.org", "cni", "latest");
        assert_eq!(latest, Err(Unfetchable::Version("latest".into())));
    }
}
