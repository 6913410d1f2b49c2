//! Reading conditions, and the rules that every status of ours obeys.

use serde_json::Value;

use super::kube::{describe, items};

/// The condition of a type, if it speaks of the object's current spec.
pub fn condition<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    conditions(object).iter().find(|condition| {
        condition["type"] == kind
            && condition["observedGeneration"] == object["metadata"]["generation"]
    })
}

pub fn is_true(object: &Value, kind: &str) -> bool {
    condition(object, kind).is_some_and(|condition| condition["status"] == "True")
}

pub fn is_ready(object: &Value) -> bool {
    is_true(object, "Ready")
}

/// The message of a condition that is false.
pub fn false_condition_message<'a>(object: &'a Value, kind: &str) -> Option<&'a str> {
    condition(object, kind)
        .filter(|condition| condition["status"] == "False")
        .and_then(|condition| condition["message"].as_str())
}

/// Fails if `object` is of one of our kinds and its status breaks a rule.
pub fn check_invariants(object: &Value) {
    let api_version = object["apiVersion"].as_str().unwrap_or_default();
    if api_version.starts_with("clusterstack.x-k8s.io/") {
        let broken = broken_invariants(object);
        assert!(broken.is_empty(), "{broken:?} in\n{}", describe(object));
    }
}

pub fn broken_invariants(object: &Value) -> Vec<String> {
    let filled = |value: &Value| value.as_str().is_some_and(|text| !text.is_empty());
    let mut broken = Vec::new();
    let mut types = Vec::new();
    for condition in conditions(object) {
        let kind = condition["type"].as_str().unwrap_or_default();
        let mut require = |holds: bool, rule: &str| {
            broken.extend((!holds).then(|| format!("{kind} {rule}")));
        };
        require(!types.contains(&kind), "appears twice");
        types.push(kind);

        let observed = condition["observedGeneration"].as_i64();
        require(observed.is_some(), "has no observedGeneration");
        require(
            observed <= object["metadata"]["generation"].as_i64(),
            "has observed a generation that does not exist",
        );
        let message = condition["message"].as_str().unwrap_or_default();
        let holds_object = message.contains(r#""apiVersion":"#) || message.contains("TypeMeta:");
        require(
            message.len() <= 1024 && !holds_object,
            "has too long a message",
        );
        if condition["status"] == "True" && !["Stalled", "Paused", "SettingsHeld"].contains(&kind) {
            require(!filled(&condition["reason"]), "is true and has a reason");
        } else {
            require(filled(&condition["reason"]), "has no reason");
            require(filled(&condition["message"]), "has no message");
        }
    }

    let holds = |kind: &str| {
        (conditions(object).iter())
            .any(|condition| condition["type"] == kind && condition["status"] == "True")
    };
    // A ClusterStack has no such field.
    if object["kind"] != "ClusterStack" && (object["status"]["ready"] == true) != holds("Ready") {
        broken.push("status.ready disagrees with Ready".to_owned());
    }
    if holds("Stalled") && holds("Ready") {
        broken.push("Stalled and Ready are both true".to_owned());
    }
    broken
}

fn conditions(object: &Value) -> &[Value] {
    items(&object["status"]["conditions"])
}
