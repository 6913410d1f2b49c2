//! A chart's `crds/` folder, of which Helm's record has no objects.

use serde_json::json;

use super::{Legacy, chart, config_map, secret};
use crate::support::helm::Major;
use crate::support::stack::Files;

/// A chart with the CRD `<name>s.example.org`.
fn with_crd(name: &str, description: &str) -> Files {
    let schema = json!({"openAPIV3Schema": {"type": "object", "description": description}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{name}s.example.org")},
        "spec": {
            "group": "example.org",
            "scope": "Namespaced",
            "names": {"plural": format!("{name}s"), "kind": name.to_uppercase()},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    });
    let mut files = chart(name, &config_map("{}"));
    files.insert("crds/all.yaml".into(), crd.to_string().into());
    files
}

#[test]
fn a_crd_that_the_move_would_add_or_change_is_named() {
    let legacy = Legacy::new();
    for (name, description) in [
        ("plain", "[0123456789] 123456"),
        ("gone", ""),
        ("leak", "as in Tr0ub4dor-x"),
        ("query", "<<.Series>>"),
    ] {
        legacy.install(Major::V3, name, &with_crd(name, description), "");
    }
    let apps = legacy.workload.kube("apps");
    apps.delete("CustomResourceDefinition", "gones.example.org");
    apps.wait_gone("CustomResourceDefinition", "gones.example.org");
    apps.apply(&secret(
        "login",
        &json!({"password": "123456", "token": "Tr0ub4dor-x"}),
    ));

    let import = legacy.import(&[]);
    import.assert_reports(
        1,
        &[
            &["warning", "apps/gone", "lacks the CRD gones.example.org"],
            &[
                "error",
                "apps/leak",
                "key token of the Secret apps/login",
                "changes a CRD",
            ],
            &["error", "apps/query", "crds/all.yaml", "placeholder"],
        ],
    );
    import.assert_hides("Tr0ub4dor-x");
    assert!(
        import
            .file("cluster-addon/plain/crds/all.yaml")
            .contains("[0123456789] 123456")
    );
}
