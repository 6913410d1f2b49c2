//! Keeps `deploy/crds.yaml` equal to the types.

use kube::CustomResourceExt;
use serde_json::{Value as Json, json};

use super::embedded::schema;
use crate::api::unknown_keys::Form;
use crate::api::{ClusterAddon, ClusterStack, ClusterStackRelease, ClusterStackRollout};
use crate::helm::yaml;

#[test]
fn generated_crds_are_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/crds.yaml");
    let expected = crds()
        .map(|crd| format!("---\n{}", yaml::to_string(&crd)))
        .concat();
    let is_current = || std::fs::read_to_string(path).is_ok_and(|found| found == expected);
    // The file is compiled in, so a needless write would cost a rebuild.
    if std::env::var_os("UPDATE_GENERATED").is_some() && !is_current() {
        std::fs::write(path, &expected).unwrap();
    }
    assert!(
        is_current(),
        "deploy/crds.yaml is stale; run `make generate`"
    );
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
        refuse_unknown_keys(&mut schema(&mut crd)["properties"]["spec"]);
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

/// Makes the API server refuse unknown keys in each [`Form`] of a spec's schema, whether or not the
/// client asks for strict field validation.
fn refuse_unknown_keys(schema: &mut Json) {
    let properties = schema.get_mut("properties").and_then(Json::as_object_mut);
    for (field, schema) in properties.into_iter().flatten() {
        let is_list = schema["items"].is_object();
        let part = if is_list {
            &mut schema["items"]
        } else {
            schema
        };
        refuse_unknown_keys(part);
        if let Some(advice) = Form::advice_for(field) {
            refuse(part, advice);
        }
    }
}

/// The keys must be kept to be seen. A rule cannot read them even then, but the object's size counts them.
fn refuse(schema: &mut Json, advice: &str) {
    let Some(known) = schema["properties"].as_object() else {
        return;
    };
    let count = known.keys().map(|key| match key.as_str() {
        // A reserved word of CEL.
        "namespace" => "(has(self.__namespace__) ? 1 : 0)".to_owned(),
        key => format!("(has(self.{key}) ? 1 : 0)"),
    });
    let rule = json!({
        "rule": format!("size(dyn(self)) == {}", count.collect::<Vec<_>>().join(" + ")),
        "message": format!("it has an unknown key; {advice}"),
    });
    schema["x-kubernetes-preserve-unknown-fields"] = true.into();
    match &mut schema["x-kubernetes-validations"] {
        Json::Array(rules) => rules.push(rule),
        none => *none = json!([rule]),
    }
}
