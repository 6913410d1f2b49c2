//! Kubernetes versions, and how they compare.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use super::error::NameError;
use super::version::parse_number;

/// The first two numbers of a Kubernetes version. It prints as `1.32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KubernetesMinor {
    pub(super) major: u32,
    pub(super) minor: u32,
}

impl FromStr for KubernetesMinor {
    type Err = NameError;

    /// Reads `1.30`, `v1.30`, `1.30.4` or a distribution's `v1.30.4+rke2r1`.
    fn from_str(text: &str) -> Result<Self, NameError> {
        let parse = || {
            if let Ok(version) = text.parse::<KubernetesVersion>() {
                return Some(version.minor);
            }
            let (major, minor) = without_v(text).split_once('.')?;
            Self::from_digits(major, minor)
        };
        parse().ok_or_else(|| NameError::Kubernetes(text.to_owned()))
    }
}

impl KubernetesMinor {
    /// The minor version after this one.
    #[must_use]
    pub fn next(self) -> Self {
        Self {
            minor: self.minor.saturating_add(1),
            ..self
        }
    }

    pub(super) fn from_digits(major: &str, minor: &str) -> Option<Self> {
        Some(Self {
            major: parse_number(major)?,
            minor: parse_number(minor)?,
        })
    }
}

impl fmt::Display for KubernetesMinor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// A Kubernetes version with its patch number, such as `v1.32.3` or `v1.32.3+rke2r1`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KubernetesVersion {
    minor: KubernetesMinor,
    full: semver::Version,
}

impl FromStr for KubernetesVersion {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        let parse = || {
            let full: semver::Version = without_v(text).parse().ok()?;
            let minor = KubernetesMinor {
                major: full.major.try_into().ok()?,
                minor: full.minor.try_into().ok()?,
            };
            Some(Self { minor, full })
        };
        parse().ok_or_else(|| NameError::KubernetesPatch(text.to_owned()))
    }
}

impl KubernetesVersion {
    /// Its first two numbers.
    pub fn minor(&self) -> KubernetesMinor {
        self.minor
    }

    /// Its third number.
    pub fn patch(&self) -> u64 {
        self.full.patch
    }

    /// Whether a cluster at `current` has to upgrade to get this version.
    ///
    /// As in Cluster API, the build suffix counts, and a suffix that is only different counts as an
    /// upgrade. The exception is an earlier build of the same distribution, such as `rke2r1` after `rke2r2`.
    pub fn is_upgrade_from(&self, current: &Self) -> bool {
        let [new, old] =
            [self, current].map(|it| it.full.build.split_terminator('.').collect::<Vec<_>>());
        let mut parts = new
            .iter()
            .zip(&old)
            .map(|(new, old)| compare_build(new, old));
        let by_build = parts
            .find(|it| it.is_ne())
            .unwrap_or(new.len().cmp(&old.len()));
        self.full
            .cmp_precedence(&current.full)
            .then(by_build)
            .is_gt()
    }
}

/// Compares one part of two build suffixes. Unrelated parts make the new one the greater.
fn compare_build(new: &str, old: &str) -> Ordering {
    fn split(part: &str) -> (&str, Option<u64>) {
        let name = part.trim_end_matches(|c: char| c.is_ascii_digit());
        (name, part[name.len()..].parse().ok())
    }
    match (split(new), split(old)) {
        ((name, new), (old_name, old)) if name == old_name => new.cmp(&old),
        (("", _), _) => Ordering::Less,
        _ => Ordering::Greater,
    }
}

impl fmt::Display for KubernetesVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.full)
    }
}

/// Whether two objects report the same version. Providers differ on the `v`, and some leave out the build suffix.
pub fn is_same_version(a: &str, b: &str) -> bool {
    let [a, b] = [a, b].map(|version| without_v(version).splitn(2, '+'));
    a.zip(b).all(|(a, b)| a == b)
}

fn without_v(version: &str) -> &str {
    version.strip_prefix('v').unwrap_or(version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_upgrade_is_what_cluster_api_takes_for_one() {
        for (from, to, is_upgrade) in [
            ("v1.34.9", "1.34.10", true),
            ("v1.34.10", "v1.34.9+rke2r2", false),
            ("v1.34.1", "v1.34.1", false),
            ("v1.34.1-rc.1", "v1.34.1", true),
            ("v1.34.1+rke2r1", "v1.34.1+rke2r2", true),
            ("v1.34.1+rke2r9", "v1.34.1+rke2r10", true),
            ("v1.34.1+rke2r2", "v1.34.1+rke2r1", false),
            ("v1.34.1+rke2r2", "v1.34.1+rke2r2", false),
            ("v1.34.1+rke2r2", "v1.34.1", false),
            ("v1.34.1", "v1.34.1+k3s1", true),
            ("v1.34.1+k3s1", "v1.34.1+fips", true),
            ("v1.34.1+fips", "v1.34.1+7", false),
            ("v1.34.1+vmware.2", "v1.34.1+vmware.10", true),
            ("v1.34.1+vmware.2", "v1.34.1+vmware.2.1", true),
            ("v1.34.1+vmware.2", "v1.34.1+vmware.1.5", false),
        ] {
            let [old, new] = [from, to].map(|it| it.parse::<KubernetesVersion>().unwrap());
            assert_eq!(new.is_upgrade_from(&old), is_upgrade, "{from} to {to}");
        }
    }

    #[test]
    fn a_reported_version_may_lack_the_v_and_the_suffix() {
        assert!(is_same_version("1.30.4", "v1.30.4+rke2r1"));
        assert!(!is_same_version("v1.30.4+rke2r1", "v1.30.4+rke2r2"));
        assert!(!is_same_version("v1.30.4", "v1.30.40"));
    }
}
