//! Provider releases.

use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use super::{CLASS, assert_no_class, reason};
use crate::support::site::{RELEASE, STACK, Site, cluster_stack};
use crate::support::stack::Stack;
use crate::support::status::condition;
use crate::support::wait::eventually;

const API_VERSION: &str = "infrastructure.clusterstack.x-k8s.io/v1alpha1";
const KIND: &str = "DemoImageRelease";

#[test]
fn the_class_waits_for_the_provider_object_and_stays_when_that_fails() {
    let (site, stack) = (Site::start(), Stack::multi_stage());
    let (kube, tag) = (&site.kube, stack.tag());
    site.publish(&stack);
    let mut subscription = cluster_stack(&stack);
    subscription["metadata"]["labels"] = json!({"team": "blue"});
    subscription["spec"]["providerRef"] =
        json!({"apiVersion": API_VERSION, "kind": "DemoImageReleaseTemplate", "name": "images"});
    kube.apply(&subscription);
    site.wait_not_ready(
        STACK,
        &stack.name,
        &["DemoImageReleaseTemplate images", "does not exist"],
    );

    let write_template = |cloud: &str| {
        let spec = json!({"template": {"spec": {"cloud": cloud}}});
        kube.apply(&json!({"apiVersion": API_VERSION, "kind": "DemoImageReleaseTemplate", "metadata": {"name": "images"}, "spec": spec}));
    };
    write_template("east");
    let made = kube.wait_for(KIND, &tag);
    let release = site.wait_not_ready(RELEASE, &tag, &[KIND, "is not ready"]);
    assert_eq!(
        (&made["spec"], &made["metadata"]["labels"]["team"]),
        (&json!({"cloud": "east"}), &json!("blue"))
    );
    assert_eq!(
        made["metadata"]["ownerReferences"][0]["uid"],
        release["metadata"]["uid"]
    );
    assert_eq!(release["spec"]["providerRef"]["kind"], KIND);
    assert_no_class(&site, &stack);

    kube.patch_status(KIND, &tag, &json!({"ready": true}));
    site.wait_ready(STACK, &stack.name);
    kube.wait_until("DemoImageReleaseTemplate", "images", |it| {
        it["metadata"]["labels"]["clusterctl.cluster.x-k8s.io/move"] == ""
    });
    write_template("west");
    kube.wait_until(KIND, &tag, |made| made["spec"]["cloud"] == "west");

    let conditions = json!([{"type": "Ready", "status": "False", "reason": "ImageLost", "severity": "Warning", "message": "it was deleted"}]);
    kube.patch_status(
        KIND,
        &tag,
        &json!({"ready": false, "conditions": conditions}),
    );
    let lost = site.wait_not_ready(RELEASE, &tag, &["it was deleted"]);
    assert_eq!(reason(&lost, "Ready"), "ImageLost");
    assert_eq!(condition(&lost, "Ready").unwrap()["severity"], "Warning");
    site.wait_not_ready(STACK, &stack.name, &["it was deleted"]);
    kube.get(CLASS, &stack.class_name());

    kube.delete(STACK, &stack.name);
    kube.delete(RELEASE, &tag);
    kube.wait_gone(KIND, &tag);
}

#[test]
fn a_provider_ref_reaches_no_other_namespace_and_no_restricted_kind() {
    let (site, stack) = (Site::start(), Stack::multi_stage());
    site.publish(&stack);
    for (reference, words) in [
        (
            json!({"apiVersion": API_VERSION, "kind": "DemoImageReleaseTemplate", "name": "a", "namespace": "default"}),
            "another namespace",
        ),
        (
            json!({"apiVersion": "v1", "kind": "PodTemplate", "name": "a"}),
            "no provider's kind",
        ),
        (
            json!({"apiVersion": API_VERSION, "kind": KIND, "name": "a"}),
            "ends in Template",
        ),
        (
            json!({"apiVersion": "example.org/v1", "kind": "OtherTemplate", "name": "a"}),
            "does not serve OtherTemplate",
        ),
    ] {
        let mut subscription = cluster_stack(&stack);
        subscription["spec"]["providerRef"] = reference;
        site.kube.apply(&subscription);
        site.wait_not_ready(STACK, &stack.name, &[words]);
        assert_no_class(&site, &stack);
    }
    site.kube
        .patch(STACK, &stack.name, &json!({"spec": {"noProvider": true}}));
    site.wait_ready(STACK, &stack.name);
}

#[test]
fn a_stack_with_an_invalid_provider_ref_is_retried_only_at_its_interval() {
    let (site, stack) = (Site::start(), Stack::multi_stage());
    site.install(&stack);
    let patch = |spec| site.kube.patch(STACK, &stack.name, &json!({"spec": spec}));
    patch(json!({"interval": "1s"}));
    site.wait_ready(STACK, &stack.name);
    patch(json!({"providerRef": {"apiVersion": API_VERSION, "kind": KIND, "name": "a"}}));
    site.wait_not_ready(STACK, &stack.name, &["ends in Template"]);

    // Reconciles that the edits have caused may fall into the first tries.
    eventually("no more reconciles than intervals", || {
        let (began, before) = (Instant::now(), site.operator.reconciles(STACK));
        sleep(Duration::from_secs(3));
        let made = site.operator.reconciles(STACK) - before;
        let most = began.elapsed().as_secs() + 1;
        (made <= most).then_some(()).ok_or(format!("{made}"))
    });
}
