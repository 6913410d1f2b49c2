//! The CRDs, generated from the types.

use kube::CustomResourceExt;
use serde_json::{Value as Json, json};

use super::{ClusterAddon, ClusterStack, ClusterStackRelease};

/// The three CRDs as YAML documents.
pub fn crds_yaml() -> String {
    let crds = [
        (ClusterStack::crd(), Spec::Required),
        (ClusterStackRelease::crd(), Spec::Optional),
        (ClusterAddon::crd(), Spec::Required),
    ];
    let mut text = String::new();
    for (crd, spec) in crds {
        let mut crd = json!(crd);
        // `clusterctl move` only looks at kinds whose CRD has this label.
        crd["metadata"]["labels"] = json!({"clusterctl.cluster.x-k8s.io": ""});
        let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        if let (Spec::Optional, Some(schema)) = (spec, schema.as_object_mut()) {
            schema.remove("required");
        }
        remove_nullable(schema);
        text.push_str("---\n");
        text.push_str(&crate::yaml::to_string(&crd));
    }
    text
}

enum Spec {
    Required,
    Optional,
}

/// Without `nullable` the API server drops a `null`, so that rules need not expect one.
fn remove_nullable(schema: &mut Json) {
    match schema {
        Json::Object(fields) => {
            fields.remove("nullable");
            fields.values_mut().for_each(remove_nullable);
        }
        Json::Array(items) => items.iter_mut().for_each(remove_nullable),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn generated_crds_are_current() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/crds.yaml");
        if std::env::var_os("UPDATE_GENERATED").is_some() {
            std::fs::write(path, super::crds_yaml()).unwrap();
        }
        let stored = std::fs::read_to_string(path).unwrap();
        assert!(
            stored == super::crds_yaml(),
            "deploy/crds.yaml is stale; run `make generate`"
        );
    }
}
