//! Copies that stay although the settings of the moment would remove them.

use serde_json::{Value, json};

use super::{await_token, copy, set_overrides, write_token};
use crate::support::cluster::Cluster;
use crate::support::fleet::{Fleet, release, wave, with_chart};
use crate::support::management::shared_workload;
use crate::support::site::{ADDON, Site};
use crate::support::stack::Stack;
use crate::support::status::{condition, is_true};

/// An override that copies the Secret `cloud` to the Clusters with the label `cloud: on`.
fn for_label() -> Value {
    json!([{"clusterSelector": {"matchLabels": {"cloud": "on"}}, "secrets": [copy("cloud", "cloud")]}])
}

/// A cluster with the copy, and that copy's UID.
fn with_copy(fleet: &Fleet, stack: &Stack) -> (Cluster, Value) {
    write_token(&fleet.site.kube, "cloud", "1");
    let [prod] = fleet.bring_up(["prod"], stack);
    fleet.label(&prod, "cloud", "on");
    let uid = await_token(&fleet.kube(&prod), "cloud", "1")["metadata"]["uid"].take();
    (prod, uid)
}

#[track_caller]
fn await_held(fleet: &Fleet, cluster: &Cluster) {
    let words = format!("removes the copied Secret {}/cloud waits", cluster.name);
    fleet.site.kube.wait_until(ADDON, &cluster.addon(), |it| {
        condition(it, "SettingsHeld").is_some_and(|it| it["message"].to_string().contains(&words))
    });
}

#[test]
fn a_mistyped_label_removes_no_copy_until_that_is_approved() {
    let mut fleet = Fleet::on(Site::start(), shared_workload());
    let stack = fleet.offer(release(34, "v1"));
    set_overrides(&fleet.site, (&stack.series(), &stack), &for_label());
    let (prod, uid) = with_copy(&fleet, &stack);
    let waves = [wave("prod", json!({"requireApproval": true}))];
    fleet.roll_out(&stack, json!({"waves": waves}));
    fleet.await_done(&stack);
    fleet.site.reconcile(ADDON, &prod.addon());
    let kube = fleet.kube(&prod);

    fleet.label(&prod, "cloud", "no");
    await_held(&fleet, &prod);
    write_token(&fleet.site.kube, "cloud", "2");
    assert_eq!(await_token(&kube, "cloud", "2")["metadata"]["uid"], uid);
    fleet.label(&prod, "cloud", "on");
    (fleet.site.kube).wait_until(ADDON, &prod.addon(), |it| !is_true(it, "SettingsHeld"));
    assert_eq!(kube.get("Secret", "cloud")["metadata"]["uid"], uid);

    fleet.label(&prod, "cloud", "off");
    await_held(&fleet, &prod);
    fleet.await_reason("AwaitingApproval");
    fleet.steer("approve");
    kube.wait_gone("Secret", "cloud");
}

#[test]
fn a_chart_that_is_kept_through_a_release_keeps_its_copy() {
    let with_driver = |stack| {
        let driver =
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: driver, namespace: HOME} }";
        let steps = "[{name: cni, action: apply}, {name: driver, action: apply}]";
        let stages = format!("addonStages: {{AfterControlPlaneInitialized: {steps}}}");
        with_chart(stack, "driver", driver).with("clusteraddon.yaml", stages)
    };
    let mut fleet = Fleet::on(Site::start(), shared_workload());
    let first = fleet.offer(with_driver(release(32, "v1")));
    let between = fleet.offer(release(33, "v1"));
    let last = fleet.offer(with_driver(release(34, "v1")));
    for stack in [&first, &last] {
        set_overrides(&fleet.site, (&stack.series(), stack), &for_label());
    }
    let (prod, uid) = with_copy(&fleet, &first);

    fleet.roll_out(&last, json!({"waves": [wave("prod", json!({}))]}));
    fleet.await_done(&last);
    assert_eq!(fleet.update(&prod)["from"]["release"], between.tag());
    assert_eq!(
        fleet.kube(&prod).get("Secret", "cloud")["metadata"]["uid"],
        uid
    );
}

#[test]
fn a_copy_whose_label_is_mistyped_on_the_way_is_held_at_the_target() {
    let mut fleet = Fleet::on(Site::start(), shared_workload());
    let [first, between, last] = [32, 33, 34].map(|it| fleet.offer(release(it, "v1")));
    // The release between ignores the label, and the target waits for another Secret.
    let for_all = json!([{"secrets": [copy("cloud", "cloud")]}]);
    let with_gate = json!([for_label()[0], {"secrets": [copy("gate", "gate")]}]);
    for (stack, overrides) in [
        (&first, for_label()),
        (&between, for_all),
        (&last, with_gate),
    ] {
        set_overrides(&fleet.site, (&stack.series(), stack), &overrides);
    }
    let (prod, uid) = with_copy(&fleet, &first);
    let waves = [wave("prod", json!({"requireApproval": true}))];
    fleet.roll_out(&last, json!({"waves": waves}));
    fleet.await_reason("AwaitingApproval");
    fleet.steer("approve");
    fleet.await_blocker(&prod, "SecretNotFound");
    assert_eq!(fleet.class_of(&prod), between.class_name());

    fleet.label(&prod, "cloud", "no");
    fleet.site.reconcile(ADDON, &prod.addon());
    write_token(&fleet.site.kube, "gate", "1");
    await_held(&fleet, &prod);
    fleet.await_blocker(&prod, "AwaitingApproval");
    fleet.site.reconcile(ADDON, &prod.addon());
    let kube = fleet.kube(&prod);
    assert_eq!(fleet.class_of(&prod), last.class_name());
    assert_eq!(kube.get("Secret", "cloud")["metadata"]["uid"], uid);
    fleet.steer("approve");
    kube.wait_gone("Secret", "cloud");
}
