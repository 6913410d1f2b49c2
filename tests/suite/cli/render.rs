use std::process::Stdio;

use serde_json::{Value as Json, json};

use super::{CLUSTER, Desk, Outcome, assert_contains, find};
use crate::support::github::GitHub;
use crate::support::stack::Stack;

fn render_for(cluster: impl Into<Vec<u8>>, stack: &Stack, flags: &[&str]) -> Outcome {
    let desk = Desk::new();
    desk.write("cluster.yaml", cluster);
    let release = desk.release(stack);
    desk.run(&[&["render", &release, "--cluster", "cluster.yaml"], flags].concat())
}

fn names(objects: &[Json]) -> Vec<&Json> {
    objects
        .iter()
        .map(|object| &object["metadata"]["name"])
        .collect()
}

#[test]
fn the_class_of_a_release_on_github_is_printed() {
    let (mut desk, github) = (Desk::new(), GitHub::start());
    let stack = Stack::single_chart().version("v0-sha.abc1234").with(
        "cluster-class/templates/place.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: in-{{ .Release.Namespace }}}}",
    );
    github
        .public("acme/stacks")
        .publish(&stack.tag(), stack.pack());
    desk.variables.push(("GITHUB_API_URL", github.api_url()));
    let address = format!("github://acme/stacks/{}", stack.tag());
    let objects = desk.run(&["render", &address, "-n", "team"]).objects();
    assert_eq!(objects.len(), 4);
    assert_eq!(
        find(&objects, "ClusterClass")["metadata"]["name"],
        stack.class_name()
    );
    assert_eq!(find(&objects, "ConfigMap")["metadata"]["name"], "in-team");
}

#[test]
fn both_forms_render_for_clusters_of_both_api_versions() {
    let v1beta1 = CLUSTER
        .replace("v1beta2", "v1beta1")
        .replace(
            "apiGroup: infrastructure.cluster.x-k8s.io",
            "apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1",
        )
        .replace(
            "classRef: {name: demo-staged-1-34-v1}",
            "class: demo-staged-1-34-v1",
        );
    for (stack, count, mtu) in [
        (Stack::single_chart(), 3, "1450"),
        (Stack::multi_stage(), 4, "1500"),
    ] {
        for (cluster, stack) in [(CLUSTER, stack.clone()), (&v1beta1, stack.v1beta1())] {
            let objects = render_for(cluster, &stack, &[]).objects();
            assert_eq!(objects.len(), count);
            assert_eq!(
                find(&objects, "ConfigMap")["data"],
                json!({"apiServer": "https://api.example.org:6443", "podRange": "10.8.0.0/14", "mtu": mtu})
            );
        }
    }
}

#[test]
fn a_stage_selects_the_charts_and_they_see_the_infrastructure_object() {
    let flags = ["--stage", "AfterClusterUpgrade"];
    let objects = render_for(CLUSTER, &Stack::multi_stage(), &flags).objects();
    assert_eq!(names(&objects), ["prod-disks"]);
    assert_eq!(objects[0]["parameters"]["region"], "north");
}

#[test]
fn a_missing_key_and_another_api_version_are_warnings() {
    let (alone, _) = CLUSTER.split_once("---").unwrap();
    let outcome = render_for(alone, &Stack::multi_stage().v1beta1(), &[]);
    assert_eq!(outcome.status, Some(0));
    assert_contains(
        &outcome.stderr,
        "the Cluster is v1beta2, but the operator reads it as v1beta1",
    );
    assert_contains(
        &outcome.stderr,
        "storage/overwrite.yaml:2: .InfraCluster.spec.region is missing",
    );
}

#[test]
fn every_chart_that_fails_is_named_and_nothing_is_printed() {
    let stack = Stack::multi_stage()
        .replace(
            "cluster-addon/network/Chart.yaml",
            "name:",
            "kubeVersion: <1.34.2\nname:",
        )
        .with(
            "cluster-addon/storage/templates/extra.yaml",
            "\n{{ fail \"no disks here\" }}",
        );
    let errors = render_for(CLUSTER, &stack, &[]).failure();
    let [network, storage, _source, _marker] = errors.lines().collect::<Vec<_>>()[..] else {
        panic!("expected two faults:\n{errors}");
    };
    assert_contains(network, "v1.34.2");
    assert_contains(storage, "storage/templates/extra.yaml:2: ");
    assert_contains(storage, "no disks here");
}

#[test]
fn a_cluster_file_from_windows_reads_the_same() {
    let text = format!("\u{feff}{}", CLUSTER.replace('\n', "\r\n"));
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [text.into_bytes(), utf16] {
        let objects = render_for(file, &Stack::multi_stage(), &[]).objects();
        assert_eq!(
            find(&objects, "StorageClass")["parameters"]["region"],
            "north"
        );
    }
}

#[test]
fn a_bad_cluster_file_is_named() {
    for (cluster, message) in [
        ("kind: Cluster\n\tspec: {}", "error: cluster.yaml:2: "),
        ("", "error: cluster.yaml: holds no object of kind Cluster"),
        (
            &CLUSTER.replace("v1.34.2", "newest"),
            "error: cluster.yaml: spec.topology.version",
        ),
    ] {
        assert_contains(
            &render_for(cluster, &Stack::multi_stage(), &[]).failure(),
            message,
        );
    }
}

#[test]
fn a_reader_that_has_gone_is_no_failure() {
    let desk = Desk::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = desk.command(&["render", &desk.release(&Stack::multi_stage())]);
    Outcome::of(command.stdout(Stdio::from(writer))).success();
}
