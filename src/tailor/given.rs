//! The values and Secrets that a stack and a ClusterAddon give one cluster, whatever its release.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::settings::StackSettings;
use crate::api::{
    ClusterAddonSpec, SecretCopy, Values, ValuesFrom, ValuesKind, annotation, with_cluster_name,
};
use crate::helm::Manifest;
use crate::key::Key;
use crate::release::DEFAULT_NAMESPACE;

/// Each entry may cost a reconcile one MiB.
const MAX_SECRETS: usize = 64;
const MAX_VALUES_FROM: usize = 128;

/// What the overrides that match a Cluster, and then its ClusterAddon, set or refer to.
#[derive(Default)]
pub struct GivenValues {
    /// Each layer with its chart, weakest first.
    pub layers: Vec<(String, ValuesLayer)>,
    secrets: Vec<Listed<SecretCopy>>,
    /// The copies, where the cluster's state overrules `secrets`.
    pub(super) fixed_copies: Option<Vec<PlannedCopy>>,
    /// While this is empty, the stack counts as one of another namespace.
    stack_namespace: String,
}

/// Values for one chart.
pub enum ValuesLayer {
    /// They are in the spec.
    Inline(Values),
    /// They are in a Secret or a ConfigMap.
    From(Listed<ValuesFrom>),
}

/// An entry of `secrets` or `valuesFrom`, and where it is written.
pub struct Listed<T> {
    /// The entry, with its variables.
    pub entry: T,
    field: String,
    is_from_stack: bool,
}

/// A Secret or a ConfigMap in the Cluster's namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reference {
    /// Its kind.
    pub kind: ValuesKind,
    /// Its name.
    pub name: String,
    /// The entry that names it, for messages.
    pub field: String,
    /// Whether a stack of another namespace names it.
    pub is_foreign: bool,
    /// Whether the ClusterAddon itself names it as a map of values. Unlike a copy or a `targetPath`,
    /// that cannot hand on a key as it is.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_own_values: bool,
}

/// A Secret to copy, with the names that it has for one cluster. It is stored in the state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedCopy {
    /// The original.
    pub source: Reference,
    /// The namespace of the copy.
    pub namespace: String,
    /// The name of the copy.
    pub name: String,
}

impl GivenValues {
    /// Collects them for a Cluster with these labels. An invalid override matches no Cluster.
    pub fn new(
        stack: &StackSettings,
        labels: &BTreeMap<String, String>,
        own: &ClusterAddonSpec,
    ) -> Self {
        let mut given = Self::default();
        given.add_inline(&stack.addon_values);
        for (index, it) in stack.addon_overrides.iter().enumerate() {
            let place = format!("addonOverrides[{index}]");
            let selector = it.cluster_selector.as_ref();
            if it.check(&place).is_ok() && selector.is_none_or(|it| it.matches(labels)) {
                given.add_references(&place, true, &it.values_from, &it.tailoring.secrets);
                given.add_inline(&it.values);
            }
        }
        given.add_references("spec", false, &own.values_from, &own.tailoring.secrets);
        given.add_inline(&own.values);
        given
    }

    /// Says which namespace the stack is in.
    #[must_use]
    pub fn of_stack_in(mut self, namespace: &str) -> Self {
        namespace.clone_into(&mut self.stack_namespace);
        self
    }

    fn add_inline(&mut self, values: &BTreeMap<String, Values>) {
        for (chart, values) in values.clone() {
            self.layers.push((chart, ValuesLayer::Inline(values)));
        }
    }

    fn add_references(
        &mut self,
        place: &str,
        is_from_stack: bool,
        values_from: &[ValuesFrom],
        secrets: &[SecretCopy],
    ) {
        for it in Listed::all(values_from, &format!("{place}.valuesFrom"), is_from_stack) {
            (self.layers).push((it.entry.chart.clone(), ValuesLayer::From(it)));
        }
        (self.secrets).extend(Listed::all(
            secrets,
            &format!("{place}.secrets"),
            is_from_stack,
        ));
    }

    /// Fails if the overrides add up to more objects than a reconcile reads.
    pub(super) fn check(&self) -> Result<(), String> {
        for (field, count, limit) in [
            ("secrets", self.secrets.len(), MAX_SECRETS),
            ("valuesFrom", self.values_from().count(), MAX_VALUES_FROM),
        ] {
            if count > limit {
                return Err(format!(
                    "the addonOverrides that match and the ClusterAddon have {count} entries in {field}, and the limit is {limit}"
                ));
            }
        }
        Ok(())
    }

    /// The entries of `valuesFrom`, weakest first.
    pub fn values_from(&self) -> impl Iterator<Item = &Listed<ValuesFrom>> {
        self.layers.iter().filter_map(|(_, layer)| match layer {
            ValuesLayer::From(listed) => Some(listed),
            ValuesLayer::Inline(_) => None,
        })
    }

    /// The object that an entry of `valuesFrom` names for this Cluster.
    pub fn source_of(&self, listed: &Listed<ValuesFrom>, cluster: &Key) -> Reference {
        Reference {
            is_own_values: !listed.is_from_stack && listed.entry.target_path.is_none(),
            ..self.reference(listed, (listed.entry.kind, &listed.entry.name), cluster)
        }
    }

    /// The Secrets to copy to this Cluster. Of two entries with one target, the later one counts.
    pub fn copies(&self, cluster: &Key) -> Vec<PlannedCopy> {
        if let Some(copies) = &self.fixed_copies {
            return copies.clone();
        }
        let expand = |name: &str| with_cluster_name(name, &cluster.name);
        let mut by_target = BTreeMap::new();
        for listed @ Listed { entry, .. } in &self.secrets {
            let namespace = entry.target_namespace.as_deref();
            let copy = PlannedCopy {
                source: self.reference(listed, (ValuesKind::Secret, &entry.name), cluster),
                namespace: expand(namespace.unwrap_or(DEFAULT_NAMESPACE)),
                name: expand(entry.target_name.as_ref().unwrap_or(&entry.name)),
            };
            by_target.insert((copy.namespace.clone(), copy.name.clone()), copy);
        }
        by_target.into_values().collect()
    }

    /// Every object that is read for this Cluster.
    pub fn references(&self, cluster: &Key) -> Vec<Reference> {
        let values = self.values_from().map(|it| self.source_of(it, cluster));
        let copies = self.copies(cluster).into_iter().map(|it| it.source);
        values.chain(copies).collect()
    }

    fn reference<T>(
        &self,
        listed: &Listed<T>,
        (kind, name): (ValuesKind, &str),
        cluster: &Key,
    ) -> Reference {
        Reference {
            kind,
            name: with_cluster_name(name, &cluster.name),
            field: listed.field.clone(),
            is_foreign: listed.is_from_stack && self.stack_namespace != cluster.namespace,
            is_own_values: false,
        }
    }

    /// Takes out of a chart's objects the Secrets that a copy replaces, since the two would overwrite
    /// each other for ever. `namespace` is the chart's. Returns those copies.
    pub(super) fn leave_out_copied(
        &self,
        objects: &mut Vec<Manifest>,
        namespace: &str,
        cluster: &Key,
    ) -> Vec<PlannedCopy> {
        let mut copies = self.copies(cluster);
        copies.retain(|copy| {
            let count = objects.len();
            objects.retain(|it| !copy.replaces(&it.object, namespace));
            objects.len() < count
        });
        copies
    }
}

impl<T: Clone> Listed<T> {
    fn all(entries: &[T], field: &str, is_from_stack: bool) -> Vec<Self> {
        let owner = if is_from_stack { " of the stack" } else { "" };
        let listed = |(index, entry)| Self {
            entry,
            field: format!("{field}[{index}]{owner}"),
            is_from_stack,
        };
        entries.iter().cloned().enumerate().map(listed).collect()
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} of {}", self.kind.as_str(), self.name, self.field)
    }
}

impl PlannedCopy {
    /// The copy, without the original's type and data.
    pub fn manifest(&self) -> Manifest {
        let metadata = json!({
            "name": self.name,
            "namespace": self.namespace,
            "annotations": {annotation::COPIED_FROM: self.source.name},
        });
        Manifest {
            source: self.source.field.clone(),
            object: json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata}),
        }
    }

    /// The warning for a chart whose own Secret it replaces.
    pub fn replacement_warning(&self) -> String {
        let (namespace, name, field) = (&self.namespace, &self.name, &self.source.field);
        format!("its Secret {namespace}/{name} is replaced by the copy of {field}")
    }

    fn replaces(&self, object: &Json, default_namespace: &str) -> bool {
        let metadata = &object["metadata"];
        let namespace = metadata["namespace"].as_str().filter(|it| !it.is_empty());
        object["apiVersion"] == "v1"
            && object["kind"] == "Secret"
            && metadata["name"] == *self.name
            && namespace.unwrap_or(default_namespace) == self.namespace
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn given(overrides: &Json, own: &Json) -> GivenValues {
        let stack = serde_json::from_value(json!({"addonOverrides": overrides})).unwrap();
        let own = serde_json::from_value(json!({"clusterRef": {}, "secrets": own})).unwrap();
        GivenValues::new(&stack, &[("env".into(), "prod".into())].into(), &own)
    }

    #[test]
    fn the_last_entry_for_a_target_counts_and_only_a_stack_can_be_foreign() {
        let overrides = json!([
            {"secrets": [{"name": "a", "targetName": "cloud"}, {"name": "$(CLUSTER_NAME)-pull"}]},
            {"clusterSelector": {"matchLabels": {"env": "dev"}}, "secrets": [{"name": "dev"}]},
        ]);
        let own = json!([{"name": "b", "targetName": "cloud", "targetNamespace": "kube-system"}]);
        for (stack_namespace, is_foreign) in [("team", false), ("platform", true), ("", true)] {
            let given = given(&overrides, &own).of_stack_in(stack_namespace);
            let copies = given.copies(&Key::new("team", "web"));
            let found: Vec<_> = (copies.iter())
                .map(|it| (&*it.name, &*it.source.name, it.source.is_foreign))
                .collect();
            let expected = [("cloud", "b", false), ("web-pull", "web-pull", is_foreign)];
            assert_eq!(found, expected);
        }
    }

    #[test]
    fn the_entries_of_all_overrides_count_toward_the_limit() {
        let half = json!({"secrets": vec![json!({"name": "a"}); 32]});
        let overrides = json!([half, half]);
        assert_eq!(given(&overrides, &json!([])).check(), Ok(()));
        let refused = given(&overrides, &json!([{"name": "b"}])).check();
        assert!(refused.unwrap_err().contains("65 entries in secrets"));
    }
}
