//! Versions, read as loosely as Helm reads them.

use std::cmp::Ordering;
use std::fmt;

use super::Error;

/// A semantic version. A leading `v` and leading zeros are allowed, and missing numbers are zero.
///
/// Build metadata and spelling take no part in equality or order.
#[derive(Clone, Debug)]
pub struct Version {
    /// The first number.
    pub major: u64,
    /// The second number.
    pub minor: u64,
    /// The third number.
    pub patch: u64,
    /// What follows `-`, or nothing.
    pub prerelease: String,
    /// What follows `+`, or nothing.
    pub metadata: String,
}

impl Version {
    /// Reads a version such as `1.2.3-rc.1+build` or `v1.2`.
    pub fn parse(text: &str) -> Result<Self, Error> {
        Self::read(text).ok_or_else(|| Error::Version(text.to_owned()))
    }

    fn read(text: &str) -> Option<Self> {
        let spelling = Spelling::split(text)?;
        let mut numbers = [0; 3];
        for (index, digits) in spelling.numbers.split('.').enumerate() {
            *numbers.get_mut(index)? = number(digits)?;
        }
        Some(spelling.with_numbers(numbers))
    }

    pub(super) fn numbers(&self) -> [u64; 3] {
        [self.major, self.minor, self.patch]
    }

    /// Whether it has a prerelease part.
    pub fn is_prerelease(&self) -> bool {
        !self.prerelease.is_empty()
    }

    fn identifiers(&self) -> impl Iterator<Item = Identifier<'_>> {
        let parts = self.prerelease.split('.');
        parts.map(|part| number(part).map_or(Identifier::Word(part), Identifier::Number))
    }
}

/// A part of a prerelease. Numbers come before words.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identifier<'a> {
    Number(u64),
    Word(&'a str),
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.numbers()
            .cmp(&other.numbers())
            .then_with(|| other.is_prerelease().cmp(&self.is_prerelease()))
            .then_with(|| self.identifiers().cmp(other.identifiers()))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version {}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)?;
        if self.is_prerelease() {
            write!(f, "-{}", self.prerelease)?;
        }
        if !self.metadata.is_empty() {
            write!(f, "+{}", self.metadata)?;
        }
        Ok(())
    }
}

/// A version's text with its suffixes checked. The numbers are left to the caller, since a
/// constraint may have wildcards there.
pub(super) struct Spelling<'a> {
    pub numbers: &'a str,
    prerelease: &'a str,
    metadata: &'a str,
}

impl<'a> Spelling<'a> {
    pub fn split(text: &'a str) -> Option<Self> {
        let (text, metadata) = split_suffix(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (numbers, prerelease) = split_suffix(text, '-')?;
        let is_padded = |part: &str| part.len() > 1 && part.starts_with('0') && is_digits(part);
        (!prerelease.split('.').any(is_padded)).then_some(Self {
            numbers,
            prerelease,
            metadata,
        })
    }

    pub fn with_numbers(&self, [major, minor, patch]: [u64; 3]) -> Version {
        Version {
            major,
            minor,
            patch,
            prerelease: self.prerelease.to_owned(),
            metadata: self.metadata.to_owned(),
        }
    }
}

/// Splits off the dotted identifiers behind `mark`, if there are any.
fn split_suffix(text: &str, mark: char) -> Option<(&str, &str)> {
    let Some((head, suffix)) = text.split_once(mark) else {
        return Some((text, ""));
    };
    let is_identifier = |part: &str| {
        !part.is_empty() && part.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
    };
    suffix
        .split('.')
        .all(is_identifier)
        .then_some((head, suffix))
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

pub(super) fn number(text: &str) -> Option<u64> {
    text.parse().ok().filter(|_| is_digits(text))
}
