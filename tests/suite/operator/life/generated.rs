//! Generated values stay in their fields, whatever `lookup` finds later.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::{Life, core, edit_state, map};
use crate::operator::decoded;
use crate::support::api_server::{ApiServer, User};
use crate::support::kube::Kube;
use crate::support::management::shared_workload;
use crate::support::process::scratch;
use crate::support::site::{RELEASE, Site};
use crate::support::{program, required_corpus};

/// A Secret that generates `root` only if it cannot read it back, and a workload with its checksum.
const DATABASE: &str = r#"
{{- define "data" }}
  {{- $found := lookup "v1" "Secret" "HOME" "db" }}
  root: {{ if $found }}{{ $found.data.root }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}
  app: {{ randAlphaNum 16 | b64enc }}
{{- end }}
apiVersion: v1
kind: Secret
metadata: {name: db, namespace: HOME}
data: {{ include "data" . }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: db, namespace: HOME}
spec:
  selector: {matchLabels: {app: db} }
  template:
    metadata:
      labels: {app: db}
      annotations: {checksum/secret: {{ include "data" . | sha256sum | quote }} }
    spec: {containers: [{name: main, image: db}]}"#;

/// The writes that change something in the workload cluster.
fn writes(server: &ApiServer, part_of_uri: &str) -> Vec<String> {
    let uris = (server.requests().into_iter())
        .filter(|it| it.is_write() && it.uri.contains(part_of_uri) && !it.uri.contains("dryRun"));
    uris.map(|it| it.uri).collect()
}

fn database(kube: &Kube) -> [Value; 2] {
    [
        kube.get("Secret", "db")["data"].clone(),
        kube.get("Deployment", "db")["spec"].clone(),
    ]
}

#[test]
fn a_call_that_lookup_skips_changes_nothing_in_checks_restarts_repairs_and_upgrades() {
    let mut life = Life::new();
    let v1 = life.plain("v1", &[("cni", &[DATABASE])]);
    let extra = core(
        "Secret",
        "extra",
        "data: {key: {{ randAlphaNum 16 | b64enc }} }",
    );
    let v2 = life.plain("v2", &[("cni", &[&extra, DATABASE])]);
    life.install(&v1);
    let (first, before) = (database(&life.kube), life.writes());
    life.reconcile();
    life.site.operator.restart();
    life.reconcile();
    let mut written = life.writes();
    for write in &before {
        written.remove(written.iter().position(|it| it == write).unwrap());
    }
    written.retain(|write| !write.contains("/status"));
    assert!(written.is_empty(), "{written:#?}");

    life.kube.delete("Secret", "db");
    life.reconcile();
    assert_eq!(database(&life.kube), first);

    life.upgrade(&v2);
    life.reconcile();
    assert_eq!(database(&life.kube), first);
    let key = &life.kube.get("Secret", "extra")["data"]["key"];
    assert!(*key != first[0]["root"] && *key != first[0]["app"]);
}

#[test]
fn new_values_that_only_a_checksum_would_show_restart_no_pod() {
    let mut life = Life::new();
    let v1 = life.plain(
        "v1",
        &[("cni", &[DATABASE, &map("size", "{{ .Values.size }}")])],
    );
    life.install(&v1);
    let first = database(&life.kube);
    life.set(&json!({"values": {"cni": {"size": "large"}}}));
    life.wait_value("size", "large");
    life.reconcile();
    assert_eq!(database(&life.kube), first);
}

#[test]
fn lookup_finds_own_objects_at_an_upgrade_as_in_helm() {
    let seen = map(
        "seen",
        r#"{{ not (empty (lookup "v1" "Secret" "HOME" "db")) }}"#,
    );
    let mut life = Life::new();
    let v1 = life.plain("v1", &[("cni", &[DATABASE, &seen])]);
    let v2 = life.plain("v2", &[("cni", &[DATABASE, &seen])]);

    let home = format!("{}-helm", life.site.name());
    let (by_helm, folder) = (life.kube.create_namespace(&home), scratch("helm"));
    let chart = folder.path().join("chart");
    fs::create_dir_all(chart.join("templates")).unwrap();
    fs::write(
        chart.join("Chart.yaml"),
        "{apiVersion: v2, name: cni, version: 1.0.0}",
    )
    .unwrap();
    let template = [DATABASE, &seen].join("\n---\n").replace("HOME", &home);
    fs::write(chart.join("templates/all.yaml"), template).unwrap();
    let kubeconfig = shared_workload().write_kubeconfig(User::Admin, folder.path().join("config"));
    let helm = |verb| {
        let output = Command::new(program("helm"))
            .args([verb, "cni", "chart", "--namespace", &home])
            .env("KUBECONFIG", &kubeconfig)
            .env("HOME", folder.path())
            .current_dir(folder.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    let seen = |kube: &Kube| kube.get("ConfigMap", "seen")["data"].clone();

    helm("install");
    life.install(&v1);
    life.reconcile();
    assert_eq!(seen(&life.kube), seen(&by_helm));

    // A drift check would repair the edit before the upgrade reads it.
    life.set(&json!({"drift": {"mode": "off"}}));
    life.reconcile();
    let rotation = json!({"stringData": {"root": "rotated"}});
    for kube in [&life.kube, &by_helm] {
        kube.patch("Secret", "db", &rotation);
    }
    helm("upgrade");
    life.upgrade(&v2);
    assert_eq!(seen(&life.kube), seen(&by_helm));
    for kube in [&life.kube, &by_helm] {
        assert_eq!(decoded(&database(kube)[0]["root"]), "rotated");
    }
}

#[test]
fn a_state_with_a_bare_ledger_replaces_no_key_and_restarts_no_pod() {
    for was_checked in [false, true] {
        let mut life = Life::new();
        let v1 = life.plain("v1", &[("cni", &[DATABASE])]);
        life.install(&v1);
        if was_checked {
            life.reconcile();
        }
        life.site.operator.terminate();
        edit_state(&life.site, &life.cluster, |state| {
            let generated = state["charts"]["cni"]["generated"].as_object_mut().unwrap();
            generated.retain(|key, _| ["version", "charts", "entries"].contains(&key.as_str()));
        });
        let before = writes(shared_workload(), life.site.name());
        life.site.operator.start();
        life.reconcile();
        assert_eq!(writes(shared_workload(), life.site.name()), before);
    }
}

#[test]
#[ignore = "needs CORPUS_DIR"]
fn public_charts_that_read_passwords_back_are_left_alone() {
    let corpus = required_corpus();
    for name in ["bitnami-parse", "bitnami-dremio", "bitnami-chainloop"] {
        let server = ApiServer::audited();
        let mut life = Life::on(&server, Site::start());
        let packed = fs::read(corpus.join("charts").join(name).join("chart.tgz")).unwrap();
        let size = map("size", "{{ .Values.size }}");
        let stack = (life.plain("v1", &[("app", &[&size])]))
            .version("v2")
            .with("cluster-addon/app/charts/chart.tgz", packed);
        life.site.install(&stack);
        life.site.wait_ready(RELEASE, &stack.tag());
        life.begin_on(&server, &stack);
        life.settled();

        let before = writes(&server, "/kube-system/");
        life.reconcile();
        life.site.operator.restart();
        life.reconcile();
        assert_eq!(writes(&server, "/kube-system/"), before, "{name}");

        life.set(&json!({"values": {"app": {"size": "large"}}}));
        life.wait_value("size", "large");
        life.reconcile();
        assert_eq!(writes(&server, "/kube-system/"), before, "{name}");
    }
}
