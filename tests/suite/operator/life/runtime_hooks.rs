//! Cluster API's Runtime SDK hooks.

use serde_json::{Value, json};

use super::{Life, map};
use crate::operator::content::halt_in_handover;
use crate::support::https::TlsEndpoint;
use crate::support::kube::{items, text};
use crate::support::site::STACK;

const API: &str = "hooks.runtime.cluster.x-k8s.io/v1alpha1";

fn start() -> (Life, TlsEndpoint) {
    let endpoint = TlsEndpoint::new();
    (Life::with(|site| site.serve_hooks(&endpoint)), endpoint)
}

/// The message with which a hook blocks, if it does.
#[track_caller]
pub fn blocks(endpoint: &TlsEndpoint, handler: &str, cluster: &Value) -> Option<String> {
    let request = json!({"apiVersion": API, "cluster": cluster, "kubernetesVersion": cluster["spec"]["topology"]["version"]});
    let answer = endpoint
        .post(
            &format!("/{API}/{}/{handler}?timeout=10s", handler.replace('-', "")),
            &request,
        )
        .unwrap();
    assert_eq!(answer["status"], "Success", "{answer}");
    (answer["retryAfterSeconds"].as_u64() > Some(0)).then(|| text(&answer["message"]).to_owned())
}

#[test]
fn before_cluster_upgrade_is_answered_from_what_is_stored() {
    let (mut life, endpoint) = start();
    let flag = "{objects: [{key: flag, apiVersion: v1, kind: ConfigMap, name: flag, namespace: HOME}], conditions: has(flag.metadata)}";
    let stages = format!(
        "BeforeClusterUpgrade: [{{name: cni, action: apply, waitForPostCondition: {flag}}}], AfterClusterUpgrade: [{{name: cni, action: apply}}]"
    );
    let v1 = life.plain("v1", &[("cni", &[&map("agent", "1")])]);
    let v2 = life.release("v2", Some(&stages), &[("cni", &[&map("agent", "2")])]);
    let v3 = life.release("v3", None, &[("cni", &[&map("agent", "2")])]);
    life.install(&v1);
    life.site.kube.patch_status(
        "DemoControlPlane",
        &life.cluster.name,
        &json!({"version": "v1.34.0"}),
    );
    let before = |life: &Life| blocks(&endpoint, "before-cluster-upgrade", &life.cluster.object());
    let after = |life: &Life| blocks(&endpoint, "after-cluster-upgrade", &life.cluster.object());
    assert_eq!(before(&life), None);

    // The hook comes before the controller has seen the new class.
    life.cluster.class = v2.class_name();
    assert!(before(&life).unwrap().contains(&v2.tag()));
    life.move_to(&v2);
    life.not_ready(&["has(flag.metadata)"]);
    assert!(before(&life).unwrap().contains("has(flag.metadata)"));

    life.kube
        .apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "flag"}}));
    life.not_ready(&["control plane"]);
    life.site.operator.restart();
    assert_eq!(before(&life), None);
    assert!(after(&life).unwrap().contains("control plane"));
    life.site.kube.patch_status(
        "DemoControlPlane",
        &life.cluster.name,
        &json!({"version": life.cluster.version}),
    );
    life.settled();
    assert_eq!([before(&life), after(&life)], [None, None]);

    // A single chart, with the same addon version and the same objects.
    life.set(&json!({"suspend": true}));
    life.move_to(&v3);
    assert!(before(&life).unwrap().contains("suspended"));
    life.set(&json!({"suspend": false}));
    life.settled();
    assert_eq!(before(&life), None);
}

#[test]
fn discovery_lists_four_handlers_that_hold_no_other_cluster_and_the_certificate_is_reloaded() {
    let (mut life, mut endpoint) = start();
    let discover = |endpoint: &TlsEndpoint| endpoint.post(&format!("/{API}/discovery"), &json!({}));
    let found = discover(&endpoint).unwrap();
    assert_eq!(
        (&found["kind"], &found["status"]),
        (&json!("DiscoveryResponse"), &json!("Success"))
    );
    let names: Vec<_> = items(&found["handlers"])
        .iter()
        .map(|handler| text(&handler["name"]))
        .collect();
    assert_eq!(
        names,
        [
            "after-control-plane-initialized",
            "before-cluster-upgrade",
            "after-cluster-upgrade",
            "before-cluster-delete"
        ]
    );

    let policies = items(&found["handlers"])
        .iter()
        .map(|it| text(&it["failurePolicy"]));
    assert_eq!(
        policies.collect::<Vec<_>>(),
        ["Ignore", "Fail", "Fail", "Ignore"]
    );

    let plain = json!({"metadata": {"name": "plain", "namespace": life.site.name()}, "spec": {}});
    for (name, cluster) in names
        .iter()
        .flat_map(|name| [(name, plain.clone()), (name, life.cluster.object())])
    {
        assert_eq!(blocks(&endpoint, name, &cluster), None);
    }
    let garbled = endpoint.post(
        &format!("/{API}/beforeclusterupgrade/before-cluster-upgrade"),
        &json!([]),
    );
    assert_eq!(garbled.unwrap()["status"], "Failure");

    (life.site.operator.flag("--hook-failure-policy", "Ignore"))
        .flag("--delete-hook-failure-policy", "Fail")
        .restart();
    let found = discover(&endpoint).unwrap();
    let policies = items(&found["handlers"])
        .iter()
        .map(|it| &it["failurePolicy"]);
    assert_eq!(
        policies.collect::<Vec<_>>(),
        ["Ignore", "Ignore", "Ignore", "Fail"]
    );

    endpoint.renew();
    discover(&endpoint).unwrap();
    std::fs::write(format!("{}/tls.key", endpoint.folder()), "half written").unwrap();
    discover(&endpoint).unwrap();
}

#[test]
fn hooks_and_admission_hold_while_a_release_is_being_replaced() {
    let ((mut life, hooks), webhook) = (start(), TlsEndpoint::new());
    let [v1, v2] = ["v1", "v2"].map(|it| life.plain(it, &[("cni", &[&map("agent", it)])]));
    life.install(&v1);
    life.set(&json!({"suspend": true}));
    life.move_to(&v2);
    (life.site.operator)
        .flag("--webhook-port", &webhook.port.to_string())
        .flag("--webhook-cert-dir", &webhook.folder());
    halt_in_handover(&mut life.site, &v2.tag());

    let mut cluster = life.cluster.object();
    let held = blocks(&hooks, "before-cluster-upgrade", &cluster);
    assert!(held.unwrap().contains("suspended"));

    let refusal = |kind: &str, old: &Value, new: &Value| {
        let request = json!({"uid": "1", "kind": {"kind": kind}, "oldObject": old, "object": new});
        let answer = webhook.post("/validate", &json!({"request": request}));
        answer.unwrap()["response"]["status"]["message"].to_string()
    };
    cluster["spec"]["topology"]["version"] = "v1.20.0".into();
    assert!(refusal("Cluster", &Value::Null, &cluster).contains("is for"));
    let stack = life.site.kube.list(STACK).remove(0);
    assert!(refusal(STACK, &stack, &Value::Null).contains("is used by Clusters"));
}
