//! Labels the objects of `secrets` and `valuesFrom`, so that `clusterctl move` takes them along.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::{AddonOverride, ClusterAddon, ClusterAddonSpec};
use crate::capi::ClusterView;
use crate::controller::move_label;
use crate::controller::operator::Operator;
use crate::controller::runtime::Reported;
use crate::key::Key;
use crate::management::Reader;
use crate::tailor::{GivenValues, StackSettings};

/// Labels what the ClusterAddon and the present overrides of the Cluster's release name. It needs no
/// workload cluster, so it also covers one that is suspended or unreachable. Returns the warnings.
pub async fn label_present(
    operator: &Operator,
    reader: Reader<'_>,
    addon: &ClusterAddon,
    cluster: Option<&ClusterView>,
) -> Vec<String> {
    let release = cluster.and_then(|it| operator.releases.get(it.release.as_ref()?));
    let release = release.as_deref();
    let overrides = release.map_or(&[][..], |it| &it.spec.addon_overrides);
    let own = &addon.spec;
    if !name_objects(overrides) && own.values_from.is_empty() && own.tailoring.secrets.is_empty() {
        return Vec::new();
    }
    let no_labels = BTreeMap::new();
    let labels = cluster.map_or(&no_labels, |it| &it.labels);
    let stack = StackSettings {
        addon_overrides: overrides.to_vec(),
        ..StackSettings::default()
    };
    let namespace = release.and_then(|it| it.metadata.namespace.as_deref());
    let given = GivenValues::new(&stack, labels, own);
    label(
        reader,
        addon,
        &given.of_stack_in(namespace.unwrap_or_default()),
    )
    .await
}

/// The same for the earlier settings of a stack in `namespace`, at which a rollout holds the cluster.
pub async fn label_held(
    reader: Reader<'_>,
    addon: &ClusterAddon,
    labels: &BTreeMap<String, String>,
    (stack, namespace): (&StackSettings, &str),
) -> Vec<String> {
    if !name_objects(&stack.addon_overrides) {
        return Vec::new();
    }
    let given = GivenValues::new(stack, labels, &ClusterAddonSpec::default());
    label(reader, addon, &given.of_stack_in(namespace)).await
}

/// Most stacks name none, and collecting the entries clones all their inline values.
fn name_objects(overrides: &[AddonOverride]) -> bool {
    (overrides.iter()).any(|it| !it.values_from.is_empty() || !it.tailoring.secrets.is_empty())
}

async fn label(reader: Reader<'_>, addon: &ClusterAddon, given: &GivenValues) -> Vec<String> {
    let name = addon.spec.cluster_ref.name.as_deref().unwrap_or_default();
    let cluster = Key::new(addon.namespace_name(), name);
    let (mut seen, mut warnings) = (BTreeSet::new(), Vec::new());
    for it in given.references(&cluster) {
        if seen.insert((
            it.kind.as_str(),
            it.name.clone(),
            it.is_foreign,
            it.is_own_values,
        )) {
            let key = Key::new(&cluster.namespace, &it.name);
            // An entry changes no object that addons may not have.
            let is_used = Box::pin(async {
                reader
                    .referenced_data(&cluster.namespace, &it)
                    .await
                    .is_ok()
            });
            warnings.extend(move_label::label(reader, &it.object_kind(), key, is_used).await);
        }
    }
    warnings
}
