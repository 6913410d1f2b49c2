//! Which objects this process works on.
//!
//! A ClusterStack and a Cluster are chosen by their labels. A release carries those labels of its
//! stack, and a ClusterAddon goes with its Cluster.

use std::collections::{BTreeMap, BTreeSet};

use kube::core::Expression;

use crate::label_selector::LabelSelector;

const WATCH_FILTER: &str = "cluster.x-k8s.io/watch-filter";

type Labels = BTreeMap<String, String>;

/// The labels that an object needs.
#[derive(Default)]
pub struct Scope {
    selector: LabelSelector,
    keys: BTreeSet<String>,
    watch_filter: String,
    /// The shard selector as text. None without shards.
    pub(super) shard: Option<String>,
}

impl Scope {
    /// An empty `watch_filter` requires no label.
    pub fn new(shard: &LabelSelector, watch_filter: &str) -> Self {
        let mut selector = shard.clone();
        if !watch_filter.is_empty() {
            let term = Expression::Equal(WATCH_FILTER.into(), watch_filter.into());
            selector.0.extend(term);
        }
        Self {
            keys: selector.keys().collect(),
            selector,
            watch_filter: watch_filter.into(),
            shard: Some(shard.to_string()).filter(|it| !it.is_empty()),
        }
    }

    pub(super) fn covers(&self, labels: &Labels) -> bool {
        self.selector.matches(labels)
    }

    /// Whether the object belongs to another operator, and not just to another shard.
    pub(super) fn filters_out(&self, labels: &Labels) -> bool {
        !self.watch_filter.is_empty() && labels.get(WATCH_FILTER) != Some(&self.watch_filter)
    }

    /// Copies the labels that decide the scope from `from` to `to`.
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
