//! Overrides with `secrets` and `valuesFrom`, in the commands that ask no cluster.

use serde_json::json;

use super::{CLUSTER, Desk, Outcome, assert_contains, find};
use crate::support::kube::documents;
use crate::support::site::cluster_stack;
use crate::support::stack::Stack;

const OBJECTS: &str = r#"
apiVersion: v1
kind: Pod
metadata: {name: ccm}
spec:
  containers:
    - name: main
      image: ccm:1
      args:
        - {{ required "a token is needed" .Values.cloud.token }}
---
{apiVersion: v1, kind: Secret, metadata: {name: clouds-yaml}, stringData: {clouds.yaml: empty} }
"#;

/// With the files `a.json` and `b.json`, whose stacks name the Secrets `prod-a` and `prod-b`.
fn desk() -> (Desk, String) {
    let desk = Desk::new();
    let stack = Stack::multi_stage()
        .without("cluster-addon/storage/templates/")
        .with("cluster-addon/storage/templates/all.yaml", OBJECTS);
    for suffix in ["a", "b"] {
        let (mut file, name) = (cluster_stack(&stack), format!("$(CLUSTER_NAME)-{suffix}"));
        file["spec"]["addonOverrides"] = json!([{
            "secrets": [{"name": name, "targetName": "clouds-yaml"}],
            "valuesFrom": [
                {"chart": "storage", "kind": "Secret", "name": name, "key": "token", "targetPath": "cloud.token"},
                {"chart": "storage", "kind": "ConfigMap", "name": name},
            ],
        }]);
        desk.write(&format!("{suffix}.json"), file.to_string());
    }
    desk.write("cluster.yaml", CLUSTER);
    let release = desk.release(&stack);
    (desk, release)
}

#[track_caller]
fn printed(outcome: Outcome) -> String {
    assert_eq!(outcome.status, Some(0), "{outcome:?}");
    assert_contains(&outcome.stderr, "valuesFrom is left out");
    outcome.stdout
}

#[test]
fn a_copy_has_no_data_and_a_required_value_gets_a_placeholder() {
    let (desk, release) = desk();
    let rendered = desk.run(&[
        "render",
        &release,
        "--cluster=cluster.yaml",
        "--stack=a.json",
    ]);
    assert_contains(&rendered.stderr, "the copied Secrets have no data here");
    let mut objects = documents(&printed(rendered));
    let args = &find(&objects, "Pod")["spec"]["containers"][0]["args"];
    assert_eq!(args, &json!(["(key token of Secret prod-a)"]));
    objects.retain(|it| it["metadata"]["name"] == "clouds-yaml");
    let annotations = json!({"clusterstack.x-k8s.io/copied-from": "prod-a"});
    let metadata =
        json!({"name": "clouds-yaml", "namespace": "kube-system", "annotations": annotations});
    assert_eq!(
        objects,
        [json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})]
    );

    let images = printed(desk.run(&["images", &release, "--stack=a.json"]));
    assert_contains(&images, "docker.io/library/ccm:1\n");
    let flags = ["--cluster=cluster.yaml", "--stack=a.json", "--stack=b.json"];
    let diff = printed(desk.run(&[&["diff", &release, &release], &flags[..]].concat()));
    assert_contains(&diff, "+    clusterstack.x-k8s.io/copied-from: prod-b");
    assert_contains(&diff, "0 to add, 2 to change, 0 to prune");
}

#[test]
fn a_misspelt_variable_in_a_file_is_named() {
    let (desk, release) = desk();
    let text = std::fs::read_to_string(desk.path("a.json")).unwrap();
    desk.write("a.json", text.replace("$(CLUSTER_NAME)", "${CLUSTER_NAME}"));
    let error = desk.run(&["images", &release, "--stack=a.json"]).failure();
    assert_contains(&error, "secrets.0.name: value does not match");
}
