//! The order in which objects go, and the wait for each tier.

use serde_json::{Value, json};

use super::{
    assert_in_sync, crd, deployment, install_crd, installed, object, release, upgrade_to, webhooks,
};
use crate::operator::life::{Life, core, map};
use crate::operator::reason;

fn set_finalizers(life: &Life, kind: &str, name: &str, finalizers: &Value) {
    life.kube
        .patch(kind, name, &json!({"metadata": {"finalizers": finalizers}}));
}

#[test]
fn each_tier_waits_until_the_one_before_it_has_gone() {
    let mut life = Life::new();
    install_crd(
        &life.kube,
        &crd("Database", &[("v1", "size: {type: integer}")]),
    );
    let binding = "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: manager}";
    let (base, manager) = (
        map("stays", "1"),
        [
            core("ServiceAccount", "manager", ""),
            object(
                "rbac.authorization.k8s.io/v1",
                "RoleBinding",
                "manager",
                binding,
            ),
            deployment("manager", "", "", ""),
            core("Service", "manager", "spec: {ports: [{port: 443}]}"),
            webhooks("Validating", "", ""),
        ],
    );
    // The tiers reach across charts.
    let database = object(
        "HOME.example.org/v1",
        "Database",
        "orders",
        "spec: {size: 1}",
    );
    let manager = manager.each_ref().map(String::as_str);
    let v1 = life.plain(
        "v1",
        &[("base", &[&base, &database]), ("manager", &manager)],
    );
    let v2 = life.plain("v2", &[("base", &[&base])]);
    life.install(&v1);
    let home = life.site.name().to_owned();
    let tiers = [
        ("ValidatingWebhookConfiguration", &*home),
        ("Database", "orders"),
        ("Service", "manager"),
        ("Deployment", "manager"),
        ("RoleBinding", "manager"),
        ("ServiceAccount", "manager"),
    ];
    for (kind, name) in tiers {
        set_finalizers(&life, kind, name, &json!(["example.org/clean-up"]));
    }

    life.move_to(&v2);
    for (index, (kind, name)) in tiers.into_iter().enumerate() {
        let addon = life.not_ready(&[&format!("{kind} "), name, "example.org/clean-up"]);
        assert_eq!(reason(&addon, "Ready"), "WaitingForDeletion");
        if kind == "Database" {
            life.site.operator.restart();
        }
        life.reconcile();
        for (later, name) in &tiers[index + 1..] {
            let deleted = &life.kube.get(later, name)["metadata"]["deletionTimestamp"];
            assert!(deleted.is_null(), "the {later} did not wait for the {kind}");
        }
        set_finalizers(&life, kind, name, &Value::Null);
    }
    life.settled();
    for (kind, name) in tiers {
        assert_eq!(life.kube.find(kind, name), None);
    }
}

#[test]
fn an_object_that_is_wanted_again_while_it_is_going_is_not_ready_until_it_is_back() {
    let mut life = installed(&[map("stays", "1"), map("returns", "1")]);
    set_finalizers(
        &life,
        "ConfigMap",
        "returns",
        &json!(["example.org/clean-up"]),
    );
    let v2 = release(&mut life, "v2", &[map("stays", "2")]);
    life.move_to(&v2);
    life.not_ready(&["returns", "example.org/clean-up"]);

    let v3 = release(&mut life, "v3", &[map("stays", "3"), map("returns", "3")]);
    life.move_to(&v3);
    life.wait_value("stays", "3");
    life.reconcile();
    life.not_ready(&["returns"]);
    set_finalizers(&life, "ConfigMap", "returns", &Value::Null);
    life.reconcile();
    life.settled();
    life.wait_value("returns", "3");
}

#[test]
fn a_pruned_object_that_comes_back_goes_again_unless_it_is_someone_elses() {
    let mut life = installed(&["stays", "restored", "theirs"].map(|name| map(name, "1")));
    let labels = life.kube.get("ConfigMap", "restored")["metadata"]["labels"].clone();
    upgrade_to(&mut life, "v2", &[map("stays", "2")]);
    assert_eq!(life.kube.names("ConfigMap"), ["stays"]);

    for metadata in [
        json!({"name": "restored", "labels": labels}),
        json!({"name": "theirs"}),
    ] {
        life.kube
            .apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
    }
    life.reconcile();
    assert_eq!(life.kube.names("ConfigMap"), ["stays", "theirs"]);
    assert_in_sync(&life.settled());
}
