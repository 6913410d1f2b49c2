//! `deploy/clusterctl`, as a provider of real `clusterctl`.

use std::fs;

use serde_json::json;

use crate::support::api_server::ApiServer;
use crate::support::capi::{capi_dir, with_clusterctl};
use crate::support::installation::{HOME, shell};
use crate::support::management::{any_fields_crd, crds_in};
use crate::support::process::scratch;
use crate::support::stack::{Files, read_folder, write_folder};
use crate::support::{package_dir, steps_of};

#[test]
#[ignore = "needs CAPI_DIR"]
fn clusterctl_generates_installs_and_deletes_the_provider() {
    let (server, folder) = (ApiServer::start(), scratch("providers"));
    let kube = server.kube(HOME);
    // `init` installs nothing without a core provider, and would download cert-manager.
    let mut crds = crds_in(&capi_dir().join("config/crd/bases"));
    crds.retain(|crd| crd["spec"]["names"]["kind"] == "Cluster");
    crds.extend(crds_in(&capi_dir().join("cmd/clusterctl/config/crd/bases")));
    crds.retain(|crd| crd["spec"]["names"]["kind"] != "Metadata");
    crds.extend(["Issuer", "Certificate"].map(|it| any_fields_crd("cert-manager.io", "v1", it)));
    kube.install(&crds);
    kube.in_namespace("default").apply(&json!({
        "apiVersion": "clusterctl.cluster.x-k8s.io/v1alpha3",
        "kind": "Provider",
        "metadata": {"name": "cluster-api"},
        "providerName": "cluster-api", "type": "CoreProvider", "version": "v1.13.0",
    }));

    let (core, ours) = (
        folder.path().join("cluster-api/v1.13.0"),
        folder.path().join("addon-clusterstack/v0.1.0"),
    );
    let metadata = fs::read(capi_dir().join("metadata.yaml")).unwrap();
    write_folder(
        &core,
        &Files::from([
            ("metadata.yaml".into(), metadata),
            ("core-components.yaml".into(), Vec::new()),
        ]),
    );
    write_folder(
        &ours,
        &read_folder(&package_dir().join("deploy/clusterctl")),
    );
    let config = json!({
        "providers": [
            {"name": "cluster-api", "type": "CoreProvider", "url": core.join("core-components.yaml")},
            {"name": "clusterstack", "type": "AddonProvider", "url": ours.join("addon-components.yaml")},
        ],
        "cert-manager": {"url": folder.path().join("cert-manager/v1.0.0/none.yaml")},
    });
    let run = |script: &str| {
        let setting =
            format!("mkdir .cluster-api; echo '{config}' >.cluster-api/clusterctl.yaml\n");
        shell(&server, &format!("{}{setting}{script}", with_clusterctl()))
    };

    let generated = run("GIT_ORG_NAME=123 clusterctl generate provider --addon clusterstack");
    for expected in [
        "image: localhost/clusterstack:",
        r#"value: "123""#,
        "value: ' '",
    ] {
        assert!(generated.contains(expected), "{expected}");
    }
    let [.., init] = steps_of::<3>("install.md");
    run(&init);
    let pod = &kube.get("Deployment", "clusterstack")["spec"]["template"]["spec"];
    assert_eq!(
        pod["containers"][0]["image"],
        "registry.example.org/clusterstack:0.1.0"
    );
    let ours = |kind| {
        kube.names(kind)
            .into_iter()
            .filter(|it| it.contains("clusterstack"))
            .count()
    };
    assert_eq!(["ClusterRole", "ClusterRoleBinding"].map(ours), [5, 2]);

    run("clusterctl delete --addon clusterstack");
    let kinds = [
        "ClusterRole",
        "ClusterRoleBinding",
        "Deployment",
        "CustomResourceDefinition",
    ];
    assert_eq!(kinds.map(ours), [0, 0, 0, 4]);
}
