//! The operator installs a class with the same specs as the hand-written one.

use std::fs;

use serde_json::{Value, json};

use super::{CLASS, Legacy, create_class, secret};
use crate::support::api_server::ApiServer;
use crate::support::cluster::Cluster;
use crate::support::import::Import;
use crate::support::kube::text;
use crate::support::management::{ClusterApi, Management};
use crate::support::site::{ADDON, RELEASE, SECRET, Site};

const TEMPLATE: &str = "DemoControlPlaneTemplate";
const SCRIPT: &str =
    "echo {{ ds.meta_data.hostname }} <<.ClusterClassVersion>> <no value>\n---\n\n";

fn patches(class_name: &str) -> Value {
    let template = format!("{{{{ .builtin.cluster.name }}}}-{{{{ {class_name} }}}}");
    let with_login =
        format!("é {template} https://me:marlin-77@{{{{ {class_name} }}}}.example.org\n");
    let operations = [template, with_login]
        .map(|it| json!({"op": "add", "path": "/spec/a", "valueFrom": {"template": it}}));
    json!([{"name": "names", "definitions": [{"jsonPatches": operations}]}])
}

#[test]
fn the_class_keeps_its_text_and_is_not_installed_without_its_secrets() {
    let site = Site::start();
    let (kube, workload) = (&site.kube, ApiServer::start());
    create_class(kube, ClusterApi::V1beta2);
    kube.apply(&secret("cloud", &json!({"token": "tiger-1234"})));
    let (login, config) = ("login tiger-1234", "[Global]\npassword = \"swordfish\"\n");
    let labels = json!({"team": "blue", "kustomize.toolkit.fluxcd.io/name": "fleet"});
    let annotations = json!({"example.org/token": "walrus-55"});
    let spec = json!({"commands": [login], "files": [{"content": config}], "size": 10_000_000, "user": SCRIPT});
    let old = kube.patch(
        TEMPLATE,
        CLASS,
        &json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": {"template": {"spec": spec}}}),
    );
    let remediation = json!({"remediation": {"templateRef": {"apiVersion": "a.example.org/v1", "kind": "RebootTemplate", "name": "reboot"}}});
    let reference = kube.get("ClusterClass", CLASS)["spec"]["controlPlane"].clone();
    let workers = json!([{"class": "big", "bootstrap": reference, "healthCheck": remediation}]);
    let spec = json!({"patches": patches(".builtin.cluster.topology.class"), "workers": {"machineDeployments": workers}});
    kube.patch("ClusterClass", CLASS, &json!({"spec": spec}));
    let cluster = Cluster::new(kube, ClusterApi::V1beta2, site.name(), CLASS);
    cluster.provision(&workload);

    let import = Import::run(&site, &cluster.name, &[]);
    import.assert_reports(
        0,
        &[
            &["the patch names", "the text handmade"],
            &["remediation template reboot"],
        ],
    );
    for secret in ["tiger-1234", "swordfish", "marlin-77", "walrus-55"] {
        import.assert_hides(secret);
    }
    let place = ": spec.template.spec.files[0].content of DemoControlPlaneTemplate handmade";
    assert!(import.stdout.contains(place), "{}", import.stdout);

    let mut stack = import.publish();
    kube.apply(&stack);
    site.wait_not_ready(
        RELEASE,
        "demo-handmade-1-34-v1",
        &["has left out", "classValues"],
    );
    stack["spec"]["classValues"] = import.class_values();
    kube.apply(&stack);
    site.wait_ready(RELEASE, "demo-handmade-1-34-v1");

    let class = &kube.get("ClusterClass", "demo-handmade-1-34-v1")["spec"];
    assert_eq!(class["patches"], patches("\"handmade\""));
    let (reference, workers) = (
        &class["controlPlane"]["templateRef"],
        &class["workers"]["machineDeployments"][0],
    );
    assert_eq!(
        (
            &workers["bootstrap"]["templateRef"],
            &workers["healthCheck"]
        ),
        (reference, &remediation)
    );
    let new = kube.get(TEMPLATE, text(&reference["name"]));
    assert_ne!(new["metadata"]["name"], CLASS);
    assert_eq!(new["spec"], old["spec"]);
    assert_eq!(
        new["metadata"]["annotations"]["example.org/token"],
        "walrus-55"
    );
    fs::write(
        import.folder().join("cluster-stack.yaml"),
        stack.to_string(),
    )
    .unwrap();
    let diff = import.run_printed("clusterstack diff");
    assert!(diff.contains("no machine would be replaced"), "{diff}");
    let labels = &new["metadata"]["labels"];
    assert!(labels["team"] == "blue" && labels["kustomize.toolkit.fluxcd.io/name"].is_null());

    // A stack without any addon is ready too.
    kube.patch("Cluster", &cluster.name, &import.cluster_patch());
    site.wait_ready(ADDON, &cluster.addon());
}

#[test]
fn a_v1beta1_class_of_another_namespace_gives_a_stack_for_that_namespace() {
    let site = Site::prepare(Management::shared(ClusterApi::V1beta1));
    let shared = site
        .kube
        .create_namespace(&format!("{}-classes", site.name()));
    create_class(&shared, ClusterApi::V1beta1);
    shared.apply(&secret("cloud", &json!({"token": SECRET})));
    shared.patch(
        TEMPLATE,
        CLASS,
        &json!({"spec": {"template": {"spec": {"command": SECRET}}}}),
    );
    let mut cluster = Cluster::new(&site.kube, ClusterApi::V1beta1, site.name(), CLASS);
    cluster.class_namespace = Some(shared.namespace().into());
    let workload = ApiServer::start();
    cluster.provision(&workload);

    let import = Import::run(
        &site,
        &cluster.name,
        &["--provider", "metal", "--name", "web"],
    );
    import.assert_reports(0, &[]);
    import.assert_hides(SECRET);
    assert_eq!(
        import.yaml("cluster-stack.yaml")["metadata"]["namespace"],
        shared.namespace()
    );
    assert_eq!(
        import.cluster_patch(),
        json!({"spec": {"topology": {"class": "metal-web-1-34-v1"}}})
    );
    let class = import.file("cluster-class/templates/cluster-class.yaml");
    assert!(
        class.contains("cluster.x-k8s.io/v1beta1") && !class.contains("namespace"),
        "{class}"
    );
    import.package();
}

#[test]
fn a_remediation_template_must_match_once_the_chart_renders_one_of_its_kind() {
    let legacy = Legacy::new();
    let reference =
        json!({"apiVersion": "a.example.org/v1", "kind": "RebootTemplate", "name": "reboot"});
    let check = json!({"healthCheck": {"remediation": {"templateRef": reference}}});
    (legacy.site.kube).patch(
        "ClusterClass",
        CLASS,
        &json!({"spec": {"controlPlane": check}}),
    );
    let import = legacy.import(&[]);
    import.assert_reports(0, &[&["remediation template reboot"]]);
    for (name, is_valid) in [("reboot", true), ("rebot", false)] {
        let template = json!({"apiVersion": "a.example.org/v1", "kind": "RebootTemplate", "metadata": {"name": name}});
        let file = import.folder().join("cluster-class/templates/reboot.yaml");
        fs::write(file, template.to_string()).unwrap();
        let output =
            (legacy.site.operator).shell("clusterstack validate stack 2>&1", import.work.path());
        let shown = String::from_utf8_lossy(&output.stdout);
        assert_eq!(
            !shown.contains("refers to the RebootTemplate"),
            is_valid,
            "{shown}"
        );
    }
}
