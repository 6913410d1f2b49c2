//! The CRDs, generated from the types.

use kube::CustomResourceExt;
use serde_json::{Value as Json, json};

use super::{ClusterAddon, ClusterStack, ClusterStackRelease, ClusterStackRollout, unknown_keys};

/// The CRDs as YAML documents.
pub fn crds_yaml() -> String {
    let documents = crds().map(|crd| format!("---\n{}", crate::helm::yaml::to_string(&crd)));
    documents.concat()
}

/// What the API server holds an object of one of our kinds to, but for the rules in CEL.
pub(crate) fn schema_of_kind(kind: &str) -> Json {
    let mut crds = crds().into_iter();
    let mut crd = crds
        .find(|it| it["spec"]["names"]["kind"] == kind)
        .unwrap_or_default();
    schema(&mut crd).take()
}

fn schema(crd: &mut Json) -> &mut Json {
    &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
}

fn crds() -> [Json; 4] {
    let mut release = json!(ClusterStackRelease::crd());
    // A release may be written without a spec, as with the Go operator.
    schema(&mut release)["properties"]["spec"]["default"] = json!({});
    if let Some(fields) = schema(&mut release).as_object_mut() {
        fields.remove("required");
    }
    let all = [
        json!(ClusterStack::crd()),
        release,
        json!(ClusterAddon::crd()),
        json!(ClusterStackRollout::crd()),
    ];
    all.map(|mut crd| {
        remove_nullable(schema(&mut crd));
        unknown_keys::refuse_in(&mut schema(&mut crd)["properties"]["spec"]);
        // `clusterctl move` looks at kinds with the first label. With the second it takes each
        // object of them, and all that those own.
        crd["metadata"]["labels"] = json!({
            "clusterctl.cluster.x-k8s.io": "",
            "clusterctl.cluster.x-k8s.io/move-hierarchy": "",
        });
        crd
    })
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
