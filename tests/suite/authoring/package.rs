//! `init` and `package`.

use std::fs;

use super::{Studio, V1};
use crate::support::kube::documents;
use crate::support::real::RealRelease;
use crate::support::required_corpus;
use crate::support::site::STACK;
use crate::support::stack::{Stack, prefixed, tarball};

/// Offers `network` 1.0.0 and 1.1.0 at `https://charts.example.org`, and adds it to an addon with this range.
fn depend_on_network(studio: &Studio, range: &str) {
    let mut entries = Vec::new();
    for version in ["1.0.0", "1.1.0"] {
        let mut chart = Stack::multi_stage().folder("cluster-addon/network");
        chart.insert(
            "Chart.yaml".into(),
            format!("apiVersion: v2\nname: network\nversion: {version}").into(),
        );
        studio.write(
            &format!("charts/network-{version}.tgz"),
            tarball(&prefixed("network/", chart)),
        );
        entries.push(format!(
            "{{version: {version}, urls: [network-{version}.tgz]}}"
        ));
    }
    studio.write(
        "charts/index.yaml",
        format!("entries: {{network: [{}]}}", entries.join(", ")),
    );
    let dependency = format!(
        "dependencies:\n  - {{name: network, version: '{range}', repository: 'https://charts.example.org'}}\nversion:"
    );
    studio.edit(
        "stack/cluster-addon/priorities/Chart.yaml",
        "version:",
        &dependency,
    );
}

fn unpack_addons(studio: &Studio, release: &str, version: &str) {
    let packed = fs::File::open(studio.path(&format!(
        "{release}/demo-web-1-34-cluster-addon-{version}.tgz"
    )))
    .unwrap();
    tar::Archive::new(flate2::read::GzDecoder::new(packed))
        .unpack(studio.path("addons"))
        .unwrap();
}

#[test]
fn a_new_stack_is_valid_as_it_is_and_init_overwrites_nothing() {
    let studio = Studio::new();
    assert_eq!(
        studio.ok("clusterstack validate stack"),
        format!("{V1} is valid; its ClusterClass is {V1}\n")
    );
    studio.ok(&format!(
        "actionlint -shellcheck {} stack/.github/workflows/release.yaml",
        crate::support::program("shellcheck").display()
    ));
    for file in ["csctl", "clusteraddon"] {
        let text = studio.read(&format!("stack/{file}.yaml"));
        let hint = text.lines().next().unwrap().rsplit('=').next().unwrap();
        let schema = serde_json::from_str(&studio.read(&format!("stack/{hint}"))).unwrap();
        jsonschema::validate(&schema, &documents(&text)[0]).unwrap();
    }

    studio.write("other/clusteraddon.yaml", "mine");
    studio.fails(
        "clusterstack init other --provider a --name b --kubernetes-version 1.34",
        &["other/clusteraddon.yaml exists"],
    );
    assert_eq!(studio.files("other").len(), 1);
    studio.fails(
        "clusterstack init third --provider A --name b --kubernetes-version 1.34",
        &["lower-case"],
    );
    assert!(!studio.path("third").exists());
    assert!(
        studio
            .ok("clusterstack completions bash")
            .contains("publish")
    );
}

#[test]
fn a_build_is_the_same_each_time_needs_no_repository_and_renders_in_helm() {
    let studio = Studio::new();
    depend_on_network(&studio, "^1");
    studio.write(
        "stack/cluster-addon/priorities/Chart.lock",
        "dependencies: [{name: network, version: 1.0.0}]\ndigest: x",
    );
    studio.write(
        "stack/cluster-addon/priorities/.helmignore",
        "*.tgz\nnotes.txt",
    );
    studio.write(
        "stack/cluster-addon/priorities/notes.txt",
        "not for the release",
    );
    studio.write(
        "stack/shared/Chart.yaml",
        "apiVersion: v2\nname: shared\nversion: 0.1.0",
    );
    studio.edit("stack/cluster-class/Chart.yaml", "version: v1", "version: 0.0.0\ndependencies: [{name: shared, version: 0.1.0, repository: 'file://../shared'}]");
    studio.write("stack/node-images.yaml", "image: << .NodeImageVersion >>");
    studio.ok("clusterstack package stack --output one --version v7");
    studio.write(
        "stack/clusteraddon.yaml",
        studio.read("stack/clusteraddon.yaml"),
    );
    studio.ok("clusterstack package ./stack/ --output two --version v7");

    let (release, files) = ("one/demo-web-1-34-v7", studio.files("one"));
    assert!(files == studio.files("two"), "two builds differ");
    let names: Vec<_> = studio.files(release).into_keys().collect();
    let tarballs = ["addon", "class"].map(|role| format!("demo-web-1-34-cluster-{role}-v7.tgz"));
    assert_eq!(
        names,
        [
            "SHA256SUMS",
            "clusteraddon.yaml",
            &tarballs[0],
            &tarballs[1],
            "hashes.json",
            "metadata.yaml",
            "node-images.yaml"
        ]
    );
    assert_eq!(
        studio.read(&format!("{release}/node-images.yaml")),
        "image: v7"
    );

    fs::rename(studio.path("charts"), studio.path("offline")).unwrap();
    studio.ok(&format!("clusterstack validate {release}"));
    fs::rename(studio.path("offline"), studio.path("charts")).unwrap();
    let class = documents(&studio.ok(&format!(
        "helm template demo-web-1-34 {release}/{}",
        tarballs[1]
    )));
    assert!(class.iter().any(|object| object["kind"] == "ClusterClass"
        && object["metadata"]["name"] == "demo-web-1-34-v7"));
    unpack_addons(&studio, release, "v7");
    assert!(
        studio
            .ok("helm template cluster-addon addons/priorities")
            .contains("kind: DaemonSet")
    );
    assert!(
        studio
            .path("addons/priorities/charts/network-1.0.0.tgz")
            .exists()
            && !studio.path("addons/priorities/notes.txt").exists()
    );

    studio.write(&format!("{release}/mine"), "x");
    studio.edit("stack/node-images.yaml", "image", "other");
    studio.fails(
        "clusterstack package stack --output one --version v7",
        &["exists", "--force"],
    );
    assert_eq!(
        studio.read(&format!("{release}/node-images.yaml")),
        "image: v7"
    );
    studio.write(
        &format!("{release}/clusteraddon.yaml"),
        studio.read("stack/clusteraddon.yaml") + "# later",
    );
    studio.fails(
        &format!("clusterstack validate {release}"),
        &["SHA256SUMS: clusteraddon.yaml has changed"],
    );
}

#[test]
fn each_version_moves_only_with_what_it_stands_for() {
    let studio = Studio::packaged();
    let next = |expected: &str, versions: [&str; 3]| {
        let said = studio.ok("clusterstack package stack --output out --previous out");
        assert!(said.contains(expected), "{said}");
        let metadata =
            &documents(&studio.read(&format!("{}/metadata.yaml", said.lines().last().unwrap())))[0]
                ["versions"];
        assert_eq!(
            [
                &metadata["clusterStack"],
                &metadata["components"]["clusterAddon"],
                &metadata["components"]["nodeImage"]
            ],
            versions
        );
    };
    studio.write("stack/README.md", "no part of a release");
    assert_eq!(
        studio.ok(&format!(
            "clusterstack package stack --output out --previous out/{V1}"
        )),
        format!("nothing has changed since {V1}, so nothing is written\n")
    );

    studio.edit(
        "stack/cluster-class/values.yaml",
        "cluster: {}",
        "cluster: {region: north}",
    );
    next(": the class;", ["v2", "v1", "v1"]);
    studio.edit(
        "stack/clusteraddon.yaml",
        "BeforeClusterUpgrade",
        "AfterClusterUpgrade",
    );
    next(": the addons;", ["v3", "v2", "v1"]);
    studio.edit("stack/csctl.yaml", "v1.34.1", "v1.34.2");
    next(": the Kubernetes version;", ["v4", "v2", "v1"]);
    studio.write("stack/node-images.yaml", "a: b");
    studio.edit(
        "stack/cluster-addon/priorities/values.yaml",
        "classes:",
        "# << .ClusterClassVersion >>\nclasses:",
    );
    next(": the addons, the node images;", ["v5", "v3", "v2"]);
    // The addons now hold the release's version, and so change with it.
    studio.edit("stack/cluster-class/values.yaml", "north", "south");
    next(": the class;", ["v6", "v4", "v2"]);

    let trial = studio.ok("clusterstack package stack --output trials --hash");
    assert!(trial.starts_with("trials/demo-web-1-34-v0-sha-"), "{trial}");
    assert!(
        studio
            .ok(&format!("clusterstack validate {trial}"))
            .contains("ClusterClass is demo-web-1-34-v0-sha.")
    );
    studio.edit("stack/cluster-class/values.yaml", "south", "west");
    assert_ne!(
        studio.ok("clusterstack package stack --output trials --hash"),
        trial
    );
}

#[test]
fn a_single_chart_with_placeholders_gets_all_that_the_go_operator_needs() {
    let studio = Studio::empty();
    let stack = Stack::single_chart().replace(
        "cluster-addon/Chart.yaml",
        "version: v1",
        "version: << .ClusterAddonVersion >>",
    );
    for folder in ["cluster-class", "cluster-addon"] {
        for (path, content) in stack.folder(folder) {
            studio.write(&format!("stack/{folder}/{path}"), content);
        }
    }
    studio.write("stack/csctl.yaml", "config: {kubernetesVersion: 1.30, clusterStackName: old, provider: {type: demo, config: {a: b}}}");
    assert_eq!(
        studio.ok("clusterstack package stack --output out --version v2"),
        "warning: stack/csctl.yaml:1: config.provider.config is not read: it is for csctl's plugins, \
         and no node image is built\n\
         warning: stack/csctl.yaml: the Kubernetes version v1.30 has no patch version, so a rollout \
         cannot upgrade a cluster from another minor version to this release; give one, such as v1.30.0\n\
         out/demo-old-1-30-v2\n"
    );
    assert!(
        studio
            .read("out/demo-old-1-30-v2/metadata.yaml")
            .contains("nodeImage: v2")
    );
    assert!(
        studio
            .read("out/demo-old-1-30-v2/cluster-addon-values.yaml")
            .starts_with("values: |")
    );
    assert!(
        studio
            .ok("helm show chart out/demo-old-1-30-v2/demo-old-1-30-cluster-addon-v2.tgz")
            .contains("version: v2")
    );
}

#[test]
#[ignore = "needs CORPUS_DIR"]
fn the_source_of_each_real_release_packages_and_then_counts_as_unchanged() {
    let corpus = required_corpus();
    let mirror = crate::support::github::ChartRepository::serve(corpus.join("chart-mirror"));
    for release in RealRelease::all(&corpus) {
        let studio = Studio::empty();
        release.write_source(&studio.path("stack"));
        let package = format!(
            "clusterstack package stack --output out --chart-mirror *={}",
            mirror.url()
        );
        let said = studio.ok(&package);
        assert!(!said.contains("error"), "{}: {said}", release.tag);
        assert!(
            studio
                .ok(&format!("{package} --previous out"))
                .contains("nothing has changed"),
            "{}",
            release.tag
        );
    }
}

#[test]
#[ignore = "needs CORPUS_DIR"]
fn the_class_of_a_new_stack_fits_both_versions_of_the_real_cluster_api() {
    let corpus = required_corpus();
    let studio = Studio::empty();
    studio.ok("clusterstack init stack --provider docker --name new --kubernetes-version 1.34");
    studio.ok("clusterstack package stack --output out");
    for real in ["docker-scs-1-30-v1", "docker-scs-1-35-v1"] {
        let real = RealRelease::read(&corpus, format!("releases/{real}"));
        let (mut site, mut stack) = (real.site(), real.cluster_stack());
        site.repository
            .publish_folder(studio.path("out/docker-new-1-34-v1"));
        site.operator.start();
        (stack["spec"]["name"], stack["spec"]["kubernetesVersion"]) = ("new".into(), "1.34".into());
        site.kube.apply(&stack);
        site.wait_ready(STACK, "real");
    }
}
