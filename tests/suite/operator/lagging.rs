//! Stacks and releases while the operator's watches lag.

use serde_json::json;

use super::{CLASS, config_map};
use crate::support::relay::{Relay, Watches};
use crate::support::site::{RELEASE, STACK, Site};
use crate::support::stack::Stack;
use crate::support::wait::eventually;

/// Two ready releases that share the ConfigMap `image`. Their reconciles come by the clock.
fn two_releases(relay: &Relay) -> (Site, [Stack; 2]) {
    let site = Site::start_with(|site| site.route_through(relay));
    let stacks = ["v1", "v2"].map(|version| {
        let stack = Stack::multi_stage().version(version);
        stack.with("cluster-class/templates/image.yaml", config_map("image"))
    });
    for stack in &stacks {
        site.publish(stack);
    }
    site.subscribe(&stacks[0]);
    edit(&site, &json!({"versions": ["v1", "v2"], "interval": "1s"}));
    site.wait_ready(STACK, "staged");
    (site, stacks)
}

fn edit(site: &Site, spec: &serde_json::Value) {
    site.kube.patch(STACK, "staged", &json!({"spec": spec}));
}

/// Waits for a reconcile over the stack that began after now.
fn await_stack_reconcile(site: &Site) {
    let wanted = site.operator.reconciles(STACK) + 2;
    eventually("two reconciles over the stack", || {
        let made = site.operator.reconciles(STACK);
        (made >= wanted).then_some(()).ok_or(made.to_string())
    });
}

#[test]
fn a_shared_object_stays_for_a_deleted_release_that_has_come_into_use() {
    let relay = Relay::new();
    let (site, [first, second]) = two_releases(&relay);
    relay.set(Watches::Lag);
    site.cluster(&second).create();
    site.kube.delete(STACK, "staged");
    site.kube.delete(RELEASE, &second.tag());
    site.kube.delete(RELEASE, &first.tag());

    site.kube.wait_gone(RELEASE, &first.tag());
    site.kube.get("ConfigMap", "image");

    site.kube.delete("Cluster", site.name());
    site.kube.wait_gone(RELEASE, &second.tag());
    assert_eq!(site.kube.find("ConfigMap", "image"), None);
}

#[test]
fn the_last_release_is_not_given_up_for_one_that_has_gone() {
    let relay = Relay::new();
    let (site, [first, second]) = two_releases(&relay);
    relay.set(Watches::Lag);
    site.kube.delete(RELEASE, &second.tag());
    site.kube.wait_gone(RELEASE, &second.tag());
    edit(&site, &json!({"versions": ["v2"]}));

    await_stack_reconcile(&site);
    assert!(site.kube.get(RELEASE, &first.tag())["metadata"]["deletionTimestamp"].is_null());
    site.kube.get(CLASS, &first.class_name());

    relay.set(Watches::Flow);
    site.wait_ready(RELEASE, &second.tag());
    site.kube.wait_gone(RELEASE, &first.tag());
}

#[test]
fn a_release_that_has_gone_does_not_get_its_provider_object_back() {
    let relay = Relay::new();
    let (site, [first, second]) = two_releases(&relay);
    let (api_version, kind) = (
        "infrastructure.clusterstack.x-k8s.io/v1alpha1",
        "DemoImageRelease",
    );
    let template = format!("{kind}Template");
    site.kube.apply(&json!({
        "apiVersion": api_version,
        "kind": template,
        "metadata": {"name": "images"},
        "spec": {"template": {"spec": {"cloud": "east"}}},
    }));
    let reference = json!({"apiVersion": api_version, "kind": template, "name": "images"});
    edit(&site, &json!({"providerRef": reference}));
    for stack in [&first, &second] {
        site.kube.wait_for(kind, &stack.tag());
        site.kube
            .patch_status(kind, &stack.tag(), &json!({"ready": true}));
    }
    await_stack_reconcile(&site);

    relay.set(Watches::Lag);
    site.kube.delete(RELEASE, &first.tag());
    site.kube.wait_gone(RELEASE, &first.tag());
    await_stack_reconcile(&site);
    assert_eq!(site.kube.names(kind), [second.tag()]);
}
