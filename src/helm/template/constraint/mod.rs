//! Versions and version constraints as Helm 3.19 has them, in `kubeVersion`, in dependencies and
//! in `semverCompare`.
//!
//! The `semver` crate follows Cargo, which reads neither `>=1.21-0` nor `||` nor a leading `v`.

mod comparison;
#[cfg(test)]
mod tests;
mod version;

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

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
        let alternatives: Option<_> = spell_out_ranges(text)
            .split("||")
            .map(parse_alternative)
            .collect();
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

/// Turns `1 - 2` into two comparisons. Helm does that first, and takes `|` for a digit there.
/// So `1||3 - 4` means `>= 1 || 3, <= 4`.
fn spell_out_ranges(text: &str) -> Cow<'_, str> {
    static RANGE: LazyLock<Regex> = LazyLock::new(|| {
        let (number, words) = ("[0-9xX*|]+", r"[[:alnum:]-]+(?:\.[[:alnum:]-]+)*");
        let bound = format!(r"(v?{number}(?:\.{number}){{0,2}}(?:-{words})?(?:\+{words})?)");
        Regex::new(&format!(r"(?-u)\s*{bound}\s+-\s+{bound}\s*")).expect("a valid pattern")
    });
    if text.split_ascii_whitespace().any(|word| word == "-") {
        RANGE.replace_all(text, ">= $1, <= $2 ")
    } else {
        text.into()
    }
}

/// Reads comparisons that are separated by commas or blanks.
fn parse_alternative(text: &str) -> Option<Vec<Comparison>> {
    let mut comparisons = Vec::new();
    for group in text.split(',') {
        let mut rest = group.trim_ascii();
        loop {
            let (operator, after) = Operator::strip(rest).unwrap_or((Operator::Equal, rest));
            let (version, after) = next_word(after);
            comparisons.push(Comparison::parse(operator, version)?);
            rest = after;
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
