//! The CRDs, generated from the types.

use kube::CustomResourceExt;
use kube::core::schema::StructuralSchemaRewriter;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value as Json, json};

use super::{
    ClusterAddon, ClusterStack, ClusterStackRelease, ClusterStackRollout, FullClusterAddonSpec,
    FullClusterAddonStatus,
};

/// The CRDs as YAML documents.
pub fn crds_yaml() -> String {
    let mut addon = json!(ClusterAddon::crd());
    let parts = &mut addon["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
    parts["spec"] = schema_of::<FullClusterAddonSpec>();
    parts["status"] = schema_of::<FullClusterAddonStatus>();
    let crds = [
        (json!(ClusterStack::crd()), Spec::Required),
        (json!(ClusterStackRelease::crd()), Spec::Optional),
        (addon, Spec::Required),
        (json!(ClusterStackRollout::crd()), Spec::Required),
    ];
    let mut text = String::new();
    for (mut crd, spec) in crds {
        // `clusterctl move` looks at kinds with the first label. With the second it takes each
        // object of them, and all that those own.
        crd["metadata"]["labels"] = json!({
            "clusterctl.cluster.x-k8s.io": "",
            "clusterctl.cluster.x-k8s.io/move-hierarchy": "",
        });
        let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        if let (Spec::Optional, Some(schema)) = (spec, schema.as_object_mut()) {
            schema.remove("required");
        }
        remove_nullable(schema);
        text.push_str("---\n");
        text.push_str(&crate::engine::yaml::to_string(&crd));
    }
    text
}

/// A type's schema in the structural form that a CRD needs.
fn schema_of<T: JsonSchema>() -> Json {
    let settings = SchemaSettings::openapi3().with(|settings| {
        (settings.inline_subschemas, settings.meta_schema) = (true, None);
    });
    let generator = settings
        .with_transform(StructuralSchemaRewriter)
        .into_generator();
    let mut schema = generator.into_root_schema_for::<T>();
    schema.remove("title");
    schema.into()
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
