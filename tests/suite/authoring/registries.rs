//! OCI registries as a source, and as the place to publish to.

use std::fs;

use serde_json::{Value, json};

use super::{Studio, V1, assert_installs, site_with, subscribe, write_secret};
use crate::support::registry::{Registry, USER};
use crate::support::site::{RELEASE, SECRET, STACK};
use crate::support::stack::{Stack, prefixed, tarball};
use crate::support::wait::block_on;

fn publish(registry: &Registry) -> String {
    format!(
        "clusterstack publish out/{V1} oci://{}",
        registry.repository()
    )
}

fn source(registry: &Registry) -> Value {
    json!({"source": {"oci": {"repository": registry.repository()}, "secretRef": {"name": "login"}}})
}

#[test]
fn from_init_to_installed_addons_with_a_registry_as_the_default_source() {
    let (studio, registry) = (Studio::packaged(), Registry::open());
    let repository = registry.repository();
    studio.ok(&publish(&registry));
    studio.ok(&format!(
        "oras pull --plain-http {repository}:{V1} --output pulled/{V1}"
    ));
    assert!(studio.files("pulled") == studio.files("out"));
    assert!(studio.ok(&publish(&registry)).contains("already"));

    // The release is on the second page, which this registry does not link to.
    let manifest = studio.ok(&format!("crane manifest {repository}:{V1}"));
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap();
    for number in 0..1000 {
        let request = client.put(format!(
            "http://{}/v2/acme/stacks/manifests/a{number}",
            registry.host
        ));
        block_on(async {
            request
                .body(manifest.clone())
                .send()
                .await?
                .error_for_status()
        })
        .unwrap();
    }
    let site = site_with(|site| {
        site.operator
            .flag("--source", "oci")
            .env("OCI_REGISTRY", &registry.host)
            .env("OCI_REPOSITORY", &repository);
        site.operator
            .env("OCI_USERNAME", "")
            .env("OCI_ACCESS_TOKEN", "");
    });
    subscribe(&site, &json!({}));
    assert_installs(&site);

    studio.edit(
        "stack/cluster-class/values.yaml",
        "cluster: {}",
        "cluster: {a: b}",
    );
    studio.ok("clusterstack package stack --output out --force");
    studio.fails(&publish(&registry), &["never overwritten"]);
    studio.fails(
        &format!("clusterstack pull oci://{repository}:demo-web-1-34-v2"),
        &["no release", V1],
    );
}

#[test]
fn what_oras_pushes_is_read_by_its_titles_and_a_change_is_noticed() {
    let (studio, registry, site) = (Studio::packaged(), Registry::open(), site_with(|_| {}));
    let push = || {
        let names = studio
            .files(&format!("out/{V1}"))
            .into_keys()
            .collect::<Vec<_>>()
            .join(" ");
        let line = format!(
            "oras push --plain-http --artifact-type application/vnd.clusterstack.release {}:{V1} {names}",
            registry.repository()
        );
        assert_eq!(studio.run_in(&format!("out/{V1}"), &line).0, Some(0));
    };
    push();
    studio.ok(&format!(
        "clusterstack pull oci://{}:{V1} --output pulled",
        registry.repository()
    ));
    assert!(studio.files("pulled") == studio.files("out"));
    let listed: Value = serde_json::from_str(&studio.ok(&format!(
        "clusterstack list oci://{} -o json",
        registry.repository()
    )))
    .unwrap();
    assert_eq!(
        listed["items"],
        json!([{"tag": V1, "kubernetesVersion": "v1.34.1", "clusterClass": V1, "channel": "stable"}])
    );
    subscribe(
        &site,
        &json!({"source": {"oci": {"repository": registry.repository(), "insecure": true}}}),
    );
    site.wait_ready(STACK, "web");

    studio.edit(
        "stack/cluster-class/values.yaml",
        "cluster: {}",
        "cluster: {a: b}",
    );
    studio.ok("clusterstack package stack --output out --force");
    push();
    site.request_reconcile(RELEASE, V1);
    site.wait_false(RELEASE, V1, "MatchesSource", &["cluster-class-v1.tgz"]);
}

#[test]
fn from_init_to_installed_addons_behind_a_password_and_a_private_authority() {
    let registry = Registry::with_password();
    let (studio, site) = (Studio::packaged(), site_with(|_| {}));
    let trusting = format!(
        "{} --ca-file {}",
        publish(&registry),
        registry.ca_file().display()
    );
    studio.fails(&publish(&registry), &["certificate"]);
    studio.fails(&trusting, &["401", "without credentials"]);
    studio.write(".docker/config.json", registry.docker_config());
    studio.ok(&trusting);

    let authority = fs::read_to_string(registry.ca_file()).unwrap();
    let elsewhere = registry.docker_config().replace("127.0.0.1", "localhost");
    subscribe(&site, &source(&registry));
    for (login, words) in [
        (json!({"username": USER, "password": SECRET}), "certificate"),
        (
            json!({"username": USER, "password": "wrong", "ca.crt": authority}),
            "401 Unauthorized when asked with credentials",
        ),
        (
            json!({".dockerconfigjson": elsewhere, "ca.crt": authority}),
            "without credentials",
        ),
    ] {
        write_secret(&site, "login", &login);
        site.wait_not_ready(STACK, "web", &[words]);
    }
    write_secret(
        &site,
        "login",
        &json!({".dockerconfigjson": registry.docker_config(), "ca.crt": authority}),
    );
    assert_installs(&site);
}

#[test]
fn a_registry_that_wants_tokens_gets_them_from_its_realm() {
    let registry = Registry::with_tokens();
    let mut studio = Studio::packaged();
    studio
        .set("OCI_USERNAME", USER)
        .set("OCI_PASSWORD", SECRET)
        .ok(&publish(&registry));
    studio
        .set("OCI_REGISTRY", "registry.example.org")
        .fails(&publish(&registry), &["without credentials"]);

    // The default source's login is not that of a stack which names the same repository.
    let site = site_with(|site| {
        site.operator
            .flag("--source", "oci")
            .env("OCI_REPOSITORY", registry.repository());
        site.operator
            .env("OCI_USERNAME", USER)
            .env("OCI_PASSWORD", SECRET);
    });
    subscribe(
        &site,
        &json!({"source": {"oci": {"repository": registry.repository()}}}),
    );
    site.wait_not_ready(STACK, "web", &["without credentials"]);
    subscribe(&site, &json!({}));
    site.wait_ready(STACK, "web");
}

#[test]
fn a_dependency_in_a_registry_is_bundled_by_package_and_fetched_by_the_operator() {
    let (studio, registry, site) = (
        Studio::new(),
        Registry::open(),
        site_with(|site| _ = site.operator.remove_flag("--chart-mirror")),
    );
    for version in ["1.0.0", "1.2.0+build", "2.0.0"] {
        let mut chart = Stack::multi_stage().folder("cluster-addon/network");
        chart.insert(
            "Chart.yaml".into(),
            format!("apiVersion: v2\nname: network\nversion: {version}").into(),
        );
        studio.write("network.tgz", tarball(&prefixed("network/", chart)));
        studio.ok(&format!(
            "helm push network.tgz oci://{}/charts --plain-http",
            registry.host
        ));
    }
    let dependency = |version| {
        format!(
            "dependencies: [{{name: network, version: '{version}', repository: 'oci://{}/charts'}}]\nversion:",
            registry.host
        )
    };
    let chart = "stack/cluster-addon/priorities/Chart.yaml";
    studio.edit(chart, "version:", &dependency("3.0.0"));
    studio.fails("clusterstack validate stack", &["no such version", "2.0.0"]);
    studio.edit(chart, "3.0.0", "^1");
    studio.ok("clusterstack package stack --output out");
    let packed = studio.files("out")[&format!("{V1}/demo-web-1-34-cluster-addon-v1.tgz")].clone();
    let mut entries = tar::Archive::new(flate2::read::GzDecoder::new(&packed[..]));
    assert!(entries.entries().unwrap().any(|entry| {
        entry
            .unwrap()
            .path()
            .unwrap()
            .ends_with("network-1.2.0+build.tgz")
    }));

    let stack = Stack::multi_stage().replace(
        "cluster-addon/storage/Chart.yaml",
        "version:",
        &dependency("^1"),
    );
    let pins =
        site.install(&stack)["metadata"]["annotations"]["clusterstack.x-k8s.io/pins"].to_string();
    assert!(pins.contains("network ^1 from oci://"), "{pins}");
}
