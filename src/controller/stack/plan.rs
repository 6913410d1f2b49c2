//! Which releases a ClusterStack wants, and which it gives up.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::{Version, newest};

/// What the spec asks for.
pub struct Wanted {
    pub versions: BTreeSet<Version>,
    /// Whether the newest stable release is wanted too.
    pub subscribed: bool,
}

/// A ClusterStackRelease that the stack owns.
#[derive(Clone, Debug)]
pub struct Owned {
    pub version: Version,
    pub created: Timestamp,
    pub ready: bool,
    /// Its class has been applied, although it may not be ready just now.
    pub applied: bool,
    pub in_use: bool,
    /// Why no cluster should move to it, if it is blocked or withdrawn.
    pub ban: Option<Problem>,
}

impl Owned {
    /// What [`newest`] compares.
    pub fn age(&self) -> (&Version, Timestamp) {
        (&self.version, self.created)
    }

    pub fn is_blocked(&self) -> bool {
        (self.ban.as_ref()).is_some_and(|it| it.reason == Reason::ReleaseBlocked)
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Plan {
    /// The releases that must exist. The stack is ready only when they are.
    pub wanted: BTreeSet<Version>,
    /// The releases that exist and are no longer wanted.
    pub surplus: Vec<Version>,
}

/// `published` is the source's stable versions that are not blocked, or `None` while they cannot be listed.
pub fn plan(
    wanted_by_spec: &Wanted,
    published: Option<&BTreeSet<Version>>,
    owned: &[Owned],
) -> Plan {
    let mut wanted = wanted_by_spec.versions.clone();
    // A withdrawn release could never be fetched again, so it stays beside the newest that is not.
    let unblocked = owned.iter().filter(|release| !release.is_blocked());
    let tests: [fn(&&Owned) -> bool; 3] = [
        |release| release.ready,
        |release| release.applied,
        |release| release.ready && release.ban.is_none(),
    ];
    let newest_that = |test| newest(unblocked.clone().filter(test), Owned::age);
    let mut kept: Vec<_> = tests.into_iter().filter_map(newest_that).collect();
    match published {
        Some(published) if wanted_by_spec.subscribed => {
            wanted.extend(newest(published.iter(), |it| (it, ())).cloned())
        }
        // Keep the newest release, which may be the one that the last listing named.
        None if wanted_by_spec.subscribed => {
            kept.extend(newest_that(|release| release.version.is_stable()))
        }
        _ => {}
    }
    let is_surplus = |release: &&Owned| {
        !release.in_use
            && !wanted.contains(&release.version)
            && kept.iter().all(|kept| kept.version != release.version)
    };
    let surplus = owned
        .iter()
        .filter(is_surplus)
        .map(|release| release.version.clone())
        .collect();
    Plan { wanted, surplus }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn versions(list: &str) -> BTreeSet<Version> {
        list.split_whitespace()
            .map(|version| version.parse().unwrap())
            .collect()
    }

    /// `owned` is in order of creation; `+` marks a ready release, `~` one that was ready, `*` one in use,
    /// `!` one that is blocked and `?` one that is withdrawn.
    /// `auto` in `spec` subscribes. The result is `wanted / surplus`.
    fn planned(spec: &str, published: Option<&str>, owned: &str) -> String {
        let wanted_by_spec = Wanted {
            versions: versions(&spec.replace("auto", "")),
            subscribed: spec.contains("auto"),
        };
        let owned: Vec<_> = (0..)
            .zip(owned.split_whitespace())
            .map(|(second, word)| Owned {
                version: word
                    .trim_end_matches(['+', '*', '~', '!', '?'])
                    .parse()
                    .unwrap(),
                created: Timestamp::from_second(second).unwrap(),
                ready: word.contains('+'),
                applied: word.contains(['+', '~']),
                in_use: word.contains('*'),
                ban: [
                    ('!', Reason::ReleaseBlocked),
                    ('?', Reason::ReleaseWithdrawn),
                ]
                .into_iter()
                .find(|(mark, _)| word.contains(*mark))
                .map(|(_, reason)| Problem::retry(reason, "")),
            })
            .collect();
        let Plan { wanted, surplus } =
            plan(&wanted_by_spec, published.map(versions).as_ref(), &owned);
        let words = |list: Vec<Version>| {
            list.iter()
                .map(Version::to_string)
                .collect::<Vec<_>>()
                .join(" ")
        };
        format!(
            "{} / {}",
            words(wanted.into_iter().collect()),
            words(surplus)
        )
        .trim()
        .to_owned()
    }

    #[test]
    fn plans() {
        for (why, spec, published, owned, expected) in [
            (
                "numbers compare as numbers",
                "auto",
                Some("v9 v10"),
                "",
                "v10 /",
            ),
            (
                "named versions need no listing",
                "auto v1",
                None,
                "",
                "v1 /",
            ),
            (
                "without a subscription nothing is added",
                "v1",
                Some("v1 v2"),
                "",
                "v1 /",
            ),
            (
                "the old one serves until the new one is ready",
                "auto",
                Some("v1 v2"),
                "v1+ v2",
                "v2 /",
            ),
            (
                "also through a passing failure",
                "auto",
                Some("v1 v2"),
                "v1~ v2",
                "v2 /",
            ),
            ("then it goes", "auto", Some("v1 v2"), "v1+ v2+", "v2 / v1"),
            (
                "unless it is in use",
                "auto",
                Some("v1 v2"),
                "v1+* v2+",
                "v2 /",
            ),
            (
                "a failed listing removes nothing that it had named",
                "auto",
                None,
                "v1+ v2",
                "/",
            ),
            (
                "a withdrawn release that never worked goes",
                "auto",
                Some("v1"),
                "v1+ v2",
                "v1 / v2",
            ),
            (
                "one that was never found goes without the source",
                "v1",
                None,
                "v1+ v99",
                "v1 / v99",
            ),
            (
                "a blocked release goes",
                "auto",
                Some("v1"),
                "v1+ v2+!",
                "v1 / v2",
            ),
            ("unless a cluster has it", "", None, "v1+ v2+*!", "/"),
            (
                "a withdrawn one stays, and the one before it",
                "",
                None,
                "v1+ v2+ v3+?",
                "/ v1",
            ),
            (
                "among hashes the later one is newer",
                "v0-sha.a",
                None,
                "v0-sha.b+ v0-sha.a+",
                "v0-sha.a / v0-sha.b",
            ),
        ] {
            assert_eq!(planned(spec, published, owned), expected, "{why}");
        }
    }
}
