//! Whose setting counts at a deletion, and what happens when it cannot be known.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Scene, blocks, map};
use crate::support::cloud::{is_deleting, release_load_balancer};
use crate::support::management::{ClusterApi, Management};
use crate::support::relay::Relay;
use crate::support::site::{ADDON, RELEASE, STACK, Site};
use crate::support::status::{condition, is_true};

#[test]
fn an_opt_out_that_goes_just_before_its_cluster_still_protects_it() {
    let mut scene = Scene::new();
    let stack = scene.stack_with(&json!({"loadBalancers": true}));
    let kube = scene.life.site.kube.clone();
    for (name, opt_out, is_operator_down) in [
        ("empty", json!({"cleanupOnDelete": {}}), false),
        ("ejected", json!({"suspend": true}), false),
        ("unseen", json!({"cleanupOnDelete": {}}), true),
    ] {
        scene.bring_up(name, &stack);
        scene.life.set(&opt_out);
        let first = (scene.life).wait_until(|it| it["metadata"]["finalizers"].is_null());
        if is_operator_down {
            scene.life.site.operator.kill();
        }
        kube.delete(ADDON, &scene.life.cluster.addon());
        if is_operator_down {
            scene.life.site.operator.start();
        }
        (scene.life).wait_until(|it| {
            it["metadata"]["uid"] != first["metadata"]["uid"] && is_true(it, "Ready")
        });
        scene.delete_cluster();
        scene.wait_warning(&["created the ClusterAddon again"]);
        scene.await_release();
        scene.assert_untouched();
        scene.finish_deletion();
    }

    scene.bring_up("gone", &stack);
    scene.life.set(&json!({"cleanupOnDelete": {}}));
    (scene.life).wait_until(|it| it["metadata"]["finalizers"].is_null());
    scene.life.site.operator.kill();
    kube.delete(ADDON, "cluster-addon-gone");
    scene.delete_cluster();
    scene.life.site.operator.start();
    scene.wait_warning(&["does not run, because the ClusterAddon is gone"]);
    assert!(!is_deleting(&scene.shop.get("Service", "front")));
    scene.finish_deletion();

    // A Cluster that is older than the operator's process moves onto the stack.
    "arrived".clone_into(&mut scene.life.cluster.name);
    "hand-written".clone_into(&mut scene.life.cluster.class);
    scene.life.cluster.provision(&scene.workload);
    scene.life.site.operator.restart();
    scene.life.site.reconcile(RELEASE, &stack.tag());
    scene.life.upgrade(&stack);
    scene.delete_cluster();
    scene.shop.wait_until("Service", "front", is_deleting);
}

#[test]
fn a_suspended_stack_can_turn_the_cleanup_off_and_on() {
    let mut scene = Scene::new();
    let stack = scene.stack_with(&json!({"loadBalancers": true}));
    let kube = scene.life.site.kube.clone();
    let set = |cleanup: Value| {
        let spec = json!({"spec": {"suspend": true, "cleanupOnDelete": cleanup}});
        kube.patch(STACK, &stack.name, &spec);
    };
    scene.bring_up("kept", &stack);
    set(Value::Null);
    (scene.life).wait_until(|it| it["metadata"]["finalizers"].is_null());
    scene.delete_cluster();
    scene.await_release();
    scene.assert_untouched();
    let copy = &kube.get(RELEASE, &stack.tag())["spec"]["cleanupOnDelete"];
    assert_eq!(copy["loadBalancers"], true);
    scene.finish_deletion();

    set(json!({"loadBalancers": true, "timeout": "1h"}));
    scene.bring_up("cleaned", &stack);
    scene.delete_cluster();
    scene.life.not_ready(&["release Service shop/front"]);
    assert!(scene.hold().unwrap().contains("3600s at most"));
}

#[test]
fn the_stage_outlasts_a_suspension_and_no_condition_stays_true_after_it() {
    let mut scene = Scene::new();
    let stages = "AfterControlPlaneInitialized: [{name: ccm, action: apply}], BeforeClusterDelete: [{name: ccm, action: delete}]";
    let stack = (scene.life).release("v1", Some(stages), &[("ccm", &[&map("controller", "1")])]);
    scene.bring_up("prod", &stack);
    scene.life.set(&json!({"suspend": true}));
    (scene.life).wait_until(|it| it["metadata"]["finalizers"].is_null());
    scene.delete_cluster();
    scene.assert_untouched();
    scene.life.set(&json!({"suspend": false}));
    let addon = scene.life.not_ready(&["nothing left to do"]);
    assert_eq!(scene.life.kube.names("ConfigMap"), [""; 0]);
    for type_ in ["ClusterReady", "EvaluatedCEL"] {
        let found = condition(&addon, type_).unwrap();
        assert_eq!(
            [&found["status"], &found["reason"]],
            ["Unknown", "NotChecked"]
        );
    }
}

#[test]
fn the_last_event_does_not_wait_for_what_has_gone() {
    let mut scene = Scene::new();
    let stack = scene.stack_with(&json!({"loadBalancers": true}));
    scene.bring_up("prod", &stack);
    scene.delete_cluster();
    scene.life.not_ready(&["release Service shop/front"]);

    // The Service goes between the last attempt and the timeout.
    scene.patch_cluster(&json!({"spec": {"paused": true}}));
    scene.life.reconcile();
    release_load_balancer(&scene.shop, "front");
    (scene.life).set(&json!({"cleanupOnDelete": {"loadBalancers": true, "timeout": "1s"}}));
    std::thread::sleep(Duration::from_secs(1));
    scene.patch_cluster(&json!({"spec": {"paused": null}}));
    scene.wait_warning(&["timeout of 1s", "nothing left to release"]);
    assert!(!scene.events().concat().contains("shop/front"));
}

#[test]
fn the_hook_keeps_to_the_timeout_when_its_reads_fail_or_hang() {
    let (relay, site) = (
        Relay::new(),
        Site::prepare(Management::shared(ClusterApi::V1beta2)),
    );
    site.route_through(&relay);
    let mut scene = Scene::on(site);
    let stack = scene.stack_with(&json!({"loadBalancers": true, "timeout": "1h"}));
    scene.bring_up("prod", &stack);
    let site = &scene.life.site;
    let is_held_after = |minutes: u64| {
        let mut cluster = scene.cluster();
        let deleted = Timestamp::now() - Duration::from_mins(minutes);
        cluster["metadata"]["deletionTimestamp"] = deleted.to_string().into();
        blocks(&scene.hooks, "before-cluster-delete", &cluster).is_some()
    };
    for (own, held, released) in [
        (Value::Null, 20, 61),
        (json!({"volumes": true, "timeout": "3m"}), 2, 4),
        (json!({"volumes": false, "timeout": null}), 0, 1),
    ] {
        scene.life.set(&json!({"cleanupOnDelete": own}));
        scene.life.reconcile();
        relay.refuse(Some(site.name()));
        assert!(is_held_after(held) && !is_held_after(released), "{own}");
        relay.refuse(None);
    }

    site.await_rest(ADDON, "cluster-addon-prod");
    let (_until_the_end, waiting) = mpsc::channel::<()>();
    relay.outdate("/clusters/prod", move || {
        waiting.recv_timeout(Duration::from_secs(15)).ok();
    });
    let asked = Instant::now();
    assert!(is_held_after(0));
    assert!(asked.elapsed() < Duration::from_secs(10));
}
