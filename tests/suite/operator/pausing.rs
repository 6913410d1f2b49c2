//! The annotation that pauses an object, and the steps of `clusterctl move` one at a time.

use serde_json::{Value, json};

use super::life::{Life, map};
use super::{CLASS, NONE, reason};
use crate::support::kube::{Kube, text};
use crate::support::management::our_crds;
use crate::support::relay::Relay;
use crate::support::site::{ADDON, RELEASE, SECRET, STACK, Site, cluster_stack};
use crate::support::stack::Stack;
use crate::support::status::{condition, is_ready, is_true};

const PAUSED: &str = "cluster.x-k8s.io/paused";
const DELETE_FOR_MOVE: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";

fn unpause(kube: &Kube, kind: &str, name: &str) {
    kube.patch(
        kind,
        name,
        &json!({"metadata": {"annotations": {PAUSED: null}}}),
    );
}

#[track_caller]
fn wait_paused(site: &Site, kind: &str, name: &str, expected: &str) {
    site.kube.wait_until(kind, name, |it| {
        is_true(it, "Paused") && reason(it, "Paused") == expected
    });
    assert!(is_true(&site.reconcile(kind, name), "Paused"));
}

#[track_caller]
fn wait_resumed(site: &Site, kind: &str, name: &str) {
    site.kube.wait_until(kind, name, |it| {
        is_ready(it) && condition(it, "Paused").is_none()
    });
}

/// Creates the object as `clusterctl move` does, with a new UID and no status.
fn copy(object: &Value, to: &Kube) {
    let mut copy = object.clone();
    let metadata = copy["metadata"].as_object_mut().unwrap();
    metadata.retain(|key, _| {
        [
            "name",
            "annotations",
            "labels",
            "ownerReferences",
            "managedFields",
        ]
        .contains(&key.as_str())
    });
    to.create(&copy);
}

#[test]
fn each_kind_obeys_the_annotation_and_shows_it() {
    let mut life = Life::new();
    let v1 = life.plain("v1", &[("main", &[&map("settings", "1")])]);
    life.install(&v1);
    let (site, addon) = (&life.site, life.cluster.addon());
    let objects = [
        (STACK, v1.name.clone()),
        (RELEASE, v1.tag()),
        (ADDON, addon),
    ];
    for (kind, name) in &objects {
        site.kube.annotate(kind, name, PAUSED, "");
        wait_paused(site, kind, name, "PausedAnnotation");
    }
    let status = site.operator.command(&["status", "-n", site.name()]).stdout;
    assert_eq!(
        String::from_utf8(status)
            .unwrap()
            .matches("PausedAnnotation")
            .count(),
        3
    );

    site.publish(&v1.clone().version("v2"));
    site.kube.patch(
        STACK,
        &v1.name,
        &json!({"spec": {"versions": ["v1", "v2"]}}),
    );
    site.kube.delete("DemoClusterTemplate", &v1.class_name());
    life.kube.delete("ConfigMap", "settings");
    for (kind, name) in &objects {
        site.reconcile(kind, name);
    }
    assert_eq!(site.kube.names(RELEASE), [v1.tag()]);
    assert_eq!(site.kube.names("DemoClusterTemplate"), NONE);
    assert_eq!(life.kube.names("ConfigMap"), NONE);

    for (kind, name) in objects.iter().rev() {
        unpause(&site.kube, kind, name);
        wait_resumed(site, kind, name);
    }
    assert_eq!(site.kube.names("DemoClusterTemplate").len(), 2);
    life.wait_value("settings", "1");
}

#[test]
fn neither_side_of_a_move_acts_on_the_part_that_it_has() {
    let (source, target, stack) = (Site::start(), Site::start(), Stack::multi_stage());
    let (name, tag, class) = (&stack.name, &stack.tag(), &stack.class_name());
    source.install(&stack);
    source.wait_ready(STACK, name);
    target.publish(&stack);
    source.kube.annotate(CLASS, class, PAUSED, "");
    wait_paused(&source, STACK, name, "ClassPaused");
    wait_paused(&source, RELEASE, tag, "ClassPaused");

    copy(&source.kube.get(STACK, name), &target.kube);
    wait_paused(&target, STACK, name, "WaitingForMove");
    copy(&source.kube.get(CLASS, class), &target.kube);
    wait_paused(&target, STACK, name, "ClassPaused");
    assert_eq!(target.kube.names(RELEASE), NONE);
    copy(&source.kube.get(RELEASE, tag), &target.kube);
    wait_paused(&target, RELEASE, tag, "ClassPaused");
    assert_eq!(target.kube.names("DemoClusterTemplate"), NONE);

    source.kube.edit(RELEASE, tag, |it| {
        it["metadata"]["annotations"] = json!({DELETE_FOR_MOVE: ""})
    });
    wait_paused(&source, RELEASE, tag, "DeletedForMove");
    source.kube.delete(RELEASE, tag);
    source.kube.wait_gone(RELEASE, tag);
    assert_eq!(source.kube.names("DemoClusterTemplate"), [class.as_str()]);
    source.kube.delete(CLASS, class);
    wait_paused(&source, STACK, name, "WaitingForMove");
    assert_eq!(source.kube.names(RELEASE), NONE);

    unpause(&target.kube, CLASS, class);
    wait_resumed(&target, RELEASE, tag);
    wait_resumed(&target, STACK, name);
}

#[test]
fn a_paused_release_that_is_deleted_keeps_its_class_until_it_resumes() {
    let (site, stack) = (Site::start(), Stack::multi_stage());
    site.install(&stack);
    let tag = &stack.tag();
    site.kube.annotate(RELEASE, tag, PAUSED, "");
    wait_paused(&site, RELEASE, tag, "PausedAnnotation");
    site.kube.delete(STACK, &stack.name);
    site.kube.delete(RELEASE, tag);
    site.reconcile(RELEASE, tag);
    assert_eq!(site.kube.names(CLASS), [stack.class_name()]);
    unpause(&site.kube, RELEASE, tag);
    site.kube.wait_gone(RELEASE, tag);
    assert_eq!(site.kube.names(CLASS), NONE);
}

#[test]
fn what_cannot_be_labelled_for_a_move_is_warned_of() {
    let relay = Relay::new();
    let site = Site::start_with(|site| site.route_through(&relay));
    // Only writes name their manager.
    relay.refuse(Some("/secrets/token?fieldManager"));
    let stack = Stack::multi_stage();
    site.publish(&stack);
    site.write_token("token", SECRET);
    site.repository.allow(SECRET);
    let mut subscription = cluster_stack(&stack);
    subscription["spec"]["source"]["secretRef"] = json!({"name": "token"});
    site.kube.apply(&subscription);
    let warnings = site.wait_ready(STACK, &stack.name)["status"].to_string();
    assert!(
        warnings.contains("would leave Secret token behind"),
        "{warnings}"
    );
}

#[test]
fn a_move_is_led_to_our_kinds_and_to_what_they_name() {
    for crd in our_crds() {
        assert_eq!(
            crd["metadata"]["labels"]["clusterctl.cluster.x-k8s.io/move-hierarchy"],
            ""
        );
    }
    let (site, stack) = (Site::start(), Stack::multi_stage());
    let mut subscription = cluster_stack(&stack);
    subscription["spec"]["source"]["secretRef"] = json!({"name": "token"});
    subscription["spec"]["verify"] = json!({"secretRef": {"name": "keys"}});
    subscription["spec"]["suspend"] = true.into();
    site.kube.apply(&subscription);
    let from = |kind, name| json!({"chart": "network", "kind": kind, "name": name});
    site.kube.apply(&json!({
        "apiVersion": subscription["apiVersion"], "kind": ADDON, "metadata": {"name": "cluster-addon-later"},
        "spec": {"clusterRef": {"name": "later"}, "valuesFrom": [from("Secret", "values"), from("ConfigMap", "values")]},
    }));
    for name in ["unrelated", "token", "keys", "values"] {
        site.write_token(name, SECRET);
    }
    site.kube
        .apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "values"}}));

    let moves = |it: &Value| it["metadata"]["labels"]["clusterctl.cluster.x-k8s.io/move"] == "";
    site.kube.wait_until("ConfigMap", "values", moves);
    for name in ["token", "keys", "values"] {
        let secret = site.kube.wait_until("Secret", name, moves);
        assert!(
            secret["metadata"]["ownerReferences"].is_null(),
            "{}",
            text(&secret["metadata"]["name"])
        );
    }
    assert!(!moves(&site.kube.get("Secret", "unrelated")));
}
