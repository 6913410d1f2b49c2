//! Values, and what else makes the addons render again.

use serde_json::{Value, json};

use super::{Life, core, map};
use crate::operator::{decoded, reason};
use crate::support::site::{RELEASE, SECRET, STACK};
use crate::support::status::is_true;

fn write(life: &Life, kind: &str, name: &str, values: &str) {
    let field = if kind == "Secret" {
        "stringData"
    } else {
        "data"
    };
    let object = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, field: {"values.yaml": values}});
    life.site.kube.apply(&object);
}

fn from(kind: &str, name: &str) -> Value {
    json!({"chart": "cni", "kind": kind, "name": name})
}

#[test]
fn each_layer_outranks_the_one_before_and_any_change_is_applied() {
    let mut life = Life::new();
    let all =
        "{{ .Values.pods }} {{ .Values.region }} {{ .Values.a }} {{ .Values.b }} {{ .Values.c }}";
    let v1 = life.plain("v1", &[("cni", &[&map("all", all)])]);
    life.install(&v1);

    let ranges = json!({"spec": {"clusterNetwork": {"pods": {"cidrBlocks": ["10.0.0.0/8"]}}}});
    life.site.kube.patch("Cluster", &life.cluster.name, &ranges);
    life.wait_value("all", "10.0.0.0/8 north   ");
    life.site.kube.patch(
        "DemoCluster",
        &life.cluster.name,
        &json!({"spec": {"region": "south"}}),
    );
    life.wait_value("all", "10.0.0.0/8 south   ");

    let stack = json!({"cni": {"pods": "stack", "a": "stack", "b": "stack", "c": "stack"}});
    life.site
        .kube
        .patch(STACK, &v1.name, &json!({"spec": {"addonValues": stack}}));
    life.wait_value("all", "stack south stack stack stack");

    write(&life, "ConfigMap", "first", "{a: map, b: map, c: map}");
    write(&life, "Secret", "second", "{b: one, c: one}");
    life.set(&json!({"valuesFrom": [from("ConfigMap", "first"), from("Secret", "second")], "values": {"cni": {"c": 1_000_000}}}));
    life.wait_value("all", "stack south map one 1e+06");

    write(&life, "Secret", "second", "b: two");
    life.wait_value("all", "stack south map two 1e+06");
    write(&life, "ConfigMap", "first", "a: new");
    life.wait_value("all", "stack south new two 1e+06");
}

#[test]
fn values_that_are_missing_or_bad_change_nothing_and_never_show() {
    let mut life = Life::new();
    let checked = "{{ if .Values.bad }}{{ fail .Values.bad }}{{ end }}{{ .Values.a }}";
    let labelled = core(
        "ConfigMap",
        "labelled",
        "  labels: {note: '{{ .Values.label }}'}",
    );
    let v1 = life.plain("v1", &[("cni", &[&map("all", checked), &labelled])]);
    life.install(&v1);

    let mut optional = from("ConfigMap", "absent");
    optional["optional"] = true.into();
    life.set(&json!({"valuesFrom": [optional, from("Secret", "cloud")], "values": {"cin": {}, "cni": {"a": "new"}}}));
    let addon = life.not_ready(&["Secret cloud", "does not exist"]);
    assert!(addon["status"]["warnings"].to_string().contains("cin"));
    life.wait_value("all", "");

    for (values, cause) in [
        (format!("a: [{SECRET}"), "InvalidValues"),
        (format!("bad: {SECRET}"), "RenderFailed"),
        (format!("label: {SECRET}!"), "ObjectRejected"),
    ] {
        write(&life, "Secret", "cloud", &values);
        life.wait_until(|addon| reason(addon, "Ready") == cause);
    }
    write(&life, "Secret", "cloud", "");
    life.settled();
    life.wait_value("all", "new");
}

#[test]
fn what_is_suspended_is_left_alone_until_it_is_resumed() {
    let mut life = Life::new();
    let v1 = life.plain("v1", &[("cni", &[&map("agent", "1")])]);
    let v2 = life.plain("v2", &[("cni", &[&map("agent", "2")])]);
    life.install(&v1);

    life.set(&json!({"suspend": true}));
    life.wait_until(|addon| is_true(addon, "Suspended"));
    life.move_to(&v2);
    life.reconcile();
    life.wait_value("agent", "1");
    life.set(&json!({"suspend": null}));
    assert!(!is_true(&life.settled(), "Suspended"));
    life.wait_value("agent", "2");

    let kube = &life.site.kube;
    kube.patch(
        STACK,
        &v1.name,
        &json!({"spec": {"suspend": true, "versions": ["v2"]}}),
    );
    kube.wait_until(STACK, &v1.name, |stack| is_true(stack, "Suspended"));
    assert_eq!(
        kube.get(RELEASE, &v1.tag())["metadata"]["deletionTimestamp"],
        json!(null)
    );
    kube.patch(STACK, &v1.name, &json!({"spec": {"suspend": false}}));
    kube.wait_gone(RELEASE, &v1.tag());
}

#[test]
fn a_certificate_that_a_chart_reads_back_is_renewed_too() {
    let mut life = Life::new();
    let mut old = rcgen::CertificateParams::new(["agent".to_owned()]).unwrap();
    (old.not_before, old.not_after) = (
        rcgen::date_time_ymd(2020, 1, 1),
        rcgen::date_time_ymd(2021, 1, 1),
    );
    let old = old
        .self_signed(&rcgen::KeyPair::generate().unwrap())
        .unwrap()
        .pem();
    let data = r#"data:
  password: {{ randAlphaNum 9 | b64enc }}
  {{- with lookup "v1" "Secret" "HOME" "tls" }}
  tls.crt: {{ index .data "tls.crt" }}
  {{- else }}
  tls.crt: {{ .Values.given | default (genSelfSignedCert "agent" nil nil 30).Cert | b64enc }}
  {{- end }}"#;
    let v1 = life.plain("v1", &[("cni", &[&core("Secret", "tls", data)])]);
    life.site.kube.patch(
        STACK,
        &v1.name,
        &json!({"spec": {"addonValues": {"cni": {"given": old}}}}),
    );
    life.site.kube.wait_until(RELEASE, &v1.tag(), |release| {
        !release["spec"]["addonValues"].is_null()
    });
    life.install(&v1);
    let first = life.kube.get("Secret", "tls")["data"].clone();
    assert_eq!(decoded(&first["tls.crt"]), old);

    life.site
        .kube
        .patch(STACK, &v1.name, &json!({"spec": {"addonValues": null}}));
    let renewed = life
        .kube
        .wait_until("Secret", "tls", |secret| secret["data"] != first);
    assert_eq!(renewed["data"]["password"], first["password"]);
    life.reconcile();
    assert_eq!(life.kube.get("Secret", "tls"), renewed);
}
