//! A chart ships an empty value, and a controller fills it in.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{assert_in_sync, assert_left_alone, class_with, installed, upgrade_to, webhooks};
use crate::operator::life::{Life, core};
use crate::support::site::{RELEASE, Site};

/// A certificate, as `caBundle` takes it.
pub fn authority() -> String {
    let made = rcgen::generate_simple_self_signed(["example.org".to_owned()]).unwrap();
    BASE64_STANDARD.encode(made.cert.pem())
}

fn objects(version: &str) -> Vec<String> {
    let noted = format!("  labels: {{version: {version}}}\n");
    let timeout = format!("timeoutSeconds: {}", &version[1..]);
    vec![
        webhooks("Validating", "caBundle: Cg==", &timeout),
        webhooks("Mutating", "caBundle: ''", &timeout),
        core(
            "Secret",
            "tls",
            &format!("{noted}type: kubernetes.io/tls\ndata: {{tls.crt: '', tls.key: Cg==}}"),
        ),
        core(
            "Secret",
            "plain",
            &format!("{noted}stringData: {{token: ''}}"),
        ),
        core(
            "ConfigMap",
            "state",
            &format!("{noted}data: {{empty: '', line: \"\\n\", none: null}}"),
        ),
        core("ConfigMap", "map", &format!("{noted}data: {{}}")),
        format!(
            "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata:\n  name: HOME\n{noted}rules: []"
        ),
    ]
}

/// Kind, name, field and value of everything that gets filled in.
fn fillings(life: &Life) -> Vec<(&'static str, String, &'static str, Value)> {
    let (home, ca) = (life.site.name(), json!(authority()));
    let bundle = "/webhooks/0/clientConfig/caBundle";
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]);
    let all = [
        ("ValidatingWebhookConfiguration", home, bundle, ca.clone()),
        ("MutatingWebhookConfiguration", home, bundle, ca.clone()),
        (
            "Secret",
            "tls",
            "/data",
            json!({"tls.crt": ca, "tls.key": "a2V5"}),
        ),
        ("Secret", "plain", "/data", json!({"token": "a2V5"})),
        (
            "ConfigMap",
            "state",
            "/data",
            json!({"empty": "a", "line": "b", "none": "c"}),
        ),
        ("ConfigMap", "map", "/data", json!({"leader": "a"})),
        ("ClusterRole", home, "/rules", rules),
    ];
    all.map(|(kind, name, field, value)| (kind, name.to_owned(), field, value))
        .into()
}

#[test]
fn a_filled_placeholder_keeps_its_value_in_checks_repairs_and_upgrades() {
    let mut life = installed(&objects("v1"));
    let (fillings, kube) = (fillings(&life), life.kube.as_manager("filler"));
    for (kind, name, field, value) in &fillings {
        let (parent, key) = field.rsplit_once('/').unwrap();
        kube.edit(kind, name, |live| {
            live.pointer_mut(parent).unwrap()[key] = value.clone()
        });
    }
    let assert_filled_in = |version: u8| {
        for (kind, name, field, value) in &fillings {
            let live = kube.get(kind, name);
            assert_eq!(live.pointer(field), Some(value), "{kind} {name}");
            match live.pointer("/webhooks/0/timeoutSeconds") {
                Some(timeout) => assert_eq!(timeout, version),
                None => assert_eq!(live["metadata"]["labels"]["version"], format!("v{version}")),
            }
        }
    };
    assert_in_sync(&assert_left_alone(&mut life));

    for (kind, name, ..) in &fillings {
        life.kube.edit(kind, name, |live| {
            match live.pointer_mut("/webhooks/0/timeoutSeconds") {
                Some(timeout) => *timeout = 9.into(),
                None => live["metadata"]["labels"]["version"] = "edited".into(),
            }
        });
    }
    life.reconcile();
    assert_filled_in(1);

    upgrade_to(&mut life, "v2", &objects("v2"));
    assert_filled_in(2);
    assert_in_sync(&assert_left_alone(&mut life));
}

#[test]
fn a_release_can_fill_a_placeholder_and_empty_its_own_value() {
    let settings = |data: &str| {
        [core(
            "ConfigMap",
            "settings",
            &format!("data: {{ {data} }}"),
        )]
    };
    let mut life = installed(&settings("theirs: '', ours: set"));
    let filled = json!({"data": {"theirs": "filled"}});
    life.kube
        .as_manager("filler")
        .patch("ConfigMap", "settings", &filled);
    upgrade_to(&mut life, "v2", &settings("theirs: set, ours: ''"));
    assert_eq!(
        life.kube.get("ConfigMap", "settings")["data"],
        json!({"theirs": "set", "ours": ""})
    );
}

#[test]
fn a_filled_placeholder_of_a_class_outlasts_a_repair() {
    let site = Site::start();
    let stack = class_with(
        &site,
        &[core("ConfigMap", "image", "data: {id: '', name: base}")],
    );
    site.install(&stack);
    site.kube.patch(
        "ConfigMap",
        "image",
        &json!({"data": {"id": "7", "name": "edited"}}),
    );
    site.reconcile(RELEASE, &stack.tag());
    assert_eq!(
        site.kube.get("ConfigMap", "image")["data"],
        json!({"id": "7", "name": "base"})
    );
}
