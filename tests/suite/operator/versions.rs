//! Which releases a ClusterStack gets, keeps and drops.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{CLASS, NONE, assert_no_class, class_region, in_region, provision_ready, reason};
use crate::support::management::{ClusterApi, Management};
use crate::support::site::{ADDON, RELEASE, SECRET, STACK, Site, cluster_stack};
use crate::support::stack::{Files, Stack};
use crate::support::status::{is_ready, is_true};

fn auto_subscribed(stack: &Stack) -> Value {
    let mut object = cluster_stack(stack);
    object["spec"]["autoSubscribe"] = json!(true);
    object["spec"]["versions"] = json!([]);
    object
}

fn ask_for(site: &Site, stack: &Stack, versions: &[&str]) {
    let patch = json!({"spec": {"versions": versions}});
    site.kube.patch(STACK, &stack.name, &patch);
}

#[track_caller]
fn wait_usable(site: &Site, stack: &Stack, versions: &str) -> Value {
    site.kube.wait_until(STACK, &stack.name, |object| {
        is_ready(object) && object["status"]["usableVersions"] == versions
    })
}

#[test]
fn the_newest_is_found_among_many_and_is_neither_draft_nor_prerelease() {
    let site = Site::start();
    let release = |version| Stack::multi_stage().version(version);
    site.publish(&release("v9"));
    site.publish(&release("v10"));
    site.publish(&release("v11")).draft();
    site.publish(&release("v12")).prerelease();
    // The stand-in lists by the hash of the tag, so these all come before v10.
    let place = |tag: &str| Sha256::digest(tag).to_vec();
    (1..)
        .map(|number| format!("demo-other-1-34-v{number}"))
        .filter(|tag| place(tag) < place(&release("v10").tag()))
        .take(246)
        .for_each(|tag| drop(site.repository.publish(&tag, Files::new())));
    // Only a token that can push sees drafts.
    site.repository.allow_push(SECRET);
    site.write_token("github", SECRET);

    let mut object = auto_subscribed(&release("v10"));
    object["spec"]["source"]["secretRef"] = json!({"name": "github"});
    site.kube.apply(&object);

    let status = &wait_usable(&site, &release("v10"), "v10")["status"];
    assert_eq!(status["availableVersions"], json!(["v9", "v10"]));
    assert_eq!(status["latestRelease"], "demo-staged-1-34-v10 | v1.34.1");
    assert_eq!(site.kube.names(RELEASE), ["demo-staged-1-34-v10"]);
}

#[test]
fn stray_tags_are_skipped_quietly() {
    let site = Site::start();
    let stack = Stack::multi_stage();
    site.publish(&stack);
    for tag in [
        "demo-staged-v5",
        "demo-csp-helper-v0.3.0",
        "demo-staged-1-34-v2-test",
        "demo-staged-1-34-",
        "demo-staged-1-345-v7",
        "nightly/ünïcode",
    ] {
        // The title is no identity, even when it looks like one.
        let stray = site.repository.publish(tag, Files::new());
        stray.title("demo-staged-1-34-v8");
    }
    site.kube.apply(&auto_subscribed(&stack));

    let object = wait_usable(&site, &stack, "v1");
    assert!(is_true(&object, "ReleasesSynced"));
    assert_eq!(object["status"]["availableVersions"], json!(["v1"]));
    assert_eq!(site.kube.names(RELEASE), [stack.tag()]);
    assert!(
        site.kube
            .list("Event")
            .iter()
            .all(|e| e["type"] == "Normal")
    );
    assert!(!site.operator.log().contains("WARN"));
}

#[test]
fn status_shows_the_exact_class_name_of_a_hash_version() {
    let site = Site::start();
    let stack = Stack::multi_stage().version("v0-sha.abc1234");
    let class = "demo-staged-1-34-v0-sha.abc1234";
    provision_ready(&site, &stack);

    let release = site.kube.get(RELEASE, "demo-staged-1-34-v0-sha-abc1234");
    assert_eq!(release["status"]["clusterClass"], class);
    let status = &wait_usable(&site, &stack, "v0-sha.abc1234")["status"];
    assert_eq!(status["latestRelease"], format!("{class} | v1.34.1"));
    assert_eq!(status["summary"][0]["clusterClass"], class);
    assert_eq!(site.kube.names(CLASS), [class]);
}

#[test]
fn a_tag_that_keeps_its_dot_and_names_with_dashes_are_found() {
    let site = Site::start();
    let stack = (Stack::single_chart().named("hosted-control-plane")).version("v1-alpha.2");
    site.repository.publish(&stack.class_name(), stack.pack());
    let mut object = cluster_stack(&stack);
    object["spec"]["kubernetesVersion"] = json!("v1.34.9");
    site.kube.apply(&object);

    site.wait_ready(RELEASE, "demo-hosted-control-plane-1-34-v1-alpha-2");
    assert_eq!(site.kube.names(CLASS), [stack.class_name()]);
}

#[test]
fn a_version_that_was_never_found_goes_without_the_source() {
    let site = Site::start();
    let stack = Stack::multi_stage();
    site.install(&stack);
    ask_for(&site, &stack, &["v1", "v99"]);
    site.wait_not_ready(RELEASE, "demo-staged-1-34-v99", &["demo-staged-1-34-v99"]);
    site.wait_not_ready(STACK, &stack.name, &["v99"]);

    site.github.go_down();
    ask_for(&site, &stack, &["v1"]);
    site.kube.wait_gone(RELEASE, "demo-staged-1-34-v99");
    wait_usable(&site, &stack, "v1");
}

#[test]
fn the_first_stack_keeps_a_release_name_that_a_second_one_claims() {
    let site = Site::start();
    let stack = Stack::multi_stage();
    site.install(&stack);
    let fork = site.github.public("fork/stacks");
    fork.publish(&stack.tag(), in_region(stack.clone(), "south").pack());
    let mut rival = cluster_stack(&stack);
    rival["metadata"]["name"] = json!("rival");
    rival["spec"]["source"]["github"]["owner"] = json!("fork");
    site.kube.apply(&rival);

    let rival = site.wait_not_ready(STACK, "rival", &[&stack.tag(), "ClusterStack staged"]);
    assert_eq!(reason(&rival, "Ready"), "ReleaseClaimed");
    let release = site.wait_ready(RELEASE, &stack.tag());
    assert_eq!(release["metadata"]["ownerReferences"][0]["name"], "staged");
    assert_eq!(release["spec"]["source"]["github"]["owner"], "acme");
    assert_eq!(class_region(&site, &stack), "north");
    site.wait_ready(STACK, &stack.name);
}

#[test]
fn without_a_provider_ref_there_is_no_provider_step() {
    let site = Site::start();
    let stack = Stack::single_chart();
    let release = site.install(&stack);

    let object = site.wait_ready(STACK, &stack.name);
    assert_eq!(object["spec"]["noProvider"], false);
    assert_eq!(release["spec"]["providerRef"], Value::Null);
    assert_eq!(site.kube.names(CLASS), [stack.class_name()]);
}

#[test]
fn auto_subscribe_follows_new_releases_and_drops_the_old_one_when_the_new_one_is_ready() {
    let site = Site::start();
    let [v1, v2, v3] = ["v1", "v2", "v3"].map(|version| Stack::multi_stage().version(version));
    site.publish(&v1);
    let mut object = auto_subscribed(&v1);
    object["spec"]["interval"] = json!("1s");
    site.kube.apply(&object);
    wait_usable(&site, &v1, "v1");

    site.publish(&v2.clone().with("metadata.yaml", "versions: ["));
    site.wait_not_ready(RELEASE, &v2.tag(), &["metadata.yaml"]);
    site.wait_not_ready(STACK, &v1.name, &["v2"]);
    assert_eq!(site.kube.names(CLASS), [v1.class_name()]);

    site.publish(&v3);
    site.kube.wait_gone(RELEASE, &v1.tag());
    site.kube.wait_gone(RELEASE, &v2.tag());
    wait_usable(&site, &v3, "v3");
    assert_eq!(site.kube.names(CLASS), [v3.class_name()]);
}

#[test]
fn an_unwanted_release_goes_with_its_class_once_no_cluster_uses_it() {
    let site = Site::start();
    let [v1, v2, v3] = ["v1", "v2", "v3"].map(|version| Stack::multi_stage().version(version));
    let cluster = provision_ready(&site, &v1);
    site.publish(&v2);
    site.publish(&v3);
    ask_for(&site, &v1, &["v1", "v2", "v3"]);
    wait_usable(&site, &v1, "v1, v2, v3");

    ask_for(&site, &v1, &["v3"]);
    site.kube.wait_gone(RELEASE, &v2.tag());
    assert_no_class(&site, &v2);
    wait_usable(&site, &v1, "v1, v3");
    let in_use = site.kube.get(RELEASE, &v1.tag());
    assert_eq!(in_use["metadata"]["deletionTimestamp"], Value::Null);

    site.kube.delete("Cluster", &cluster.name);
    site.kube.wait_gone(RELEASE, &v1.tag());
    assert_no_class(&site, &v1);
    assert_eq!(site.kube.names(CLASS), [v3.class_name()]);
}

#[test]
fn a_deleted_stack_takes_everything_with_it_but_a_class_in_use() {
    let management = Management::fresh(ClusterApi::V1beta2);
    management.server.collect_garbage();
    let site = Site::start_on(management);
    let (used, unused) = (Stack::multi_stage(), Stack::multi_stage().version("v2"));
    let cluster = provision_ready(&site, &used);
    site.publish(&unused);
    ask_for(&site, &used, &["v1", "v2"]);
    wait_usable(&site, &used, "v1, v2");

    site.kube.delete(STACK, &used.name);
    site.kube.wait_gone(RELEASE, &unused.tag());
    site.kube.wait_until(RELEASE, &used.tag(), |release| {
        release["metadata"]["deletionTimestamp"].is_string()
            && release["status"].to_string().contains(&cluster.name)
    });
    assert_eq!(site.kube.names(CLASS), [used.class_name()]);

    site.kube.delete("Cluster", &cluster.name);
    site.kube.wait_gone(RELEASE, &used.tag());
    site.kube.wait_gone(ADDON, &cluster.addon());
    let state = format!("{}-state", cluster.addon());
    site.kube.wait_gone("Secret", &state);
    assert_eq!(site.kube.names(CLASS), NONE);
}
