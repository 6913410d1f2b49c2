//! A Cluster with a hand-written class and Helm releases moves to a stack, and is deleted in the end.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use super::deletion::wait_gone;
use crate::support::cloud::{create_load_balancer, is_deleting, release_load_balancer};
use crate::support::helm::{Helm, Major};
use crate::support::import::Import;
use crate::support::kube::{Kube, documents, text};
use crate::support::live::{Live, describe_all};
use crate::support::machines::history::History;
use crate::support::machines::release;
use crate::support::machines::site::{MachineSite, ROLL_TIME};
use crate::support::machines::workload::Workload;
use crate::support::package_dir;
use crate::support::site::{ADDON, RELEASE, SECRET};
use crate::support::stack::Files;
use crate::support::wait::{eventually, eventually_after};

const TEMPLATES: &str = "
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}}
stringData: {login: {{ .Values.login | quote }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data: {zone: {{ .Values.zone | quote }}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  replicas: 0
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
      annotations: {checksum/values: {{ toYaml .Values | sha256sum | quote }}}
    spec:
      containers: [{name: main, image: example.org/main}]
";

fn bring_up_by_hand(site: &MachineSite) -> Workload {
    let class = fs::read_to_string(package_dir().join("testdata/handwritten-class.yaml"));
    for object in documents(&class.unwrap()).iter().rev() {
        site.kube.apply(object);
    }
    let workload = Workload::create_with(&site.kube, "prod", |workload| {
        let mut cluster = workload.manifest(&release("v1.33.1", "v1"));
        cluster["spec"]["topology"]["classRef"]["name"] = "handmade".into();
        cluster
    });
    eventually_after(ROLL_TIME, "the first Machines", || workload.check_at_rest());
    workload
}

/// Installs one release with each Helm, and returns their namespace.
fn install_releases(workload: &Workload) -> Kube {
    let chart = Files::from([
        (
            "Chart.yaml".into(),
            "apiVersion: v2\nname: agent\nversion: 1.0.0".into(),
        ),
        ("values.yaml".into(), "{login: '', zone: none}".into()),
        ("templates/all.yaml".into(), TEMPLATES.into()),
    ]);
    let with_login = format!("login: {SECRET}");
    for (name, major, values) in [
        ("cloud", Major::V3, &*with_login),
        ("dns", Major::V4, "zone: north"),
    ] {
        let mut helm = Helm::new(&workload.server, name, "addons");
        helm.major = major;
        helm.deploy(&chart, values).unwrap();
    }
    workload.server.kube("addons")
}

fn addon_objects(addons: &Kube) -> Live {
    Live::read(addons, |(_, _, name)| name == "cloud" || name == "dns")
}

/// All that decides whether Cluster API replaces a Machine.
fn machine_specs(kube: &Kube) -> Value {
    let kinds = ["KubeadmControlPlane", "MachineDeployment"];
    kinds.map(|kind| kube.list(kind)[0]["spec"].clone()).into()
}

/// What the printed `diff` says, once the file has this ClusterStack.
fn printed_diff(import: &Import, stack: &Value) -> String {
    fs::write(
        import.folder().join("cluster-stack.yaml"),
        stack.to_string(),
    )
    .unwrap();
    import.run_printed("clusterstack diff")
}

#[test]
#[ignore = "needs CAPI_DIR: make test-capi"]
fn an_imported_cluster_keeps_its_machines_and_addons_and_its_load_balancer_goes_first() {
    let site = MachineSite::with_hooks(&[]);
    let prod = bring_up_by_hand(&site);
    let addons = install_releases(&prod);
    let (specs, objects) = (machine_specs(&site.kube), addon_objects(&addons));
    assert!(specs.to_string().contains("echo hello prod of handmade"));
    let history = History::record(&site);

    let import = Import::run(&site, "prod", &[]);
    import.assert_reports(0, &[&["both Helm 3 and Helm 4"], &["the patch greet"]]);
    import.assert_hides(SECRET);
    import.assert_hides("swordfish");
    let mut stack = import.publish();
    stack["spec"]["cleanupOnDelete"] = json!({"loadBalancers": true});
    site.kube.apply(&json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "prod-addon-values"},
        "stringData": {"cloud.login": SECRET},
    }));
    stack["spec"]["classValues"] = json!({"secret1": "[Global]\npassword = swordfish"});
    let without_newline = printed_diff(&import, &stack);
    assert!(
        without_newline.contains("the control plane would be replaced"),
        "{without_newline}"
    );
    stack["spec"]["classValues"] = import.class_values();
    site.kube.apply(&stack);
    site.wait_ready(RELEASE, &import.release());
    let diff = printed_diff(&import, &stack);
    for line in [
        "no machine would be replaced",
        "0 to add, 0 to change, 0 to prune",
    ] {
        assert!(diff.contains(line), "{diff}");
    }

    site.kube.patch("Cluster", "prod", &import.cluster_patch());
    site.wait_ready(ADDON, &prod.addon());
    eventually("the Cluster to rest", || prod.check_at_rest());
    assert_eq!(machine_specs(&site.kube), specs);
    let cloned = &site.kube.list("KubeadmControlPlane")[0]["metadata"]["annotations"];
    assert!(text(&cloned["cluster.x-k8s.io/cloned-from-name"]).starts_with(&import.release()));
    assert_eq!(
        describe_all(&objects.differences(&addon_objects(&addons))),
        ""
    );
    for name in ["cloud", "dns"] {
        let labels = &addons.get("ConfigMap", name)["metadata"]["labels"];
        assert_eq!(labels["clusterstack.x-k8s.io/instance"], "owned");
    }

    create_load_balancer(&addons, "front");
    site.kube.delete("Cluster", "prod");
    addons.wait_until("Service", "front", is_deleting);
    let is_held = |it: &Value| it["status"].to_string().contains("addons/front");
    site.kube.wait_until("Cluster", "prod", is_held);
    let uids = |machines: Vec<&Value>| -> BTreeSet<_> {
        let running = machines.into_iter().filter(|it| !is_deleting(it));
        running
            .map(|it| text(&it["metadata"]["uid"]).to_owned())
            .collect()
    };
    let first = uids(history.start().list("Machine").collect());
    assert_eq!(first.len(), 2);
    for moment in history.snapshots() {
        assert_eq!(uids(moment.list("Machine").collect()), first);
    }
    release_load_balancer(&addons, "front");
    wait_gone(&site, &prod);
}
