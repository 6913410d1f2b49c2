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

/// Whether something that reports the version `reported` has come to `target`, or past it.
///
/// Providers leave out the `v` or the patch number, pick a later patch, and add or shorten suffixes.
/// So only what both versions spell out alike is compared.
pub fn has_reached(reported: &str, target: &str) -> bool {
    let [(have, have_suffix), (want, want_suffix)] = [reported, target].map(|version| {
        let version = without_v(version.trim());
        version.split_at(version.find(['-', '+']).unwrap_or(version.len()))
    });
    let numbers = |text: &str| {
        text.split('.')
            .map(parse_number::<u64>)
            .collect::<Option<Vec<_>>>()
    };
    let Some((have, want)) = numbers(have).zip(numbers(want)).filter(|it| it.0.len() > 1) else {
        return reported == target;
    };
    let mut pairs = have.iter().zip(&want);
    match pairs.find(|(have, want)| have != want) {
        Some((have, want)) => have > want,
        None => have.len() < want.len() || suffix_has_reached(have_suffix, want_suffix),
    }
}

/// Orders suffixes such as `+rke2r1` or `-gke.100` by their numbers, for as long as their words agree.
fn suffix_has_reached(have: &str, want: &str) -> bool {
    let stage = |suffix: &str| {
        let stages = ["-alpha.", "-beta.", "-rc."];
        (stages.iter().position(|it| suffix.starts_with(it))).unwrap_or(stages.len())
    };
    if stage(have) != stage(want) {
        return stage(have) > stage(want);
    }
    let [have, want] = [have, want]
        .map(|it| (it.as_bytes()).chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()));
    let number = |run: &[u8]| str::from_utf8(run).ok()?.parse::<u64>().ok();
    let first_difference = have.zip(want).find(|(have, want)| have != want);
    (first_difference.and_then(|(have, want)| number(have).zip(number(want))))
        .is_none_or(|(have, want)| have >= want)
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
    fn a_reported_version_counts_as_distributions_spell_it() {
        for (reported, target, expected) in [
            ("1.30.4", "v1.30.4+rke2r1", true),
            ("1.33", "v1.33.0", true),
            ("1.33", "v1.33.4", true),
            ("1.32", "v1.33.0", false),
            ("1.33.5-gke.1080000", "v1.33.1", true),
            ("1.33.1-gke.900", "v1.33.1-gke.1000", false),
            ("v1.33.1-eks-4f2a1b0", "v1.33.1", true),
            ("v1.33.1-eks-4f2a1b0", "v1.33.2", false),
            ("v1.30.4+k3s1", "v1.30.4", true),
            ("v1.30.4+rke2r1", "v1.30.4+rke2r2", false),
            ("v1.30.4+rke2r10", "v1.30.4+rke2r9", true),
            ("v1.30.4+k0s", "v1.30.4+k0s.1", true),
            ("v1.30.4+vmware.1", "v1.30.4+vmware.1-fips.1", true),
            ("v1.30.4", "v1.30.40", false),
            ("v1.34.0-rc.1", "v1.34.0", false),
            ("v1.34.0-beta.2", "v1.34.0-rc.1", false),
            ("v1.34.0", "v1.34.0-rc.1", true),
            ("1", "v1.34.0", false),
            ("latest", "v1.34.0", false),
        ] {
            assert_eq!(
                has_reached(reported, target),
                expected,
                "{reported} {target}"
            );
        }
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded::cases(256))]

        #[test]
        fn of_two_versions_one_has_reached_the_other(
            a in r"v?1\.[0-2](\.[0-2])?([-+](rc\.|é|k)[0-9]{0,21}){0,2}",
            b in r"v?1\.[0-2](\.[0-2])?([-+](rc\.|é|k)[0-9]{0,21}){0,2}",
        ) {
            proptest::prop_assert!(has_reached(&a, &a));
            proptest::prop_assert!(has_reached(&a, &b) || has_reached(&b, &a));
        }
    }
}
