//! `validate` names the fields that a real API server drops.

use std::collections::BTreeSet;
use std::fs;

use clusterstack::helm::archive::{self, Allowance};
use clusterstack::limits::Limits;
use serde_json::Value;

use super::Studio;
use crate::support::api_server::{ApiServer, User};
use crate::support::kube::{documents, items, text};
use crate::support::required_corpus;

const CHART: &str = "stack/cluster-addon/priorities";

const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gates.demo.example.org}
spec:
  group: demo.example.org
  scope: Namespaced
  names: {kind: Gate, plural: gates}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                width: {type: integer}
                bare: {type: object}
                free:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    strict: {type: object, properties: {a: {type: integer}}}
                byName:
                  type: object
                  additionalProperties: {type: object, properties: {a: {type: integer}}}
                embedded:
                  type: object
                  x-kubernetes-embedded-resource: true
                  x-kubernetes-preserve-unknown-fields: true
";

const OBJECTS: &str = "
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, lables: {a: b}}
spec:
  replicas: 2
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      securityContext: {privileged: true}
      containers:
        - name: agent
          image: agent
          imagePullpolicy: Always
          resources: {limits: {example.org/card: 1}}
          env: [{name: MODE, value: a}, {name: OTHER}, {name: MODE, value: b}]
          ports:
            - {containerPort: 53}
            - {containerPort: 53, protocol: UDP}
            - {containerPort: 53, protocol: TCP}
---
apiVersion: demo.example.org/v1
kind: Gate
metadata: {name: north}
spec:
  widht: 1
  bare: {a: 1}
  free: {any: {thing: 1}, strict: {a: 1, b: 2}}
  byName: {first: {a: 1, b: 2}}
  embedded: {apiVersion: v1, kind: Any, metadata: {name: a}, spec: {a: 1}}
---
apiVersion: v1
kind: ConfigMap
metadata:
  generateName: setup-
  annotations: {helm.sh/hook: post-install, helm.sh/hook-delete-policy: hook-failed}
";

/// Each warning's file and message.
fn warnings(report: &str) -> Vec<(String, String)> {
    let report: Value = serde_json::from_str(report).unwrap();
    let entry = |it: &Value| (text(&it["file"]).into(), text(&it["message"]).into());
    items(&report["warnings"]).iter().map(entry).collect()
}

/// The fields of which `warnings` say that they are dropped.
fn dropped(warnings: &[(String, String)]) -> BTreeSet<&str> {
    let dropped = warnings.iter().filter(|(_, it)| it.contains("dropped"));
    dropped
        .filter_map(|(_, it)| it.split_once(": ")?.1.split(' ').next())
        .collect()
}

fn unknown_to_the_server(output: &str) -> BTreeSet<&str> {
    let quoted = output.split("unknown field ").skip(1);
    quoted
        .filter_map(|rest| rest.split('"').nth(1))
        .map(|field| field.trim_end_matches('\\'))
        .collect()
}

#[test]
fn it_warns_of_the_fields_that_helm_install_loses() {
    let studio = Studio::new();
    studio.write(&format!("{CHART}/crds/gate.yaml"), CRD);
    studio.write(&format!("{CHART}/templates/objects.yaml"), OBJECTS);
    let found = warnings(&studio.ok("clusterstack validate stack -o json"));
    assert!(
        found
            .iter()
            .all(|(file, _)| *file == format!("{CHART}/templates/objects.yaml"))
    );
    let container = "DaemonSet agent: spec.template.spec.containers[0]";
    for expected in [
        format!("{container}.env has name \"MODE\" twice; keep one"),
        format!("{container}.ports has containerPort 53, protocol \"TCP\" twice; keep one"),
        "Gate north: spec.widht is not in its CRD, and will be dropped; did you mean width?".into(),
    ] {
        assert!(found.iter().any(|(_, it)| *it == expected), "{found:#?}");
    }
    assert_eq!(found.len(), 10, "{found:#?}");

    let server = ApiServer::start();
    server.write_kubeconfig(User::Admin, studio.path("kubeconfig"));
    let installed = studio.ok(&format!(
        "helm install sample {CHART} --kubeconfig kubeconfig"
    ));
    assert_eq!(
        dropped(&found),
        unknown_to_the_server(&installed),
        "{installed}"
    );
}

#[test]
fn the_class_is_checked_too_and_a_crd_counts_for_every_addon_chart() {
    let studio = Studio::new();
    let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, spec: {a: b}}";
    studio.write("stack/cluster-class/templates/map.yaml", map);
    studio.write("stack/cluster-addon/cluster-info/templates/crd.yaml", CRD);
    let gate = documents(OBJECTS).swap_remove(1).to_string();
    studio.write(&format!("{CHART}/templates/gate.yaml"), gate);
    let report = studio.ok("clusterstack validate stack");
    for expected in [
        "stack/cluster-class/templates/map.yaml: ConfigMap a: spec is unknown to Kubernetes",
        "priorities/templates/gate.yaml: Gate north: spec.bare.a is not in its CRD",
    ] {
        assert!(report.contains(expected), "{report}");
    }
}

#[test]
#[ignore = "needs CORPUS_DIR"]
fn no_corpus_chart_gets_a_warning_that_the_server_does_not_give() {
    let corpus = required_corpus();
    let (server, mut checked) = (ApiServer::start(), 0);
    for chart in fs::read_dir(corpus.join("charts")).unwrap() {
        let (chart, studio) = (chart.unwrap().path(), Studio::new());
        let packed = fs::read(chart.join("chart.tgz")).unwrap();
        let files = archive::unpack(&packed, &mut Allowance::new(&Limits::default())).unwrap();
        fs::remove_dir_all(studio.path(CHART)).unwrap();
        for (path, content) in files {
            studio.write(
                &format!("{CHART}/{}", path.split_once('/').unwrap().1),
                content,
            );
        }
        // Some are faulty on purpose, or need values.
        let (Some(0), report) = studio.run_in("", "clusterstack validate stack -o json") else {
            continue;
        };
        checked += 1;
        let found = warnings(&report);
        for (file, message) in &found {
            println!("{}: {file}: {message}", chart.display());
        }
        if !dropped(&found).is_empty() {
            server.write_kubeconfig(User::Admin, studio.path("kubeconfig"));
            let rendered = studio.ok(&format!("helm template cluster-addon {CHART}"));
            studio.write("objects.yaml", rendered);
            let create =
                "kubectl create --kubeconfig kubeconfig --dry-run=server --validate=strict";
            let (_, refused) = studio.run_in("", &format!("{create} -f objects.yaml"));
            assert!(
                dropped(&found).is_subset(&unknown_to_the_server(&refused)),
                "{refused}"
            );
        }
    }
    println!("{checked} charts");
    assert!(checked >= 60, "only {checked} charts are valid");
}
