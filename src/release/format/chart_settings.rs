//! `charts` in `clusteraddon.yaml`: how each addon chart is installed.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_yaml::Value;

use super::document::Document;
use crate::helm::is_release_name;
use crate::release::Findings;
use crate::release::fault::enumerate;
use crate::text::is_label;

pub(crate) const KEY: &str = "charts";
/// Where an addon's objects go unless they or their chart name a namespace.
pub const DEFAULT_NAMESPACE: &str = "kube-system";
const DEFAULT_RELEASE_NAME: &str = "cluster-addon";

/// How one chart is installed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[serde(expecting = "a map with `namespace`, `releaseName`, `optional` or `driftIgnore`")]
pub struct ChartSettings {
    /// `.Release.Namespace`, which is made if it is missing. Without it, `kube-system`.
    pub namespace: Option<String>,
    /// `.Release.Name`. Without it, `cluster-addon`.
    pub release_name: Option<String>,
    /// Whether it is left out unless `enabledCharts` names it.
    #[serde(default)]
    pub optional: bool,
    /// Objects and fields that are others' to change, as in a ClusterAddon's `drift.ignore`.
    #[serde(default)]
    #[schemars(skip_serializing_if = "Vec::is_empty")]
    pub drift_ignore: Vec<IgnoreRule>,
}

/// Matches the objects that agree with every field that is set. It needs a kind or a name.
// Resources hold it too, so how it serializes is part of a revision's name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IgnoreRule {
    /// Their API group; empty for the core group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// Their kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Their namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Their name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// JSON pointers to fields that keep their live value. Without any, the whole object is not checked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(!skip_serializing_if)]
    pub paths: Vec<String>,
}

impl ChartSettings {
    /// `.Release.Namespace`
    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or(DEFAULT_NAMESPACE)
    }

    pub(crate) fn release_name(&self) -> &str {
        self.release_name.as_deref().unwrap_or(DEFAULT_RELEASE_NAME)
    }

    /// Each with the key that it is about.
    fn faults(&self) -> Vec<(&'static str, String)> {
        let (namespace, release) = (self.namespace(), self.release_name());
        let mut names = Vec::new();
        if !is_label(namespace, 63) {
            let rule = "up to 63 lower-case letters, digits and inner dashes";
            names.push((
                "namespace",
                format!("namespace {namespace:?} must be {rule}"),
            ));
        }
        if !is_release_name(release) {
            let rule = "up to 53 lower-case letters, digits and inner dashes or dots";
            names.push((
                "releaseName",
                format!("releaseName {release:?} must be {rule}"),
            ));
        }
        let rules = self.drift_ignore.iter();
        let vague = (rules
            .clone()
            .filter(|it| it.kind.is_none() && it.name.is_none()))
        .map(|_| "a rule of driftIgnore needs a kind or a name".to_owned());
        let paths = (rules
            .flat_map(|it| &it.paths)
            .filter(|it| !it.starts_with('/') || it.ends_with('/')))
        .map(|path| format!("{path:?} is no JSON pointer, such as /spec/replicas"));
        names
            .into_iter()
            .chain(vague.chain(paths).map(|it| ("driftIgnore", it)))
            .collect()
    }
}

/// `folders` are the charts of the addon asset, if that could be unpacked.
pub(crate) fn read(
    document: &Document,
    listed: BTreeMap<String, Value>,
    folders: Option<&BTreeSet<String>>,
    findings: &mut Findings,
) -> BTreeMap<String, ChartSettings> {
    let read = listed.into_iter().filter_map(|(name, settings)| {
        if let Some(folders) = folders.filter(|it| !it.contains(&name)) {
            let message = format!(
                "the addon asset has no folder {name:?} with a Chart.yaml; its chart folders: {}",
                enumerate(folders)
            );
            findings.faults.push(document.fault(&[KEY, &name], message));
        }
        let settings: Option<ChartSettings> =
            findings.keep(document.parse_part(&[KEY, &name], settings))?;
        let settings = settings.unwrap_or_default();
        let faults = settings.faults().into_iter();
        (findings.faults)
            .extend(faults.map(|(key, message)| document.fault(&[KEY, &name, key], message)));
        Some((name, settings))
    });
    read.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_name_follows_the_rule_of_helm() {
        for (name, faults) in [("a.b-c", 0), ("a..b", 1), ("a.-b", 1), (&"a".repeat(54), 1)] {
            let settings = ChartSettings {
                release_name: Some(name.into()),
                ..ChartSettings::default()
            };
            assert_eq!(settings.faults().len(), faults, "{name}");
        }
    }
}
