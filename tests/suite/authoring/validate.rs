//! `validate` on a source folder.

use serde_json::{Value, json};

use super::{Studio, V1};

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
            "stack/csctl.yaml:7: ",
        ),
        (
            "clusteraddon.yaml",
            "priorities",
            "priority",
            "stack/clusteraddon.yaml:14: the addon asset has no folder",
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

#[test]
fn a_stack_yaml_beside_the_config_adds_its_patch_version_and_may_not_contradict_it() {
    let studio = Studio::new();
    studio.edit("stack/csctl.yaml", "1.34.1", "1.34");
    studio.write(
        "stack/stack.yaml",
        "kubernetesVersion: 1.34.7\naddons: {cni: 1.x}\n",
    );
    let report = studio.ok("clusterstack package stack --output out");
    assert!(
        report.contains("stack/stack.yaml:2: addons is not read"),
        "{report}"
    );
    let metadata = studio.read(&format!("out/{V1}/metadata.yaml"));
    assert!(metadata.contains("kubernetes: v1.34.7\n"), "{metadata}");

    for (text, fault) in [
        (
            "kubernetesVersion: 1.340",
            "kubernetesVersion says 1.340, but csctl.yaml says 1.34;",
        ),
        (
            "provider: other",
            "provider says other, but csctl.yaml says demo;",
        ),
        (
            "kubernetesVerison: 1.34.7",
            "kubernetesVerison is not read; did you mean kubernetesVersion?",
        ),
    ] {
        studio.write("stack/stack.yaml", text);
        studio.fails(
            "clusterstack validate stack",
            &[&format!("stack/stack.yaml:1: {fault}")],
        );
    }

    std::fs::remove_file(studio.path("stack/csctl.yaml")).unwrap();
    studio.write(
        "stack/stack.yaml",
        "provider: demo\nkubernetesVersion: 1.30",
    );
    studio.fails(
        "clusterstack validate stack",
        &["clusterStackName is missing"],
    );
    studio.edit("stack/stack.yaml", "demo", "demo\nclusterStackName: web");
    let printed = studio.ok("clusterstack validate stack");
    assert!(
        printed.starts_with("warning: stack/stack.yaml: the Kubernetes version v1.30 has no patch")
            && printed.contains("demo-web-1-30-v1 is valid"),
        "{printed}"
    );
}

#[test]
fn a_key_or_file_of_the_source_that_is_not_read_is_named() {
    let studio = Studio::new();
    let config = studio.read("stack/csctl.yaml");
    studio.write(
        "stack/csctl.yaml",
        format!("{config}    config: {{method: get}}\n  owner: me\nx-note: 1\n"),
    );
    studio.write("stack/stack.yml", "");
    studio.write("stack/metadata.yaml", "");
    let report = studio.ok("clusterstack validate stack");
    for subject in [
        "config.provider.config",
        "config.owner",
        "stack.yml:",
        "metadata.yaml:",
    ] {
        assert!(
            report.contains(&format!("{subject} is not read")),
            "{report}"
        );
    }
    assert_eq!(report.lines().count(), 5, "{report}");

    studio.write("stack/csctl.yaml", config + "kubernetesVersion: v1.34.7\n");
    studio.fails(
        "clusterstack validate stack",
        &["did you mean config.kubernetesVersion?"],
    );
}
