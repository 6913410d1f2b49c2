//! Choosing Clusters by their labels.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use kube::KubeSchema;
use kube::core::{Expression, Selector, SelectorExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::unknown_keys::{Form, UnknownKeys};

/// Matches the Clusters whose labels meet all of it. An empty one matches every Cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterSelector {
    /// Labels that must have these values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: BTreeMap<String, String>,
    /// Further requirements.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub match_expressions: Vec<LabelRequirement>,
    #[serde(flatten)]
    #[schemars(skip)]
    unknown: UnknownKeys,
}

/// What one label must be.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, KubeSchema)]
#[x_kube(validation = Rule::new("(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)").message("In and NotIn need values, and Exists and DoesNotExist take none"))]
pub struct LabelRequirement {
    /// The label.
    #[schemars(length(min = 1, max = 317))]
    pub key: String,
    /// `In`, `NotIn`, `Exists` or `DoesNotExist`.
    pub operator: LabelOperator,
    /// For `In` and `NotIn`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
    #[serde(flatten)]
    #[schemars(skip)]
    unknown: UnknownKeys,
}

/// How a label is tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum LabelOperator {
    /// It has one of the values.
    In,
    /// It has none of them, or is absent.
    NotIn,
    /// It is there.
    Exists,
    /// It is not.
    DoesNotExist,
}

impl ClusterSelector {
    pub(crate) fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        self.unknown.is_empty()
            && self
                .match_expressions
                .iter()
                .all(|it| it.unknown.is_empty())
            && (self.to_selector(|values| values.iter().cloned().collect())).matches(labels)
    }

    /// `to_set` makes the set for each `In` and `NotIn`.
    fn to_selector(&self, to_set: fn(&[String]) -> BTreeSet<String>) -> Selector {
        let mut selector: Selector = self.match_labels.clone().into_iter().collect();
        selector.extend(self.match_expressions.iter().map(|it| {
            let key = it.key.clone();
            match it.operator {
                LabelOperator::In => Expression::In(key, to_set(&it.values)),
                LabelOperator::NotIn => Expression::NotIn(key, to_set(&it.values)),
                LabelOperator::Exists => Expression::Exists(key),
                LabelOperator::DoesNotExist => Expression::DoesNotExist(key),
            }
        }));
        selector
    }

    /// The labels that it looks at.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &String> {
        self.match_labels
            .keys()
            .chain(self.match_expressions.iter().map(|it| &it.key))
    }

    /// Finds what no label could be. Such a selector would match no Cluster, or all, in silence.
    pub(crate) fn check(&self) -> Result<(), String> {
        self.unknown.check(Form::SELECTOR)?;
        let expressions = self.match_expressions.iter();
        for LabelRequirement {
            key,
            operator,
            values,
            unknown,
        } in expressions.clone()
        {
            unknown.check(Form::REQUIREMENT)?;
            if matches!(operator, LabelOperator::In | LabelOperator::NotIn) == values.is_empty() {
                let rule = if values.is_empty() {
                    "needs"
                } else {
                    "takes no"
                };
                return Err(format!("{operator:?} for {key:?} {rule} values"));
            }
        }
        if let Some(key) = self.keys().find(|key| !is_label_key(key)) {
            return Err(format!("{key:?} cannot be the key of a label"));
        }
        let mut values = (self.match_labels.values()).chain(expressions.flat_map(|it| &it.values));
        match values.find(|value| !value.is_empty() && !is_word(value, 63)) {
            Some(value) => Err(format!("{value:?} cannot be the value of a label")),
            None => Ok(()),
        }
    }
}

/// As `kubectl -l` takes it.
impl fmt::Display for ClusterSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A set would sort the values, and `status.overrides` shows them as they are written.
        self.to_selector(|values| [values.join(",")].into()).fmt(f)
    }
}

fn is_label_key(key: &str) -> bool {
    match key.split_once('/') {
        Some((prefix, name)) => is_word(prefix, 253) && is_word(name, 63),
        None => is_word(key, 63),
    }
}

fn is_word(text: &str, longest: usize) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    text.len() <= longest
        && text.starts_with(is_plain)
        && text.ends_with(is_plain)
        && text.chars().all(|c| is_plain(c) || "-_.".contains(c))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_selector_matches_as_in_kubernetes_or_names_its_fault() {
        let labels = BTreeMap::from([("x.io/env".to_owned(), "dev".to_owned())]);
        let one = |key, operator, values: &[&str]| json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
        for (selector, expected) in [
            (json!({}), Ok(true)),
            (json!({"matchLabels": {"x.io/env": "dev"}}), Ok(true)),
            (json!({"matchLabels": {"x.io/env": ""}}), Ok(false)),
            (one("x.io/env", "In", &["a", "dev"]), Ok(true)),
            (one("x.io/env", "NotIn", &["dev"]), Ok(false)),
            (one("other", "NotIn", &["dev"]), Ok(true)),
            (one("other", "Exists", &[]), Ok(false)),
            (one("other", "DoesNotExist", &[]), Ok(true)),
            (one("a", "In", &[]), Err("In for \"a\" needs values")),
            (
                json!({"matchLabels": {"env=dev": ""}}),
                Err("\"env=dev\" cannot be the key of a label"),
            ),
            (
                one("a", "NotIn", &["dev, test"]),
                Err("\"dev, test\" cannot be the value of a label"),
            ),
        ] {
            let selector: ClusterSelector = serde_json::from_value(selector).unwrap();
            let found = selector.check().map(|()| selector.matches(&labels));
            assert_eq!(found, expected.map_err(String::from), "{selector:?}");
        }
    }

    #[test]
    fn it_prints_in_the_order_that_it_is_written() {
        let written = json!({"matchLabels": {"z": "1"}, "matchExpressions": [
            {"key": "env", "operator": "In", "values": ["prod", "dev"]},
            {"key": "d", "operator": "NotIn", "values": ["b", "a"]},
            {"key": "c", "operator": "Exists"},
            {"key": "b", "operator": "DoesNotExist"},
        ]});
        let selector: ClusterSelector = serde_json::from_value(written).unwrap();
        assert_eq!(
            selector.to_string(),
            "z=1,env in (prod,dev),d notin (b,a),c,!b"
        );
    }

    #[test]
    fn with_an_unknown_key_it_matches_nothing_and_is_stored_whole() {
        let labels = BTreeMap::from([("env".to_owned(), "dev".to_owned())]);
        for written in [
            json!({"env": "dev"}),
            json!({"matchLabels": {"env": "dev"}, "matchExpression": []}),
            json!({"matchExpressions": [{"key": "env", "operator": "Exists", "value": "dev"}]}),
        ] {
            let selector: ClusterSelector = serde_json::from_value(written.clone()).unwrap();
            assert!(!selector.matches(&labels), "{written}");
            assert!(selector.check().unwrap_err().starts_with("unknown key"));
            assert_eq!(json!(selector), written);
        }
    }
}
