//! `images` and `mirror`: taking a release behind an air gap.

use serde_json::json;

use super::{Studio, V1, write_secret};
use crate::support::api_server::ApiServer;
use crate::support::github::{ChartRepository, GitHub};
use crate::support::real::RealRelease;
use crate::support::registry::{Registry, USER};
use crate::support::required_corpus;
use crate::support::site::{ADDON, SECRET};
use crate::support::stack::{Files, Stack, prefixed, tarball};

/// The release has a dependency, and an optional chart with pods of these images.
fn studio(images: &[String]) -> Studio {
    let studio = Studio::new();
    let network = prefixed(
        "network/",
        Stack::multi_stage().folder("cluster-addon/network"),
    );
    studio.write("charts/network.tgz", tarball(&network));
    studio.write(
        "charts/index.yaml",
        "entries: {network: [{version: 1.0.0, urls: [network.tgz]}]}",
    );
    let dependency = "{name: network, version: 1.0.0, repository: 'https://charts.example.org', condition: never}";
    let containers: Vec<_> = (images.iter().enumerate())
        .map(|(index, it)| json!({"name": format!("c{index}"), "image": it}))
        .collect();
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "tools"}, "spec": {"containers": containers}});
    studio.write(
        "stack/cluster-addon/tools/Chart.yaml",
        format!("{{apiVersion: v2, name: tools, version: 1.0.0, dependencies: [{dependency}]}}"),
    );
    studio.write("stack/cluster-addon/tools/values.yaml", "never: false");
    studio.write(
        "stack/cluster-addon/tools/templates/pod.yaml",
        pod.to_string(),
    );
    studio.edit(
        "stack/clusteraddon.yaml",
        "\ncharts:",
        "\ncharts:\n  tools: {optional: true}",
    );
    studio.ok("clusterstack package stack --output out");
    studio
}

/// Pushes `tools:1` with two platforms, and `single:1` with one.
fn push_images(registry: &Registry) -> [String; 2] {
    let (studio, host) = (Studio::empty(), &registry.host);
    for name in ["amd64", "arm64", "single"] {
        studio.write(
            "layer.tgz",
            tarball(&Files::from([(name.into(), name.into())])),
        );
        studio.ok(&format!(
            "crane append --oci-empty-base -f layer.tgz -t {host}/{name}:1"
        ));
    }
    studio.ok(&format!(
        "crane index append -m {host}/amd64:1 -m {host}/arm64:1 -t {host}/team/tools:1"
    ));
    let digest = studio.ok(&format!("crane digest {host}/single:1"));
    [
        format!("{host}/single@{}", digest.trim()),
        format!("{host}/team/tools:1"),
    ]
}

#[test]
fn images_are_copied_with_their_digests_and_only_once() {
    let (source, inside) = (Registry::open(), Registry::open());
    let images = push_images(&source);
    let studio = studio(&images);
    assert_eq!(
        studio.ok(&format!("clusterstack images out/{V1}")),
        images.join("\n") + "\n"
    );

    let mirror = format!(
        "clusterstack mirror out/{V1} oci://{} --images {}/images",
        inside.repository(),
        inside.host
    );
    let first = studio.ok(&mirror);
    let copies = format!("{}/images/{}", inside.host, source.host.replace(':', "-"));
    assert!(
        first.contains(&format!("to: {copies}")) && first.matches("copied").count() == 3,
        "{first}"
    );
    for image in &images {
        let copy = image.replace(&source.host, &copies);
        assert_eq!(
            studio.ok(&format!("crane digest {copy}")),
            studio.ok(&format!("crane digest {image}"))
        );
        studio.ok(&format!("crane pull --format oci {copy} pulled"));
    }
    let second = studio.ok(&mirror);
    assert!(
        second.matches("already").count() == 3 && !second.contains("copied"),
        "{second}"
    );
}

#[test]
fn a_missing_image_leaves_no_release_and_no_login_goes_to_its_registry() {
    let (closed, inside) = (Registry::with_password(), Registry::with_password());
    let (image, repository) = (format!("{}/private:1", closed.host), inside.repository());
    let mut studio = studio(std::slice::from_ref(&image));
    let authorities = [&closed, &inside].map(|it| std::fs::read(it.ca_file()).unwrap());
    studio.write("ca.crt", authorities.concat());
    studio.set("SSL_CERT_FILE", "ca.crt");
    studio.write("layer.tgz", tarball(&Files::new()));
    studio.write("theirs/config.json", closed.docker_config());
    studio
        .set("DOCKER_CONFIG", "theirs")
        .ok(&format!("crane append -f layer.tgz -t {image}"));

    // Both registries would take this login.
    studio
        .set("DOCKER_CONFIG", "none")
        .set("OCI_USERNAME", USER)
        .set("OCI_PASSWORD", SECRET);
    let mirror = format!(
        "clusterstack mirror out/{V1} oci://{repository} --images {}/images --ca-file ca.crt",
        inside.host
    );
    studio.fails(&mirror, &[&image, "the release is not copied"]);
    studio.fails(
        &format!("clusterstack pull oci://{repository}:{V1} --ca-file ca.crt"),
        &["was not found"],
    );
    studio.ok(&format!("{mirror} --skip-image {}", closed.host));
    studio.set("DOCKER_CONFIG", "theirs").ok(&mirror);
}

#[test]
fn assets_and_signatures_outlast_every_kind_of_source() {
    let (mut studio, github, [outer, inner]) = (
        studio(&["nginx".into()]),
        GitHub::start(),
        [(); 2].map(|()| Registry::open()),
    );
    let [outer, inner] = [&outer, &inner].map(|it| format!("oci://{}", it.repository()));
    for name in ["acme/stacks", "acme/copies"] {
        github.public(name).allow_push(SECRET);
    }
    studio
        .set("GITHUB_API_URL", github.api_url())
        .set("GITHUB_TOKEN", SECRET)
        .make_keys("ours");
    studio.ok(&format!(
        "clusterstack publish out/{V1} github://acme/stacks --sign ours.key"
    ));
    let mirror = |from: &str, to: &str| {
        studio.ok(&format!(
            "clusterstack mirror {from} {to} --verify ours.pub"
        ))
    };

    mirror(&format!("github://acme/stacks/{V1}"), "stick");
    assert!(mirror(&format!("github://acme/stacks/{V1}"), "stick").contains("already"));
    mirror(&format!("stick/{V1}"), "github://acme/copies");
    assert!(mirror(&format!("github://acme/copies/{V1}"), &outer).contains("add --sign"));
    studio.fails(
        &format!("clusterstack mirror {outer}:{V1} {inner} --verify ours.pub"),
        &["signature"],
    );
    mirror(
        &format!("github://acme/copies/{V1}"),
        &format!("{outer} --sign ours.key"),
    );
    mirror(&format!("{outer}:{V1}"), &inner);
    assert!(mirror(&format!("{outer}:{V1}"), &inner).contains("already"));
    studio.ok(&format!(
        "cosign verify --key ours.pub --insecure-ignore-tlog --allow-http-registry {}:{V1}",
        &inner[6..]
    ));
    mirror(&format!("{inner}:{V1}"), "last");
    let last = studio.files("last");
    assert!(
        last == studio.files("stick")
            && studio
                .files("out")
                .iter()
                .all(|(name, it)| last[name] == *it)
    );

    studio.write(&format!("last/{V1}/metadata.yaml"), "mine");
    studio.fails(
        &format!("clusterstack mirror {inner}:{V1} last"),
        &["differs in \"metadata.yaml\""],
    );
}

#[test]
#[ignore = "needs CORPUS_DIR"]
fn a_signed_real_release_installs_from_its_mirror_with_all_else_shut_down() {
    const TAG: &str = "docker-scs-1-35-v1";
    let (corpus, mut studio, inside) =
        (required_corpus(), Studio::empty(), Registry::with_tokens());
    studio.make_keys("ours");
    studio.set("OCI_USERNAME", USER).set("OCI_PASSWORD", SECRET);
    {
        let (source, charts) = (
            Registry::open(),
            ChartRepository::serve(corpus.join("chart-mirror")),
        );
        let (folder, flag) = (
            corpus.join("releases").join(TAG),
            format!("--chart-mirror=*={}", charts.url()),
        );
        let source = format!("oci://{}", source.repository());
        studio.ok(&format!(
            "clusterstack publish {} {source} --sign ours.key {flag}",
            folder.display()
        ));
        studio.ok(&format!(
            "clusterstack mirror {source}:{TAG} oci://{} {flag}",
            inside.repository()
        ));
    }

    let release = RealRelease::read(&corpus, format!("releases/{TAG}"));
    let mut site = release.site();
    site.github.go_down();
    // The operator's flag still names the server that this shuts down.
    site.charts = ChartRepository::serve(studio.path("nothing"));
    site.operator.start();
    write_secret(&site, "keys", &json!({"ours.pub": studio.read("ours.pub")}));
    write_secret(
        &site,
        "login",
        &json!({"username": USER, "password": SECRET}),
    );
    let mut stack = release.cluster_stack();
    stack["spec"]["source"] =
        json!({"oci": {"repository": inside.repository()}, "secretRef": {"name": "login"}});
    stack["spec"]["verify"] = json!({"secretRef": {"name": "keys"}});
    site.kube.apply(&stack);
    let (cluster, workload) = (release.cluster(&site), ApiServer::start());
    cluster.provision(&workload);
    site.wait_ready(ADDON, &cluster.addon());
    workload.kube("kube-system").get("DaemonSet", "cilium");
}
