//! What an author says under `charts`.

use serde_json::json;

use crate::support::site::STACK;

use super::await_warnings;
use crate::operator::life::Life;
use crate::support::stack::Stack;

const INFO: &str = "apiVersion: v1
kind: ConfigMap
metadata: {name: info}
data: {value: '{{ .Release.Name }} {{ .Release.Namespace }}', tuned: author}";

fn release(life: &mut Life, version: &str, settings: &str) -> Stack {
    let stages = "addonStages: {AfterControlPlaneInitialized: [{name: certs, action: apply}]}";
    let stack = (Stack::multi_stage()
        .version(version)
        .without("cluster-addon/"))
    .with(
        "clusteraddon.yaml",
        format!("{stages}\ncharts: {{certs: {{ {settings} }} }}"),
    )
    .with(
        "cluster-addon/certs/Chart.yaml",
        "apiVersion: v2\nname: certs\nversion: v1",
    )
    .with("cluster-addon/certs/templates/info.yaml", INFO);
    life.offer(&stack);
    stack
}

#[test]
fn a_chart_has_its_own_namespace_name_and_drift_rules_and_may_move() {
    let mut life = Life::new();
    let [first, second] = ["a", "b"].map(|it| {
        life.kube
            .in_namespace(&format!("{}-{it}", life.site.name()))
    });
    let rules = "driftIgnore: [{kind: ConfigMap, paths: [/data/tuned]}]";
    let v1 = release(
        &mut life,
        "v1",
        &format!(
            "namespace: {}, releaseName: certs, {rules}",
            first.namespace()
        ),
    );
    life.install(&v1);
    let value = format!("certs {}", first.namespace());
    assert_eq!(first.get("ConfigMap", "info")["data"]["value"], *value);

    first.patch(
        "ConfigMap",
        "info",
        &json!({"data": {"value": "edited", "tuned": "user"}}),
    );
    let repaired = first.wait_until("ConfigMap", "info", |it| it["data"]["value"] == *value);
    assert_eq!(repaired["data"]["tuned"], "user");

    let v2 = release(
        &mut life,
        "v2",
        &format!("namespace: {}", second.namespace()),
    );
    life.upgrade(&v2);
    assert_eq!(
        second.get("ConfigMap", "info")["data"]["value"],
        format!("cluster-addon {}", second.namespace())
    );
    first.wait_gone("ConfigMap", "info");
    // Others may have put things there.
    assert!(first.get("Namespace", first.namespace())["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn an_optional_chart_is_off_until_it_is_enabled() {
    let mut life = Life::new();
    let settings = format!("namespace: {}, optional: true", life.site.name());
    let v1 = release(&mut life, "v1", &settings);
    life.install(&v1);
    assert_eq!(life.kube.find("ConfigMap", "info"), None);

    life.set(&json!({"enabledCharts": ["certs", "cert"]}));
    life.kube.wait_for("ConfigMap", "info");
    await_warnings(&life, &[r#"spec.enabledCharts names the chart \"cert\""#]);

    life.set(&json!({"enabledCharts": null}));
    life.kube.wait_gone("ConfigMap", "info");
}

#[test]
fn a_stack_that_stops_enabling_the_only_chart_removes_nothing() {
    let mut life = Life::new();
    let settings = format!("namespace: {}, optional: true", life.site.name());
    let v1 = release(&mut life, "v1", &settings);
    life.install(&v1);
    let set = |overrides| {
        life.site.kube.patch(
            STACK,
            &v1.name,
            &json!({"spec": {"addonOverrides": overrides}}),
        )
    };
    set(json!([{"enabledCharts": ["certs"]}]));
    life.kube.wait_for("ConfigMap", "info");
    life.settled();
    set(json!(null));
    life.not_ready(&["without any chart"]);
    life.kube.get("ConfigMap", "info");
}
