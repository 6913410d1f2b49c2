//! A ClusterAddon that someone applies server-side after the operator has created it.

use serde_json::{Value, json};

use super::provision_ready;
use crate::support::api_server::ApiServer;
use crate::support::installation::shell;
use crate::support::kube::documents;
use crate::support::management::our_crds;
use crate::support::package_dir;
use crate::support::site::{ADDON, Site};
use crate::support::stack::Stack;
use crate::support::wait::eventually;

/// The first example of the ClusterAddon's page, for this Cluster.
fn example(cluster: &str) -> Value {
    let page = std::fs::read_to_string(package_dir().join("docs/clusteraddon.md")).unwrap();
    let yaml = page.split("```yaml\n").nth(1).unwrap().split("```").next();
    documents(&yaml.unwrap().replace("prod", cluster)).remove(0)
}

/// Fails on a conflict.
#[track_caller]
fn apply(server: &ApiServer, namespace: &str, addon: &Value) {
    let script = format!("kubectl apply --server-side -n {namespace} -f - <<'END'\n{addon}\nEND");
    shell(server, &script);
}

#[test]
fn the_example_of_the_docs_has_no_conflict_with_the_operators_fields() {
    let site = Site::start();
    let cluster = provision_ready(&site, &Stack::multi_stage());
    let mut addon = example(&cluster.name);
    for version in ["v1beta1", "v1beta2"] {
        addon["spec"]["clusterRef"]["apiVersion"] = format!("cluster.x-k8s.io/{version}").into();
        apply(&site.management.server, site.name(), &addon);
    }
    let spec = site.kube.get(ADDON, &cluster.addon())["spec"].take();
    assert_eq!(spec["disabledCharts"], json!(["csi"]));
    assert_eq!(spec["clusterStack"], cluster.class);
}

#[test]
fn nor_with_those_of_an_operator_whose_crd_had_an_atomic_reference() {
    let server = ApiServer::start();
    let kube = server.kube("default");
    let mut crds = our_crds().into_iter();
    let present = crds
        .find(|it| it["spec"]["names"]["kind"] == ADDON)
        .unwrap();
    let mut earlier = present.clone();
    let schema = &mut earlier["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    schema["properties"]["spec"]["properties"]["clusterRef"]["x-kubernetes-map-type"] =
        "atomic".into();
    kube.install(&[earlier]);
    let mut created = example("prod");
    created["spec"] = json!({"clusterRef": created["spec"]["clusterRef"]});
    created["spec"]["clusterRef"]["namespace"] = "default".into();
    kube.as_manager("clusterstack").create(&created);
    let try_apply = format!(
        "kubectl apply --server-side -f - 2>&1 <<'END' || true\n{}\nEND",
        example("prod")
    );
    assert!(shell(&server, &try_apply).contains(r#"conflict with "clusterstack""#));

    kube.install(&[present]);
    // The server takes a moment to use the new schema.
    eventually("the apply to pass", || {
        let printed = shell(&server, &try_apply);
        (printed.contains("serverside-applied").then_some(())).ok_or(printed)
    });
}
