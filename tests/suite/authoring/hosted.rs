//! The ways of hosted registries, each played by a proxy before a real registry, and the logins for them.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{Studio, V1, site_with, subscribe, write_secret};
use crate::support::hosted::{Hosted, Quirk};
use crate::support::registry::{Registry, USER};
use crate::support::site::{RELEASE, SECRET, STACK};
use crate::support::status::is_true;

fn studio() -> Studio {
    let studio = Studio::packaged();
    studio.make_keys("ours");
    studio
}

fn publish(repository: &str) -> String {
    format!("clusterstack publish out/{V1} oci://{repository}")
}

fn verify(repository: &str) -> String {
    format!("clusterstack pull oci://{repository}:{V1} --verify ours.pub --output pulled --force")
}

#[test]
fn a_registry_that_refuses_a_tag_as_the_start_of_a_page_is_listed() {
    let (studio, hosted) = (Studio::packaged(), Hosted::start(&[Quirk::OpaqueLast]));
    studio.ok(&publish(&hosted.repository()));
    let list = format!("clusterstack list oci://{}", hosted.repository());
    assert!(studio.ok(&list).contains(V1));
    let (repository, v2) = (hosted.registry().repository(), V1.replace("-v1", "-v2"));
    studio.ok(&format!("oras tag --plain-http {repository}:{V1} {v2}"));
    let listed = studio.ok(&list);
    assert!(listed.contains(V1) && listed.contains(&v2), "{listed}");
    hosted.set(&[Quirk::OpaqueLast, Quirk::Refuses("last=page-", 405)]);
    studio.fails(&list, &["405"]);
    hosted.set(&[Quirk::Refuses("last=", 500)]);
    studio.fails(&list, &["500"]);
}

#[test]
fn a_signature_is_found_wherever_the_search_works_and_a_failed_one_lets_nothing_in() {
    let (studio, signed, unsigned) = (studio(), Hosted::start(&[]), Hosted::start(&[]));
    studio.ok(&publish(&unsigned.repository()));
    signed.set(&[Quirk::Refuses("/referrers/", 401), Quirk::HidesMissing]);
    studio.ok(&format!(
        "{} --sign ours.key",
        publish(&signed.repository())
    ));
    for status in [401, 403, 429] {
        let [referrers, legacy, tags] =
            ["/referrers/", ".sig", "/manifests/sha256-"].map(|it| Quirk::Refuses(it, status));
        let bundles = Quirk::Refuses("/manifests/sha256:", status);
        for quirks in [
            &[referrers][..],
            &[legacy],
            &[referrers, legacy],
            &[referrers, bundles],
        ] {
            signed.set(quirks);
            studio.ok(&verify(&signed.repository()));
            unsigned.set(quirks);
            studio.fails(&verify(&unsigned.repository()), &["sign"]);
        }
        signed.set(&[referrers, tags]);
        studio.fails(
            &verify(&signed.repository()),
            &["no valid signature was found, and a search for one failed"],
        );
    }
    unsigned.set(&[Quirk::HidesMissing]);
    studio.fails(&verify(&unsigned.repository()), &["is not signed"]);

    // The operator tries again, and takes the release only once a place answers.
    let site = site_with(|_| {});
    write_secret(&site, "keys", &json!({"ours.pub": studio.read("ours.pub")}));
    let source = json!({"oci": {"repository": signed.repository()}});
    subscribe(
        &site,
        &json!({"source": source, "verify": {"secretRef": {"name": "keys"}}}),
    );
    assert!(!is_true(
        &site.wait_not_ready(RELEASE, V1, &["a search for one failed"]),
        "Stalled"
    ));
    assert_eq!(site.kube.names("ClusterClass"), [""; 0]);
    signed.set(&[Quirk::Refuses("/referrers/", 429)]);
    site.request_reconcile(RELEASE, V1);
    site.wait_ready(STACK, "web");
}

#[test]
fn a_signed_release_starts_a_repository_where_configs_are_checked() {
    let (mut studio, quay) = (studio(), Hosted::start(&[Quirk::Quay]));
    studio.set("OCI_USERNAME", USER).set("OCI_PASSWORD", SECRET);
    studio.ok(&format!("{} --sign ours.key", publish(&quay.repository())));
    studio.ok(&verify(&quay.repository()));
    let artifact = format!("{}:{V1}", quay.registry().repository());
    studio.ok(&format!(
        "cosign verify --key ours.pub --insecure-ignore-tlog --new-bundle-format=false {artifact}"
    ));
}

#[test]
fn a_token_that_is_refused_raw_is_traded_for_one_of_the_registrys() {
    let (studio, ghcr, site) = (
        Studio::packaged(),
        Hosted::start(&[Quirk::Ghcr]),
        site_with(|_| {}),
    );
    studio.ok(&publish(&ghcr.registry().repository()));
    write_secret(&site, "login", &json!({"token": "wrong"}));
    subscribe(
        &site,
        &json!({"source": {"oci": {"repository": ghcr.repository()}, "secretRef": {"name": "login"}}}),
    );
    site.wait_not_ready(STACK, "web", &["when asked with credentials"]);
    write_secret(&site, "login", &json!({"token": SECRET}));
    site.wait_ready(STACK, "web");
}

#[test]
fn the_access_token_counts_where_a_password_is_set_too() {
    let (mut studio, registry) = (Studio::packaged(), Registry::with_tokens());
    studio.set("OCI_USERNAME", USER).set("OCI_PASSWORD", SECRET);
    studio.ok(&publish(&registry.repository()));
    (studio.set("OCI_ACCESS_TOKEN", "wrong")).fails(&publish(&registry.repository()), &["401"]);
    studio
        .set("OCI_PASSWORD", "wrong")
        .set("OCI_ACCESS_TOKEN", SECRET);
    studio.ok(&publish(&Hosted::start(&[Quirk::Ghcr]).repository()));
}

#[test]
fn the_cli_runs_a_credential_helper_and_the_operator_does_not() {
    let (mut studio, registry, open) = (
        Studio::packaged(),
        Registry::with_tokens(),
        Registry::open(),
    );
    let (calls, programs) = (studio.path("calls"), studio.path("bin"));
    let script = format!(
        r#"#!/bin/sh
read -r server; echo "$1 $server" >>'{}'
[ "$server" = {} ] || {{ echo credentials not found in native keychain; exit 1; }}
echo '{{"Username": "{USER}", "Secret": "{SECRET}"}}'"#,
        calls.display(),
        registry.host
    );
    studio.write("bin/docker-credential-desk", script);
    fs::set_permissions(
        programs.join("docker-credential-desk"),
        Permissions::from_mode(0o755),
    )
    .unwrap();
    studio.set("PATH", programs.to_str().unwrap());
    let configs = [
        json!({"credHelpers": {&registry.host: "desk"}}),
        json!({"auths": {&registry.host: {}}, "credsStore": "desk"}),
    ];
    for config in &configs {
        studio.write(".docker/config.json", config.to_string());
        studio.ok(&publish(&registry.repository()));
        studio.ok(&publish(&open.repository()));
    }
    studio.write(
        ".docker/config.json",
        json!({"credsStore": "lost"}).to_string(),
    );
    studio.ok(&publish(&open.repository()));
    studio.fails(
        &publish(&registry.repository()),
        &["docker-credential-lost is not on PATH"],
    );

    assert!(
        studio
            .read("calls")
            .starts_with(&format!("get {}\n", registry.host))
    );
    fs::remove_file(&calls).unwrap();
    let site = site_with(|site| _ = site.operator.env("PATH", &programs));
    write_secret(
        &site,
        "login",
        &json!({".dockerconfigjson": configs[1].to_string()}),
    );
    subscribe(
        &site,
        &json!({"source": {"oci": {"repository": registry.repository()}, "secretRef": {"name": "login"}}}),
    );
    site.wait_not_ready(STACK, "web", &["without credentials"]);
    assert!(!calls.exists());
}
