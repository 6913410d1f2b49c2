//! The parts of a spec that choose clusters, objects or times. A misspelt key there must not be
//! dropped, as the API server drops others: what is left would match more, or everything.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::text::{enumerate, shorten};

/// One such part.
#[derive(Clone, Copy)]
pub(crate) struct Form {
    /// The fields that hold one, or a list of them.
    fields: &'static [&'static str],
    /// How it is written.
    advice: &'static str,
}

impl Form {
    pub const SELECTOR: Self = Self {
        fields: &["clusterSelector", "selector"],
        advice: "a selector takes only matchLabels and matchExpressions, as in {matchLabels: {env: dev}}",
    };
    pub const REQUIREMENT: Self = Self {
        fields: &["matchExpressions"],
        advice: "an expression takes only key, operator and values, as in {key: env, operator: In, values: [dev]}",
    };
    pub const OVERRIDE: Self = Self {
        fields: &["addonOverrides"],
        advice: "an override chooses its Clusters with clusterSelector: {matchLabels: {env: dev}}, and `kubectl explain clusterstack.spec.addonOverrides` lists its other keys",
    };
    pub const PATCH: Self = Self {
        fields: &["patches"],
        advice: "a patch takes only target and patch",
    };
    pub const PATCH_TARGET: Self = Self {
        fields: &["target"],
        advice: "a target takes only group, version, kind, name, namespace, labelSelector and annotationSelector, as in {kind: Deployment, labelSelector: app=dns}",
    };
    const DRIFT_RULE: Self = Self {
        fields: &["ignore"],
        advice: "a rule takes only group, kind, namespace, name and paths, as in {kind: Deployment, paths: [/spec/replicas]}",
    };
    const WINDOW: Self = Self {
        fields: &["window"],
        advice: "a window takes only days, start, duration and timeZone",
    };
    const ALL: [Self; 7] = [
        Self::SELECTOR,
        Self::REQUIREMENT,
        Self::OVERRIDE,
        Self::PATCH,
        Self::PATCH_TARGET,
        Self::DRIFT_RULE,
        Self::WINDOW,
    ];

    /// How to write what a field of this name holds, if it is such a part.
    pub fn advice_for(field: &str) -> Option<&'static str> {
        let mut all = Self::ALL.into_iter();
        all.find(|it| it.fields.contains(&field))
            .map(|it| it.advice)
    }
}

/// The unknown keys of a part that was stored all the same. They stay in every copy of it, so that none matches more.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct UnknownKeys(BTreeMap<String, Json>);

impl UnknownKeys {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Fails with the keys and the right form.
    pub fn check(&self, form: Form) -> Result<(), String> {
        if self.is_empty() {
            return Ok(());
        }
        let keys = self.0.keys().map(|key| format!("{:?}", shorten(key, 64)));
        Err(format!(
            "unknown key {}; {}",
            enumerate(keys, ", "),
            form.advice
        ))
    }
}
