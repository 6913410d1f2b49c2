//! Publishing to GitHub and Gitea, and reading as a GitHub App.

use std::time::Duration;

use rcgen::{KeyPair, PKCS_RSA_SHA256};
use serde_json::{Value, json};

use super::{Studio, V1, assert_installs, site_with, subscribe, write_secret};
use crate::support::gitea::Gitea;
use crate::support::github::{Fault, GitHub, Origin};
use crate::support::site::{SECRET, STACK};
use crate::support::wait::eventually;

const PUBLISH: &str = "clusterstack publish out/demo-web-1-34-v1 github://acme/stacks";

fn source(api_url: &str) -> Value {
    json!({"github": {"owner": "acme", "repository": "stacks", "apiUrl": api_url}, "secretRef": {"name": "login"}})
}

#[test]
fn from_init_to_installed_addons() {
    let (mut studio, site) = (Studio::packaged(), site_with(|_| {}));
    site.repository.allow_push(SECRET);
    studio
        .set("GITHUB_API_URL", site.github.api_url())
        .set("GIT_ACCESS_TOKEN", SECRET);
    assert_eq!(
        studio.ok(PUBLISH),
        format!("published {V1} to github://acme/stacks\n")
    );
    subscribe(
        &site,
        &json!({"source": {"github": {"owner": "acme", "repository": "stacks"}}}),
    );
    assert_installs(&site);

    site.repository.publish("stray", [("a", "b")]);
    site.github.take_requests();
    let listed = studio.ok("clusterstack list github://acme/stacks");
    assert_eq!(
        listed.split_whitespace().collect::<Vec<_>>(),
        [
            "TAG",
            "KUBERNETES",
            "CLASS",
            "CHANNEL",
            V1,
            "v1.34.1",
            V1,
            "stable"
        ]
    );
    assert_eq!(
        site.github
            .requests()
            .iter()
            .filter(|request| request.origin == Origin::Api)
            .count(),
        2
    );

    site.repository.release(V1).upload("../outside", "x");
    studio.ok(&format!(
        "clusterstack pull github://acme/stacks/{V1} --output pulled"
    ));
    assert!(studio.files("pulled") == studio.files("out"));
}

#[test]
fn a_failed_upload_stays_a_draft_and_is_resumed_and_a_release_is_never_overwritten() {
    for has_digests in [true, false] {
        let (mut studio, github) = (Studio::packaged(), GitHub::start());
        let repository = github.private("acme/stacks", "reader");
        repository.allow_push(SECRET);
        if !has_digests {
            repository.omit_digests();
        }
        studio
            .set("GITHUB_API_URL", github.api_url())
            .set("GIT_ACCESS_TOKEN", "reader");
        studio.fails(PUBLISH, &["403", "token"]);
        studio.set("GIT_ACCESS_TOKEN", SECRET);

        github.spoil_upload("hashes.json", Fault::Cut);
        studio.fails(PUBLISH, &["asset hashes.json", "502"]);
        repository.release(V1).upload("leftover", "x");
        github.spoil_upload("metadata.yaml", Fault::Altered);
        studio.fails(PUBLISH, &["asset metadata.yaml", "stays a draft"]);
        assert_eq!(repository.drafts(), [V1]);

        github.take_requests();
        studio.ok(PUBLISH);
        let requests = github.take_requests();
        let uploads: Vec<_> = requests
            .iter()
            .filter_map(|request| Some(request.path.split_once("?name=")?.1))
            .collect();
        assert_eq!(
            (uploads, repository.drafts()),
            (vec!["metadata.yaml"], vec![])
        );
        assert!(
            studio
                .ok(PUBLISH)
                .contains("already, with the same content")
        );

        studio.ok("clusterstack pull github://acme/stacks/demo-web-1-34-v1 --output first");
        assert!(studio.files("first") == studio.files("out"));
        studio.edit(
            "stack/cluster-class/values.yaml",
            "cluster: {}",
            "cluster: {a: b}",
        );
        studio.ok("clusterstack package stack --output out --force");
        studio.fails(
            PUBLISH,
            &[
                "published already",
                "cluster-class-v1.tgz",
                "never overwritten",
            ],
        );

        github.take_requests();
        studio.write(&format!("out/{V1}/metadata.yaml"), "versions: {}");
        studio.fails(PUBLISH, &["nothing is published"]);
        assert!(github.requests().is_empty());
    }
}

#[test]
fn an_app_gets_tokens_renews_them_and_lends_them_to_no_other_key() {
    let (studio, site) = (Studio::packaged(), site_with(|_| {}));
    let [key, other] = [(); 2].map(|()| KeyPair::generate_for(&PKCS_RSA_SHA256).unwrap());
    site.repository.make_private();
    site.repository
        .publish_folder(studio.path(&format!("out/{V1}")));
    site.repository
        .install_app(7, 42, key.public_key_raw(), Duration::from_secs(4));
    let write_key = |key: &KeyPair| {
        write_secret(
            &site,
            "login",
            &json!({"githubAppID": "7", "githubAppInstallationID": "42\n", "githubAppPrivateKey": key.serialize_pem()}),
        );
    };
    write_key(&key);
    subscribe(
        &site,
        &json!({"source": source(&site.github.api_url()), "interval": "1s"}),
    );
    site.wait_ready(STACK, "web");
    eventually(
        "a second token to be used, and the first more than once",
        || {
            let mut tokens: Vec<_> = site
                .github
                .requests()
                .into_iter()
                .filter_map(|request| request.token)
                .collect();
            tokens.retain(|token| token.starts_with("ghs_"));
            let uses = tokens.len();
            tokens.dedup();
            (tokens.len() >= 2 && uses > tokens.len())
                .then_some(())
                .ok_or(format!("{uses} uses"))
        },
    );

    write_key(&other);
    site.wait_false(STACK, "web", "ReleasesSynced", &["401", "as a GitHub App"]);
}

#[test]
fn gitea_takes_releases_and_serves_them_from_a_private_repository() {
    let (mut studio, gitea) = (Studio::packaged(), Gitea::start());
    studio
        .set("GITHUB_API_URL", &gitea.api_url)
        .set("GIT_ACCESS_TOKEN", &gitea.token);
    studio.make_keys("cosign");
    // More than this server puts on one page.
    for version in ["v3", "v2"] {
        let release = studio.ok(&format!(
            "clusterstack package stack --output out --version {version}"
        ));
        studio.ok(&format!(
            "clusterstack publish {release} github://acme/stacks"
        ));
    }
    studio.ok(&format!("{PUBLISH} --sign cosign.key"));
    assert!(
        studio
            .ok(&format!("{PUBLISH} --sign cosign.key"))
            .contains("already")
    );
    assert_eq!(
        studio
            .ok("clusterstack list github://acme/stacks")
            .matches("v1.34.1")
            .count(),
        3
    );

    let site = site_with(|_| {});
    write_secret(
        &site,
        "login",
        &json!({"token": gitea.token, "cosign.pub": studio.read("cosign.pub")}),
    );
    let verify = json!({"secretRef": {"name": "login"}});
    subscribe(
        &site,
        &json!({"source": source(&gitea.api_url), "verify": verify, "versions": ["v1"], "autoSubscribe": false}),
    );
    assert_eq!(
        site.wait_ready(STACK, "web")["status"]["availableVersions"],
        json!(["v1", "v2", "v3"])
    );
}
