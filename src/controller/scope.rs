//! Which objects this process works on.
//!
//! A ClusterStack and a Cluster are chosen by their labels. A release carries those labels of its
//! stack, and a ClusterAddon goes with its Cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use kube::core::{Expression, Selector, SelectorExt};

use crate::digest::digest;

const WATCH_FILTER: &str = "cluster.x-k8s.io/watch-filter";

type Labels = BTreeMap<String, String>;

/// A label selector, as `kubectl -l` takes it.
#[derive(Clone, Debug, Default)]
pub struct LabelSelector(Vec<(String, Expression)>);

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

/// One term, with its key.
fn parse(term: &str) -> Option<(String, Expression)> {
    let word = |text: &str| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
        text.trim()
            .chars()
            .all(is_plain)
            .then(|| text.trim().to_owned())
    };
    let keyed = |key: &str, make: &dyn Fn(String) -> Expression| {
        let key = word(key).filter(|key| !key.is_empty())?;
        Some((key.clone(), make(key)))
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

impl LabelSelector {
    /// A name that does not depend on spacing or order. The empty selector has none.
    pub fn shard_name(&self) -> Option<String> {
        let terms: BTreeSet<_> = self.0.iter().map(|(_, term)| term.to_string()).collect();
        (!terms.is_empty()).then(|| digest(&terms)[..8].to_owned())
    }
}

/// The labels that an object needs.
#[derive(Default)]
pub struct Scope {
    selector: Selector,
    keys: BTreeSet<String>,
    watch_filter: String,
}

impl Scope {
    /// An empty `watch_filter` asks for nothing.
    pub fn new(shard: &LabelSelector, watch_filter: &str) -> Self {
        let mut terms = shard.0.clone();
        if !watch_filter.is_empty() {
            let term = Expression::Equal(WATCH_FILTER.into(), watch_filter.into());
            terms.push((WATCH_FILTER.into(), term));
        }
        let (keys, selector): (_, Vec<_>) = terms.into_iter().unzip();
        Self {
            selector: selector.into_iter().collect(),
            keys,
            watch_filter: watch_filter.into(),
        }
    }

    pub(super) fn covers(&self, labels: &Labels) -> bool {
        self.selector.matches(labels)
    }

    /// Whether the object is some other operator's, and not just another shard's.
    pub(super) fn filters_out(&self, labels: &Labels) -> bool {
        !self.watch_filter.is_empty() && labels.get(WATCH_FILTER) != Some(&self.watch_filter)
    }

    /// Puts an object into the scopes that `from` is in.
    pub(super) fn hand_down(&self, from: &Labels, to: &mut Option<Labels>) {
        for key in &self.keys {
            match (from.get(key), &mut *to) {
                (Some(value), _) => drop(
                    to.get_or_insert_default()
                        .insert(key.clone(), value.clone()),
                ),
                (None, Some(labels)) => drop(labels.remove(key)),
                (None, None) => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn selectors_mean_what_they_mean_to_kubectl() {
        let labels = Labels::from([
            ("shard".into(), "a".into()),
            ("x.io/y".into(), String::new()),
        ]);
        for (text, expected) in [
            ("", Some(true)),
            ("shard=a", Some(true)),
            (" shard == a , x.io/y", Some(true)),
            ("shard!=a", Some(false)),
            ("other!=a,!third,x.io/y=", Some(true)),
            ("shard in (b, a),other notin (a)", Some(true)),
            ("shard notin (a,b)", Some(false)),
            ("shard in (a", None),
            ("shard=a,", None),
            ("=a", None),
            ("shard>1", None),
        ] {
            let scope = text.parse().ok().map(|it| Scope::new(&it, ""));
            assert_eq!(scope.map(|it| it.covers(&labels)), expected, "{text}");
        }
    }

    #[test]
    fn only_the_watch_filter_makes_an_object_another_operators() {
        let scope = Scope::new(&"shard=a".parse().unwrap(), "mine");
        let labels = |filter: &str| Labels::from([(WATCH_FILTER.into(), filter.into())]);
        assert!(!scope.covers(&labels("mine")) && !scope.filters_out(&labels("mine")));
        assert!(scope.filters_out(&labels("theirs")) && scope.filters_out(&Labels::new()));
    }

    proptest! {
        #![proptest_config(crate::seeded::cases(256))]

        #[test]
        fn order_and_spacing_do_not_change_the_shard(
            terms in prop::collection::vec("!?[ab]|[ab](=|!=)[ab]?|[ab] (not)?in \\([ab](,[ab])?\\)", 1..4),
        ) {
            let name = |text: String| text.parse::<LabelSelector>().unwrap().shard_name();
            let reversed: Vec<_> = terms.iter().rev().cloned().collect();
            prop_assert_eq!(name(terms.join(",")), name(reversed.join(" , ")));
        }
    }
}
