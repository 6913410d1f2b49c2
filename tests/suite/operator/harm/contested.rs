//! Someone changes one of our fields back after each repair.

use serde_json::{Value, json};

use super::{assert_in_sync, assert_left_alone, deployment, installed, upgrade_to, webhooks};
use crate::operator::life::{Life, map};
use crate::operator::reason;
use crate::support::status::is_ready;

const WEBHOOKS: &str = "ValidatingWebhookConfiguration";

fn objects(replicas: u8, timeout: u8) -> [String; 2] {
    [
        webhooks(
            "Validating",
            "",
            &format!("failurePolicy: Ignore, timeoutSeconds: {timeout}"),
        ),
        deployment("app", &format!("replicas: {replicas}"), "", ""),
    ]
}

fn set_webhook(life: &Life, manager: &str, field: &str, value: &Value) {
    let kube = life.kube.as_manager(manager);
    kube.edit(WEBHOOKS, life.site.name(), |live| {
        live["webhooks"][0][field] = value.clone();
    });
}

/// The failure policy, the timeout and the replicas.
fn fields(life: &Life) -> Value {
    let webhook = &life.kube.get(WEBHOOKS, life.site.name())["webhooks"][0];
    let app = life.kube.get("Deployment", "app");
    json!([
        webhook["failurePolicy"],
        webhook["timeoutSeconds"],
        app["spec"]["replicas"]
    ])
}

#[test]
fn after_three_repairs_a_controller_keeps_the_field_and_is_named() {
    let mut life = installed(&objects(2, 5));
    for round in 1..=4 {
        assert_eq!(
            fields(&life),
            json!(["Ignore", 5, 2]),
            "before round {round}"
        );
        set_webhook(&life, "mesh", "failurePolicy", &json!("Fail"));
        let scaled = json!({"spec": {"replicas": 10 + round}});
        life.kube
            .as_manager("scaler")
            .patch("Deployment", "app", &scaled);
        life.reconcile();
    }
    assert_eq!(fields(&life), json!(["Fail", 5, 14]));
    assert_left_alone(&mut life);
    let addon = life.is_false("InSync", &["failurePolicy", "mesh", "replicas", "scaler"]);
    assert_eq!(reason(&addon, "InSync"), "Contested");
    assert!(is_ready(&addon));

    // The rest of the object is still ours.
    set_webhook(&life, "kubectl-edit", "timeoutSeconds", &json!(9));
    life.reconcile();
    assert_eq!(fields(&life), json!(["Fail", 5, 14]));

    // An upgrade writes such a field only if it has something new for it.
    upgrade_to(&mut life, "v2", &objects(3, 6));
    assert_eq!(fields(&life), json!(["Fail", 6, 3]));

    set_webhook(&life, "mesh", "failurePolicy", &json!("Ignore"));
    life.reconcile();
    assert_in_sync(&life.settled());
}

#[test]
fn edits_by_people_or_by_different_managers_are_no_fight_unless_they_insist() {
    let names = ["insisted", "several", "varied"];
    let life = installed(&names.map(|name| map(name, "ours")));
    for round in 1..=5 {
        for (name, manager, value) in [
            ("insisted", "kubectl-edit", "theirs"),
            ("several", &format!("tool-{round}"), "theirs"),
            ("varied", "kubectl-edit", &format!("try {round}")),
        ] {
            let patch = json!({"data": {"value": value}});
            life.kube
                .as_manager(manager)
                .patch("ConfigMap", name, &patch);
        }
        life.reconcile();
    }
    let values = names.map(|name| life.kube.get("ConfigMap", name)["data"]["value"].clone());
    assert_eq!(values, ["theirs", "ours", "ours"]);
    life.is_false("InSync", &["insisted", "kubectl-edit"]);
}
