//! Admission webhooks that may be ignored, and do not answer.

use std::net::{Ipv4Addr, TcpListener};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{assert_in_sync, installed};
use crate::operator::life::map;
use crate::support::site::ADDON;
use crate::support::wait::{eventually, eventually_after};

#[test]
fn a_repair_outlasts_two_webhooks_that_each_take_their_ten_seconds() {
    let life = installed(&[map("settings", "ours")]);
    life.kube.patch(
        "ConfigMap",
        "settings",
        &json!({"data": {"value": "edited"}}),
    );

    // It takes connections, and never reads from them.
    let silent = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let url = json!({"url": format!("https://{}", silent.local_addr().unwrap())});
    let home = life.site.name();
    let webhook = |name: &str, resource: &str, policy: &str, client: &Value| {
        json!({
            "name": format!("{name}.example.org"),
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": policy,
            "timeoutSeconds": 10,
            "clientConfig": client,
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": home}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": [resource]}],
        })
    };
    life.kube.apply(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": home},
        "webhooks": [
            webhook("first", "configmaps", "Ignore", &url),
            webhook("second", "configmaps", "Ignore", &url),
            // Its refusal shows that the server has loaded all three.
            webhook("probe", "secrets", "Fail", &json!({"service": {"name": "none", "namespace": home}})),
        ],
    }));
    let probe = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "probe"}});
    eventually("the webhooks to be called", || {
        life.kube
            .try_apply(&probe)
            .err()
            .ok_or("no refusal".to_owned())
    });

    let began = Instant::now();
    life.site.request_reconcile(ADDON, &life.cluster.addon());
    eventually_after(Duration::from_mins(1), "the repair", || {
        let value = &life.kube.get("ConfigMap", "settings")["data"]["value"];
        (value == "ours").then_some(()).ok_or(value.to_string())
    });
    assert!(began.elapsed() >= Duration::from_secs(20), "no delay");
    life.wait_event("Warning", &["repaired", "settings"]);
    assert_in_sync(&life.settled());
}
