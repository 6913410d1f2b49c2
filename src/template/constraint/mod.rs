//! Versions and version constraints as Helm 3.19 has them, in `kubeVersion`, in dependencies and
//! in `semverCompare`.
//!
//! The `semver` crate follows Cargo, which reads neither `>=1.21-0` nor `||` nor a leading `v`.

mod comparison;
#[cfg(test)]
mod tests;
mod version;

use self::comparison::{Comparison, Operator};
pub use self::version::Version;

/// Text that is not what it should be.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("{0:?} is not a semantic version")]
    Version(String),
    #[error("{0:?} is not a version constraint")]
    Constraint(String),
}

/// A set of versions, such as `>=1.2, <2 || 3.x || 4.1 - 4.5`.
#[derive(Clone, Debug)]
pub struct Constraint {
    /// One alternative must hold, with all of its comparisons.
    alternatives: Vec<Vec<Comparison>>,
}

impl Constraint {
    /// Reads a constraint. Empty text is none; `*` admits every release.
    pub fn parse(text: &str) -> Result<Self, Error> {
        let alternatives: Option<_> = text.split("||").map(parse_alternative).collect();
        let alternatives = alternatives.ok_or_else(|| Error::Constraint(text.to_owned()))?;
        Ok(Self { alternatives })
    }

    /// Whether `version` is in the set. A prerelease can only match an alternative that names one.
    pub fn matches(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|comparisons| {
            (!version.is_prerelease() || comparisons.iter().any(Comparison::names_prerelease))
                && comparisons.iter().all(|it| it.matches(version))
        })
    }
}

/// Reads comparisons and ranges that are separated by commas or blanks.
fn parse_alternative(text: &str) -> Option<Vec<Comparison>> {
    let mut comparisons = Vec::new();
    for group in text.split(',') {
        let mut rest = group.trim_ascii();
        // Helm takes a range only at the start, or behind a comma or another range.
        let mut range_allowed = true;
        loop {
            let operator = Operator::strip(rest);
            let (version, after) = next_word(operator.map_or(rest, |(_, after)| after));
            rest = after;
            if let ("-", after) = next_word(rest) {
                if operator.is_some() || !range_allowed {
                    return None;
                }
                let (upper, after) = next_word(after);
                rest = after;
                comparisons.push(Comparison::parse(Operator::GreaterOrEqual, version)?);
                comparisons.push(Comparison::parse(Operator::LessOrEqual, upper)?);
            } else {
                range_allowed = false;
                let operator = operator.map_or(Operator::Equal, |(operator, _)| operator);
                comparisons.push(Comparison::parse(operator, version)?);
            }
            if rest.is_empty() {
                break;
            }
        }
    }
    Some(comparisons)
}

/// The first word, and what follows it without leading blanks.
fn next_word(text: &str) -> (&str, &str) {
    let text = text.trim_ascii_start();
    text.split_once(|c: char| c.is_ascii_whitespace())
        .map_or((text, ""), |(word, rest)| (word, rest.trim_ascii_start()))
}
