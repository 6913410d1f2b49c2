//! `explain` and `generate cluster`.

use serde_json::{Value as Json, json};

use super::{Desk, assert_contains};
use crate::support::stack::Stack;

const VARIABLES: &str = "spec:
  variables:
    - name: flavor
      required: true
      schema: {openAPIV3Schema: {type: string, enum: [small, '16'], description: The size of a machine.}}
    - name: zone
      required: true
      schema: {openAPIV3Schema: {type: string, default: north}}
    - name: disk
      required: false
      schema:
        openAPIV3Schema:
          type: object
          required: [size, encrypted]
          properties:
            size: {type: integer, minimum: 20}
            encrypted: {type: boolean, default: true}
            range: {type: string, format: cidr}
            uid: {type: string, format: uuid4}
            ports: {type: array, items: {type: integer}}";

fn desk() -> (Desk, String) {
    let desk = Desk::new();
    let release =
        desk.release(&Stack::docker().replace("cluster-class/values.yaml", "spec: {}", VARIABLES));
    (desk, release)
}

#[test]
fn explain_shows_variables_worker_classes_and_values() {
    let (desk, release) = desk();
    let text = desk.run(&["explain", &release]).success();
    for part in [
        "  flavor <string, required>\n      The size of a machine.\n      One of: [\"small\",\"16\"]\n",
        "  zone <string>\n      Default: \"north\"\n",
        "  disk.ports <[]integer>\n",
        "  default-worker (machineDeployments)\n",
        "Values of the chart network (in kube-system):\n",
    ] {
        assert_contains(&text, part);
    }
    let all: Json =
        serde_json::from_str(&desk.run(&["explain", &release, "-o", "json"]).success()).unwrap();
    assert_eq!(all["variables"][2]["fields"][0]["default"], true);
    assert_contains(&all["classValues"].to_string(), r#""minimum":20,"#);
    assert_contains(&all["charts"][1]["values"].to_string(), "first");
}

#[test]
fn variables_get_the_types_of_their_schemas() {
    let (desk, release) = desk();
    let flags = [
        "--set=flavor=16,disk.ports={80,443}",
        r#"--set-json=disk={"size":2000000}"#,
        "-n=team",
        "--kubernetes-version=1.34.7",
        "--worker-machine-count=3",
    ];
    let cluster = desk
        .run(&[&["generate", "cluster", "dev", &release], &flags[..]].concat())
        .objects()
        .remove(0);
    assert_eq!(
        cluster["metadata"],
        json!({"name": "dev", "namespace": "team"})
    );
    let topology = json!({
        "classRef": {"name": release},
        "version": "v1.34.7",
        "controlPlane": {"replicas": 1},
        "workers": {"machineDeployments": [{"name": "workers", "class": "default-worker", "replicas": 3}]},
        "variables": [{"name": "disk", "value": {"ports": [80, 443], "size": 2_000_000}}, {"name": "flavor", "value": "16"}],
    });
    assert_eq!(cluster["spec"]["topology"], topology);
}

#[test]
fn a_fault_names_its_variable_and_shows_an_example() {
    let (desk, release) = desk();
    for (flag, expected) in [
        (
            "--set=zone=south",
            "the variable flavor is required; for example: --set flavor=small\n",
        ),
        (
            "--set=flavor=huge",
            "the variable flavor: \"huge\" is not one of",
        ),
        (
            "--set=disk.size=5",
            r#"disk.size: 5 is less than the minimum of 20; for example: --set-json 'disk={"encrypted":true,"size":20}'"#,
        ),
        (
            "--set=disk.sise=50",
            "the variable disk has no field \"sise\"; its fields: encrypted, ports, range, size, uid",
        ),
        (
            "--set=disk.size=20,disk.range=10.0.0.0",
            "disk.range: \"10.0.0.0\" is not a \"cidr\"",
        ),
        ("--set=disk.size=20,disk.uid=nope", "is not a \"uuid4\""),
        (
            "--set=flavour=small",
            "no variable \"flavour\"; its variables: flavor, zone, disk",
        ),
        (
            "--worker-class=gpu",
            "no worker class \"gpu\"; its worker classes: default-worker",
        ),
        ("--kubernetes-version=v1.35.0", "is for Kubernetes 1.34"),
    ] {
        assert_contains(
            &desk
                .run(&["generate", "cluster", "dev", &release, flag])
                .failure(),
            expected,
        );
    }
}
