//! The CRDs, generated from the types.

use kube::CustomResourceExt;
use kube::core::schema::StructuralSchemaRewriter;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value as Json, json};

use super::{
    ClusterAddon, ClusterStack, ClusterStackRelease, ClusterStackReleaseSpec, ClusterStackRollout,
    ClusterStackSpec, FullClusterAddonSpec, FullClusterAddonStatus, WithOverrides, unknown_keys,
};

/// The CRDs as YAML documents.
pub fn crds_yaml() -> String {
    let documents = crds().map(|crd| format!("---\n{}", crate::engine::yaml::to_string(&crd)));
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
    let with = |crd, parts: Vec<(&str, Json)>| {
        let mut crd = json!(crd);
        let schema_of_all = schema(&mut crd);
        for (name, mut part) in parts {
            // The types that embed the first ones describe themselves, not the resource.
            part["description"] = schema_of_all["properties"][name]["description"].take();
            schema_of_all["properties"][name] = part;
        }
        remove_nullable(schema_of_all);
        unknown_keys::refuse_in(&mut schema_of_all["properties"]["spec"]);
        // `clusterctl move` looks at kinds with the first label. With the second it takes each
        // object of them, and all that those own.
        crd["metadata"]["labels"] = json!({
            "clusterctl.cluster.x-k8s.io": "",
            "clusterctl.cluster.x-k8s.io/move-hierarchy": "",
        });
        crd
    };
    let release = schema_of::<WithOverrides<ClusterStackReleaseSpec>>();
    let mut release = with(ClusterStackRelease::crd(), vec![("spec", release)]);
    if let Some(fields) = schema(&mut release).as_object_mut() {
        fields.remove("required");
    }
    let stack = schema_of::<WithOverrides<ClusterStackSpec>>();
    let addon = vec![
        ("spec", schema_of::<FullClusterAddonSpec>()),
        ("status", schema_of::<FullClusterAddonStatus>()),
    ];
    [
        with(ClusterStack::crd(), vec![("spec", stack)]),
        release,
        with(ClusterAddon::crd(), addon),
        with(ClusterStackRollout::crd(), Vec::new()),
    ]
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
