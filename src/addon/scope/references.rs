//! The ConfigMaps and Secrets that a pod template refers to.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use crate::capi::items;
use crate::cluster::ObjectId;

/// Where the name of each kind stands: in a volume or a source of a projected one, in an entry of
/// `envFrom`, and in one of `env`.
const NAMES: [(&str, &str); 7] = [
    ("ConfigMap", "/configMap/name"),
    ("Secret", "/secret/secretName"),
    ("Secret", "/secret/name"),
    ("ConfigMap", "/configMapRef/name"),
    ("Secret", "/secretRef/name"),
    ("ConfigMap", "/valueFrom/configMapKeyRef/name"),
    ("Secret", "/valueFrom/secretKeyRef/name"),
];

/// Those that the workload's pods mount, read into their environment or pull their images with.
pub fn configuration_of(id: &ObjectId, workload: &Json) -> BTreeSet<ObjectId> {
    let template = id.pod_template().and_then(|it| workload.pointer(it));
    let spec = &template.unwrap_or(&Json::Null)["spec"];
    let volumes = items(&spec["volumes"]);
    let sources = volumes
        .iter()
        .flat_map(|it| items(&it["projected"]["sources"]));
    let containers = items(&spec["initContainers"])
        .iter()
        .chain(items(&spec["containers"]));
    let variables = containers.flat_map(|it| items(&it["envFrom"]).iter().chain(items(&it["env"])));
    let places = volumes.iter().chain(sources).chain(variables);
    let named = places.flat_map(|place| NAMES.map(|(kind, at)| (kind, place.pointer(at))));
    let pull_secrets =
        (items(&spec["imagePullSecrets"]).iter()).map(|it| ("Secret", it.get("name")));
    let ids = named.chain(pull_secrets).filter_map(|(kind, name)| {
        Some(ObjectId {
            group: String::new(),
            kind: kind.into(),
            namespace: id.namespace.clone(),
            name: name?.as_str()?.into(),
        })
    });
    ids.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_read_a_config_map_or_a_secret_is_found() {
        let workload = "spec: {template: {spec: {
            imagePullSecrets: [{name: h}],
            volumes: [
              {name: x, configMap: {name: a}},
              {name: x, secret: {secretName: d}},
              {name: x, projected: {sources: [{configMap: {name: b}}, {secret: {name: e}}]}},
              {name: x, emptyDir: {}}],
            initContainers: [{envFrom: [{configMapRef: {name: c}}, {secretRef: {name: f}}]}],
            containers: [{env: [
              {name: x, value: x},
              {name: x, valueFrom: {configMapKeyRef: {name: cc}}},
              {name: x, valueFrom: {secretKeyRef: {name: g}}}]}]}}}";
        let id = ObjectId {
            group: "apps".into(),
            kind: "Deployment".into(),
            ..ObjectId::default()
        };
        let found = configuration_of(&id, &serde_yaml::from_str(workload).unwrap());
        let found: Vec<_> = found
            .iter()
            .map(|it| format!("{:.1}{}", it.kind, it.name))
            .collect();
        assert_eq!(found.join(" "), "Ca Cb Cc Ccc Sd Se Sf Sg Sh");
    }
}
