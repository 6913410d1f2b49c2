//! What a message advises when an immutable field has changed.

use serde_json::{Value, json};

use super::{deployment, installed, release};
use crate::operator::life::{Life, core};
use crate::support::kube::{items, text};
use crate::support::status::false_condition_message;

/// Objects that hold data, or whose deletion takes data along, with `variant` in an immutable field.
fn stateful(variant: &str) -> Vec<String> {
    let storage = "accessModes: [ReadWriteOnce]";
    vec![
        core(
            "PersistentVolumeClaim",
            "data",
            &format!(
                "spec: {{ {storage}, storageClassName: {variant}, resources: {{requests: {{storage: 1Gi}} }} }}"
            ),
        ),
        format!(
            "{{apiVersion: v1, kind: PersistentVolume, metadata: {{name: HOME}}, spec: {{ {storage}, capacity: {{storage: 1Gi}}, hostPath: {{path: /{variant}}} }} }}"
        ),
        core("Secret", "key", &format!("type: example.org/{variant}")),
        deployment("database", &format!("serviceName: {variant}"), "", "")
            .replace("Deployment", "StatefulSet"),
    ]
}

fn error_of<'a>(addon: &'a Value, kind: &str) -> &'a str {
    let mut resources = items(&addon["status"]["resources"]).iter();
    text(&resources.find(|it| it["kind"] == kind).expect("the object")["error"])
}

#[track_caller]
fn assert_no_advice_to_delete(message: &str) {
    for advice in [
        "delete the",
        "delete it",
        "replace it",
        "recreateonimmutablechange",
    ] {
        assert!(!message.to_lowercase().contains(advice), "{message}");
    }
}

fn volume_uids(life: &Life) -> [Value; 2] {
    [
        life.uid("PersistentVolumeClaim", "data"),
        life.uid("PersistentVolume", life.site.name()),
    ]
}

#[test]
fn nobody_is_advised_to_delete_what_holds_data() {
    let mut life = installed(&stateful("old"));
    let before = volume_uids(&life);
    let v2 = release(&mut life, "v2", &stateful("new"));
    life.move_to(&v2);
    let addon = life.not_ready(&["PersistentVolume"]);
    assert_no_advice_to_delete(false_condition_message(&addon, "Ready").unwrap());
    for kind in [
        "PersistentVolumeClaim",
        "PersistentVolume",
        "Secret",
        "StatefulSet",
    ] {
        assert_no_advice_to_delete(error_of(&addon, kind));
    }

    life.set(&json!({"recreateOnImmutableChange": true}));
    let addon = life.not_ready(&["PersistentVolume"]);
    for kind in ["PersistentVolumeClaim", "PersistentVolume"] {
        assert_no_advice_to_delete(error_of(&addon, kind));
    }
    assert_eq!(volume_uids(&life), before);
}

#[test]
fn deleting_is_advised_for_a_deployment() {
    let app = deployment("app", "", "", "");
    let mut life = installed(std::slice::from_ref(&app));
    let v2 = release(&mut life, "v2", &[app.replace("app: app", "app: renamed")]);
    life.move_to(&v2);
    life.not_ready(&["selector", "delete", "recreateOnImmutableChange"]);
}
