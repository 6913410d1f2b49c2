//! What someone wrote and the operator does not act on is named.

use serde_json::json;

use super::{assert_no_class, provision_ready, wait_event};
use crate::support::site::{ADDON, RELEASE, STACK, Site};
use crate::support::stack::Stack;
use crate::support::status::{condition, is_ready};

#[test]
fn a_stage_that_has_lost_its_indentation_stops_the_release() {
    let site = Site::start();
    let stage = "AfterClusterUpgrade";
    let stack = Stack::multi_stage().replace("clusteraddon.yaml", &format!("  {stage}"), stage);
    site.publish(&stack);
    site.subscribe(&stack);
    let words = [
        "clusteraddon.yaml:12",
        "did you mean addonStages.AfterClusterUpgrade",
    ];
    site.wait_not_ready(RELEASE, &stack.tag(), &words);
    assert_no_class(&site, &stack);
}

#[test]
fn a_release_shows_its_warnings_and_is_ready() {
    let site = Site::start();
    let stack =
        Stack::multi_stage().replace("metadata.yaml", "versions:", "nodeImage: v1\nversions:");
    site.install(&stack);
    let words = [
        "metadata.yaml:2",
        "did you mean versions.components.nodeImage",
    ];
    wait_event(&site, RELEASE, &stack.tag(), "Warning", &words);

    let values = json!({"spec": {"addonValues": {"netwrok": {"mtu": 1400}}}});
    site.kube.patch(STACK, &stack.name, &values);
    let words = [words[0], "netwrok", "its charts: network, storage"];
    assert!(is_ready(&site.wait_false(
        RELEASE,
        &stack.tag(),
        "WarningFree",
        &words
    )));
}

#[test]
fn settings_without_effect_are_refused_or_named() {
    let site = Site::start();
    let stack = Stack::multi_stage();
    let addon = provision_ready(&site, &stack).addon();
    let ignoring = |rules| json!({"spec": {"drift": {"ignore": rules}}});
    for path in ["spec.replicas", "spec/replicas", "/spec/", "/a~b", ""] {
        let refused = site
            .kube
            .try_patch(ADDON, &addon, &ignoring(json!([{"paths": [path]}])));
        assert!(refused.unwrap_err().message.contains("paths[0]"), "{path}");
    }
    let rules =
        json!([{"kind": "DaemonSet"}, {"kind": "daemonset"}, {"group": "apps/v1"}, {"group": ""}]);
    site.kube.patch(ADDON, &addon, &ignoring(rules));
    let warning =
        "no object of status.resources matches spec.drift.ignore[1], spec.drift.ignore[2]";
    site.kube.wait_until(ADDON, &addon, |it| {
        it["status"]["warnings"] == json!([warning])
    });

    let accept = "clusterstack.x-k8s.io/accept-content";
    site.kube.annotate(STACK, &stack.name, accept, "");
    site.wait_false(
        STACK,
        &stack.name,
        "WarningFree",
        &["set it on the ClusterStackRelease"],
    );
    site.kube.patch(
        STACK,
        &stack.name,
        &json!({"metadata": {"annotations": {accept: null}}}),
    );
    site.kube.wait_until(STACK, &stack.name, |it| {
        is_ready(it) && condition(it, "WarningFree").is_none()
    });
}
