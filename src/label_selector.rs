//! Label selectors as text.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use kube::core::{Expression, Selector, SelectorExt};

use crate::digest::digest;

/// A label selector, as `kubectl -l` takes it.
#[derive(Clone, Debug, Default)]
pub struct LabelSelector(pub Selector);

/// The text is no label selector.
#[derive(Debug, thiserror::Error)]
#[error("{0:?} is none of key, !key, key=value, key!=value, key in (a,b) and key notin (a,b)")]
pub struct InvalidSelector(String);

impl FromStr for LabelSelector {
    type Err = InvalidSelector;

    fn from_str(text: &str) -> Result<Self, InvalidSelector> {
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut is_in_set = false;
        let terms = text.split(|c| {
            is_in_set = c == '(' || (is_in_set && c != ')');
            c == ',' && !is_in_set
        });
        let terms = terms.map(|term| parse(term).ok_or_else(|| InvalidSelector(term.into())));
        terms.collect::<Result<_, _>>().map(Self)
    }
}

fn parse(term: &str) -> Option<Expression> {
    let word = |text: &str| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
        text.trim()
            .chars()
            .all(is_plain)
            .then(|| text.trim().to_owned())
    };
    let keyed = |key: &str, make: &dyn Fn(String) -> Expression| {
        word(key).filter(|key| !key.is_empty()).map(make)
    };
    if let Some((head, set)) = term.split_once('(') {
        let set = set.trim_end().strip_suffix(')')?.split(',').map(word);
        let set: BTreeSet<_> = set.collect::<Option<_>>()?;
        return match head.split_whitespace().collect::<Vec<_>>()[..] {
            [key, "in"] => keyed(key, &|key| Expression::In(key, set.clone())),
            [key, "notin"] => keyed(key, &|key| Expression::NotIn(key, set.clone())),
            _ => None,
        };
    }
    if let Some((key, value)) = term.split_once("!=") {
        let value = word(value)?;
        keyed(key, &|key| Expression::NotEqual(key, value.clone()))
    } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
        let value = word(value)?;
        keyed(key, &|key| Expression::Equal(key, value.clone()))
    } else if let Some(key) = term.trim().strip_prefix('!') {
        keyed(key, &Expression::DoesNotExist)
    } else {
        keyed(term, &Expression::Exists)
    }
}

impl fmt::Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl LabelSelector {
    pub fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.0.matches(labels)
    }

    /// The label keys that the selector tests.
    pub fn keys(&self) -> impl Iterator<Item = String> {
        self.0.clone().into_iter().map(|term| match term {
            Expression::In(key, _)
            | Expression::NotIn(key, _)
            | Expression::Equal(key, _)
            | Expression::NotEqual(key, _)
            | Expression::Exists(key)
            | Expression::DoesNotExist(key) => key,
        })
    }

    /// The shard's name, which does not depend on spacing or order. None for the empty selector.
    ///
    /// The name is part of the shard's Lease name. Changing it needs a migration.
    pub fn shard_name(&self) -> Option<String> {
        let terms: BTreeSet<_> = self
            .0
            .clone()
            .into_iter()
            .map(|term| term.to_string())
            .collect();
        (!terms.is_empty()).then(|| digest(&terms)[..8].to_owned())
    }
}
