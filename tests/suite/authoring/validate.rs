//! `validate` on a source folder.

use serde_json::{Value, json};

use super::Studio;

#[test]
fn each_fault_of_a_source_names_its_file_and_line_and_nothing_is_written() {
    let config_map = "cluster-addon/cluster-info/templates/config-map.yaml";
    for (path, old, new, expected) in [
        (
            "csctl.yaml",
            "\"web\"",
            "Web",
            "stack/csctl.yaml:4: name \"Web\"",
        ),
        (
            "csctl.yaml",
            "  provider:",
            "\tprovider:",
            "stack/csctl.yaml:6: ",
        ),
        (
            "clusteraddon.yaml",
            "priorities",
            "priority",
            "stack/clusteraddon.yaml:7: the addon asset has no folder",
        ),
        (
            "cluster-class/values.yaml",
            "cluster: {}",
            "cluster: << .Version >>",
            "stack/cluster-class/values.yaml:9: << .Version >>",
        ),
        (
            "cluster-class/templates/_helpers.tpl",
            "-{{ .Chart.Version }}",
            "",
            "stack/cluster-class: expected a ClusterClass named demo-web-1-34-v1",
        ),
        (
            "cluster-class/templates/kubeadm.yaml",
            "-worker",
            "-node",
            "stack/cluster-class/templates/cluster-class.yaml: the ClusterClass refers to the KubeadmConfigTemplate",
        ),
        (
            config_map,
            "| quote",
            "| qoute",
            &format!("stack/{config_map}:7: "),
        ),
        (
            config_map,
            ".Values.clusterName",
            ".Values.a.b",
            &format!("stack/{config_map}:7: "),
        ),
        (
            "cluster-addon/priorities/Chart.yaml",
            "version:",
            "dependencies:\n- {name: lost, version: 1.0.0, repository: 'https://charts.example.org'}\nversion:",
            "stack/cluster-addon/priorities/Chart.yaml:5: dependency lost 1.0.0",
        ),
        (
            "cluster-class/Chart.yaml",
            "version: v1",
            "dependencies: [{name: me, version: v1, repository: 'file://.'}]",
            "subcharts nest deeper",
        ),
    ] {
        let studio = Studio::new();
        studio.edit(&format!("stack/{path}"), old, new);
        studio.fails("clusterstack validate stack", &[expected]);
        studio.fails(
            "clusterstack package stack --output out",
            &[expected, "nothing is written"],
        );
        assert!(!studio.path("out").exists());
    }
}

#[test]
fn warnings_and_faults_come_as_json_and_as_annotations() {
    let mut studio = Studio::new();
    studio.write(
        "stack/cluster-addon/spare/Chart.yaml",
        "apiVersion: v2\nname: spare\nversion: 1.0.0",
    );
    studio.edit(
        "stack/cluster-addon/cluster-info/overwrite.yaml",
        "metadata.name",
        "metadata.nmae",
    );
    let report: Value =
        serde_json::from_str(&studio.ok("clusterstack validate stack -o json")).unwrap();
    assert_eq!(
        (&report["valid"], &report["errors"]),
        (&json!(true), &json!([]))
    );
    let [unused, missing] = [0, 1].map(|index| &report["warnings"][index]);
    assert_eq!(unused["file"], "stack/cluster-addon/spare/Chart.yaml");
    assert_eq!(
        (&missing["file"], &missing["line"]),
        (
            &json!("stack/cluster-addon/cluster-info/overwrite.yaml"),
            &json!(3)
        )
    );
    assert!(
        missing["message"]
            .as_str()
            .unwrap()
            .contains(".Cluster.metadata.nmae is missing, and prints as <no value>")
    );

    studio.write(
        "stack/cluster-addon/spare/templates/a,b.yaml",
        "\n{{ fail \"100%\\n::stop\" }}",
    );
    let (_, report) = studio
        .set("GITHUB_ACTIONS", "true")
        .run_in("stack", "clusterstack validate .");
    let annotations: Vec<_> = report
        .lines()
        .filter(|line| line.trim_start().starts_with("::"))
        .collect();
    assert_eq!(annotations.len(), 3, "{report}");
    assert!(
        annotations[0]
            .starts_with("::error file=cluster-addon/spare/templates/a%2Cb.yaml,line=2,col=4::"),
        "{report}"
    );
    assert!(annotations[0].contains("100%25"), "{report}");
}
