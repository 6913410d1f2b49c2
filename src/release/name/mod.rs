//! The name of a release, `<provider>-<name>-<major>-<minor>-<version>`, and its spellings.

pub mod error;
pub mod kubernetes;
pub mod version;

use std::fmt;

use error::{MAX_PART_LENGTH, NameError};
use kubernetes::KubernetesMinor;
use version::Version;

/// A release's name without its version: `openstack-scs-1-27`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Series {
    /// Provider and name, joined. Both may hold dashes, so a tag does not say where one ends.
    stack: String,
    kubernetes: KubernetesMinor,
}

impl Series {
    /// The name of its release of this version.
    pub fn release(&self, version: Version) -> ReleaseName {
        let series = self.clone();
        ReleaseName { series, version }
    }

    /// The series that a ClusterStack with these fields asks for.
    pub fn new(provider: &str, name: &str, kubernetes_version: &str) -> Result<Self, NameError> {
        for (field, value) in [("provider", provider), ("name", name)] {
            if value.len() > MAX_PART_LENGTH || !is_dns_name(value) {
                let value = value.to_owned();
                return Err(NameError::Part { field, value });
            }
        }
        Ok(Self {
            stack: format!("{provider}-{name}"),
            kubernetes: kubernetes_version.parse()?,
        })
    }

    /// The Kubernetes version that every release of the series is for.
    pub fn kubernetes(&self) -> KubernetesMinor {
        self.kubernetes
    }

    /// Whether the other is the same stack, for whichever Kubernetes version.
    pub fn is_same_stack(&self, other: &Self) -> bool {
        self.stack == other.stack
    }

    /// The version that `tag` names, if it is a release of this series.
    pub fn version_of(&self, tag: &str) -> Option<Version> {
        let name = ReleaseName::parse(tag).ok()?;
        (name.series == *self).then_some(name.version)
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        let (rest, minor) = text.rsplit_once('-')?;
        let (stack, major) = rest.rsplit_once('-')?;
        let kubernetes = KubernetesMinor::from_digits(major, minor)?;
        let has_both_parts = stack.contains('-') && stack.len() <= 2 * MAX_PART_LENGTH + 1;
        (has_both_parts && is_dns_name(stack)).then(|| Self {
            stack: stack.to_owned(),
            kubernetes,
        })
    }
}

fn is_dns_name(text: &str) -> bool {
    text.split('.').all(|label| {
        !label.is_empty()
            && !label.starts_with('-')
            && !label.ends_with('-')
            && (label.bytes()).all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    })
}

impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let KubernetesMinor { major, minor } = self.kubernetes;
        write!(f, "{}-{major}-{minor}", self.stack)
    }
}

/// The identity of a release. It prints as its [`object_name`](Self::object_name).
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ReleaseName {
    /// Which stack, and for which Kubernetes version.
    pub series: Series,
    /// Which release of that series.
    pub version: Version,
}

impl ReleaseName {
    /// Whether it is known to come after `other` in their stack. Nothing orders the hashes of one minor version.
    pub fn is_later_than(&self, other: &Self) -> bool {
        let are_ordered = self.version.is_ordered() && other.version.is_ordered();
        self > other && (are_ordered || self.series != other.series)
    }

    /// Reads a tag, the name of a ClusterStackRelease or the name of a ClusterClass.
    pub fn parse(text: &str) -> Result<Self, NameError> {
        // A version holds at most two dashes. No name splits in two ways,
        // because a series ends in a number and a channel starts with a letter.
        text.rmatch_indices('-')
            .take(3)
            .find_map(|(dash, _)| {
                Some(Self {
                    version: text[dash + 1..].parse().ok()?,
                    series: Series::parse(&text[..dash])?,
                })
            })
            .ok_or_else(|| NameError::Release(text.to_owned()))
    }

    /// The name of its ClusterStackRelease: `docker-scs-1-32-v0-sha-abc1234`. This name is stored.
    /// Changing it needs a migration.
    pub fn object_name(&self) -> String {
        format!("{}-{}", self.series, self.version.dashed())
    }

    /// The name of its ClusterClass, to put in a Cluster: `docker-scs-1-32-v0-sha.abc1234`.
    /// Clusters refer to this name. Changing it needs a migration.
    pub fn class_name(&self) -> String {
        format!("{}-{}", self.series, self.version)
    }

    /// The tags that it may be published under, the usual spelling first. Published releases have
    /// these tags. Changing them needs a migration.
    pub fn tags(&self) -> Vec<String> {
        let mut tags = vec![self.object_name(), self.class_name()];
        tags.dedup();
        tags
    }
}

impl fmt::Display for ReleaseName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.object_name())
    }
}

#[cfg(test)]
mod tests;
