//! Someone else's write lands between the operator's read and its own write.

use serde_json::{Value, json};

use super::{container, container_mut, deployment, installed_behind, upgrade_to};
use crate::operator::life::{Life, core, map};
use crate::support::relay::Relay;

/// Patches an object just before the operator's next write to it.
fn overtake(relay: &Relay, life: &Life, kind: &'static str, name: &'static str, patch: Value) {
    let kube = life.kube.as_manager("controller");
    let path = format!("/{}s/{name}", kind.to_lowercase());
    relay.overtake(&path, move || _ = kube.patch(kind, name, &patch));
}

#[test]
fn an_ignored_field_keeps_what_was_written_at_the_last_moment() {
    // Server-side apply refuses the second, which has a key twice.
    for env in ["[]", "[{name: A, value: a}, {name: A, value: b}]"] {
        let app = |argument: &str| {
            [deployment(
                "app",
                "replicas: 2",
                "",
                &format!("args: [{argument}], env: {env}"),
            )]
        };
        let relay = Relay::new();
        let mut life = installed_behind(&relay, &app("first"));
        life.set(
            &json!({"drift": {"ignore": [{"kind": "Deployment", "paths": ["/spec/replicas"]}]}}),
        );
        life.settled();
        let scale = |life: &Life, replicas: u8| {
            overtake(
                &relay,
                life,
                "Deployment",
                "app",
                json!({"spec": {"replicas": replicas}}),
            );
        };
        let assert_has = |life: &Life, replicas: u8| {
            let app = life.kube.wait_until("Deployment", "app", |app| {
                container(app)["args"][0] == "second"
            });
            assert!(relay.has_overtaken());
            assert_eq!(app["spec"]["replicas"], replicas);
        };

        scale(&life, 5);
        upgrade_to(&mut life, "v2", &app("second"));
        assert_has(&life, 5);

        scale(&life, 8);
        life.kube.edit("Deployment", "app", |app| {
            container_mut(app)["args"] = json!(["edited"])
        });
        life.reconcile();
        assert_has(&life, 8);
    }
}

#[test]
fn a_placeholder_keeps_what_was_written_at_the_last_moment() {
    let state = |version: &str| {
        [core(
            "ConfigMap",
            "state",
            &format!("data: {{id: '', version: {version}}}"),
        )]
    };
    let relay = Relay::new();
    let mut life = installed_behind(&relay, &state("v1"));
    overtake(
        &relay,
        &life,
        "ConfigMap",
        "state",
        json!({"data": {"id": "7"}}),
    );
    upgrade_to(&mut life, "v2", &state("v2"));
    assert_eq!(
        life.kube.get("ConfigMap", "state")["data"],
        json!({"id": "7", "version": "v2"})
    );
}

#[test]
fn an_object_that_is_protected_at_the_last_moment_is_not_pruned() {
    let relay = Relay::new();
    let mut life = installed_behind(&relay, &[map("stays", "1"), map("kept", "1")]);
    let keep = json!({"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}});
    overtake(&relay, &life, "ConfigMap", "kept", keep);
    upgrade_to(&mut life, "v2", &[map("stays", "2")]);
    assert!(relay.has_overtaken());
    assert_eq!(life.kube.names("ConfigMap"), ["kept", "stays"]);
}
