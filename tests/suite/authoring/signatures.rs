//! Signatures, made and checked by us and by real `cosign`.

use serde_json::{Value, json};

use super::{Studio, V1, site_with, subscribe, write_secret};
use crate::support::github::GitHub;
use crate::support::registry::Registry;
use crate::support::site::{RELEASE, SECRET, Site};
use crate::support::status::{condition, is_true};

/// Keeps cosign from asking any service.
const OFFLINE: &str = "--yes --use-signing-config=false --tlog-upload=false";

fn studio() -> Studio {
    let studio = Studio::packaged();
    studio.make_keys("ours");
    studio
}

fn verified(source: &Value) -> Value {
    json!({"source": source, "verify": {"secretRef": {"name": "keys"}}, "versions": ["v1"], "autoSubscribe": false})
}

#[track_caller]
fn assert_stalls(site: &Site, reason: &str, words: &[&str]) {
    site.request_reconcile(RELEASE, V1);
    let release = site.wait_not_ready(RELEASE, V1, words);
    assert!(
        is_true(&release, "Stalled") && condition(&release, "Ready").unwrap()["reason"] == reason,
        "{release}"
    );
}

#[test]
fn cosign_verifies_what_we_sign() {
    let (mut studio, github, registry) = (studio(), GitHub::start(), Registry::open());
    github.public("acme/stacks").allow_push(SECRET);
    let key = studio.read("ours.key");
    studio
        .set("GITHUB_API_URL", github.api_url())
        .set("GITHUB_TOKEN", SECRET)
        .set("KEY", key);
    studio.ok(&format!(
        "clusterstack publish out/{V1} github://acme/stacks --sign env://KEY"
    ));
    studio.ok(&format!(
        "clusterstack pull github://acme/stacks/{V1} --verify ours.pub"
    ));
    studio.ok(&format!("cosign verify-blob --key ours.pub --insecure-ignore-tlog --bundle {V1}/SHA256SUMS.sigstore.json {V1}/SHA256SUMS"));

    let artifact = format!("{}:{V1}", registry.repository());
    studio.ok(&format!(
        "clusterstack publish out/{V1} oci://{} --sign ours.key",
        registry.repository()
    ));
    for is_new in [true, false] {
        let said = studio.ok(&format!("cosign verify --key ours.pub --insecure-ignore-tlog --new-bundle-format={is_new} {artifact}"));
        assert!(
            said.contains(if is_new {
                "cosign/sign/v1"
            } else {
                "cosign container image signature"
            }),
            "{said}"
        );
    }
    studio.ok(&format!(
        "clusterstack pull oci://{artifact} --verify ours.pub --output again"
    ));

    studio.set("COSIGN_PASSWORD", "wrong");
    studio.fails(
        &format!("clusterstack publish out/{V1} github://acme/stacks --sign ours.key"),
        &["ours.key", "COSIGN_PASSWORD"],
    );
}

#[test]
fn on_github_every_asset_must_be_as_cosign_signed_it() {
    let (studio, mut site) = (studio(), site_with(|_| {}));
    let folder = format!("out/{V1}");
    let sign = |folder: &str| {
        studio.ok(&format!("cosign sign-blob {OFFLINE} --key ours.key --bundle {folder}/SHA256SUMS.sigstore.json {folder}/SHA256SUMS"))
    };
    let publish = |site: &Site| site.repository.publish(V1, studio.files(&folder));
    publish(&site);
    subscribe(
        &site,
        &verified(&json!({"github": {"owner": "acme", "repository": "stacks"}})),
    );
    site.wait_not_ready(RELEASE, V1, &["Secret keys", "does not exist"]);
    studio.make_keys("other");
    write_secret(
        &site,
        "keys",
        &json!({"other.pub": studio.read("other.pub")}),
    );
    assert_stalls(
        &site,
        "SignatureMissing",
        &["is not signed", "SHA256SUMS.sigstore.json"],
    );

    sign(&folder);
    publish(&site);
    assert_stalls(&site, "SignatureInvalid", &["none of the keys"]);

    // From here on the key is right, and the release is not.
    publish(&site).upload("clusteraddon.yaml", "addonStages: {}");
    write_secret(
        &site,
        "keys",
        &json!({"other.pub": studio.read("other.pub"), "ours.pub": studio.read("ours.pub")}),
    );
    assert_stalls(&site, "SignatureInvalid", &["clusteraddon.yaml differs"]);
    publish(&site).remove("clusteraddon.yaml");
    assert_stalls(
        &site,
        "SignatureInvalid",
        &["clusteraddon.yaml was signed, and is missing"],
    );
    let addons = "demo-web-1-34-cluster-addon-v1.tgz";
    publish(&site)
        .remove(addons)
        .upload("cluster-addon.tgz", &studio.files(&folder)[addons]);
    assert_stalls(
        &site,
        "SignatureInvalid",
        &["cluster-addon.tgz is not covered"],
    );
    studio.edit("stack/csctl.yaml", "\"web\"", "shop");
    let other = studio.ok("clusterstack package stack --output out");
    sign(other.trim());
    site.repository.publish(V1, studio.files(other.trim()));
    assert_stalls(
        &site,
        "SignatureInvalid",
        &["made for the tag demo-shop-1-34-v1"],
    );
    assert!(site.kube.names("ClusterClass").is_empty());

    publish(&site);
    site.request_reconcile(RELEASE, V1);
    site.wait_ready(RELEASE, V1);

    // What has passed stays in service without its source, but not without its key.
    site.github.go_down();
    site.operator.restart();
    site.kube.delete("ClusterClass", V1);
    site.request_reconcile(RELEASE, V1);
    site.kube.wait_for("ClusterClass", V1);
    site.github.come_back();
    write_secret(
        &site,
        "keys",
        &json!({"other.pub": studio.read("other.pub")}),
    );
    assert_stalls(&site, "SignatureInvalid", &["none of the keys"]);
}

#[test]
fn in_a_registry_both_of_cosigns_formats_count_for_their_own_tag_only() {
    let studio = studio();
    studio.ok("clusterstack package stack --output out --version v2");
    for is_new in [true, false] {
        let (registry, site) = (Registry::open(), site_with(|_| {}));
        let repository = registry.repository();
        let sign = |tag: &str| {
            studio.ok(&format!("cosign sign {OFFLINE} --new-bundle-format={is_new} --key ours.key {repository}:{tag}"))
        };
        for tag in [V1, "demo-web-1-34-v2"] {
            studio.ok(&format!(
                "clusterstack publish out/{tag} oci://{repository}"
            ));
        }
        sign("demo-web-1-34-v2");
        write_secret(
            &site,
            "keys",
            &json!({"cosign.pub": studio.read("ours.pub")}),
        );
        subscribe(
            &site,
            &verified(&json!({"oci": {"repository": repository}})),
        );
        site.wait_not_ready(RELEASE, V1, &["is not signed"]);

        let [first, second] = [V1, "demo-web-1-34-v2"].map(|tag| {
            studio
                .ok(&format!("crane digest {repository}:{tag}"))
                .trim()
                .to_owned()
        });
        let attached = |digest: &str| digest.replace(':', "-") + if is_new { "" } else { ".sig" };
        studio.ok(&format!(
            "crane tag {repository}:{} {}",
            attached(&second),
            attached(&first)
        ));
        assert_stalls(&site, "SignatureInvalid", &["made for another artifact"]);
        studio.ok(&format!("crane tag {repository}@{second} {V1}"));
        assert_stalls(
            &site,
            "SignatureInvalid",
            &["made for the tag demo-web-1-34-v2"],
        );

        studio.ok(&format!("crane tag {repository}@{first} {V1}"));
        sign(V1);
        site.request_reconcile(RELEASE, V1);
        site.wait_ready(RELEASE, V1);
    }
}
