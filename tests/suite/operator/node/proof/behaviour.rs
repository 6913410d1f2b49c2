//! Releases whose pods are ready, judged by their charts' tests and by a real Prometheus.

use std::time::Duration;

use serde_json::{Value, json};

use super::canary::{Canary, Timing};
use super::objects::*;
use crate::support::kube::text;
use crate::support::node::Prometheus;
use crate::support::site::ADDON;

with_the_defaults!(
    failing_test,
    cure_after_a_halted_test,
    revert_after_a_halted_test,
    passing_tests,
    failing_metric,
    metric_without_data,
    metric_of_a_change_that_no_pod_uses,
    metric_that_fails_in_the_soak,
    refused_query,
    prometheus_that_is_away,
);

/// The app serves its setting as the metric `drops`, behind a Service.
fn served(value: &str) -> Vec<Value> {
    let script = format!("echo drops $key >/memory/metrics.txt; httpd -p 8080 -h /memory; {RUN}");
    let spec = "spec: {selector: {app: app}, ports: [{port: 8080}]}";
    vec![
        settings(value),
        configured(app(&script)),
        object("v1", "Service", "app", spec),
    ]
}

/// The same with a test hook, which asks the app and fails if it drops anything.
fn tested(value: &str) -> Vec<Value> {
    let mut test = object(
        "v1",
        "Pod",
        "check",
        "metadata: {annotations: {helm.sh/hook: test}}",
    );
    let ask = "wget -qO- http://$APP_SERVICE_HOST:8080/metrics.txt";
    test["spec"] = pod_spec(&format!("until {ask}; do sleep 1; done | grep 'drops 0'"));
    [
        served(value),
        vec![with(test, SPEC, "restartPolicy: Never")],
    ]
    .concat()
}

pub fn failing_test(timing: Timing) {
    let mut canary = Canary::at(timing, &tested("0"));
    canary.spec["waves"][0]["helmTests"] = true.into();
    canary
        .release(&tested("1"))
        .assert_stopped(&["the test Pod", "check has failed"]);
    // The trial's pod was ready, and still had to go.
    assert_eq!(canary.in_pods("echo $key"), ["0"]);
    assert_eq!(canary.kube.find("Pod", "check"), None);
}

/// The halted trial leaves a ready pod with its settings, which would fail the next release's test too.
fn after_a_halted_test(timing: Timing) -> Canary {
    let mut canary = Canary::at(timing, &tested("0"));
    (canary.spec["onFailure"], canary.spec["stableFor"]) = ("Halt".into(), "10s".into());
    canary.spec["waves"][0]["helmTests"] = true.into();
    (canary.release(&tested("1"))).assert_stalls(&["check has failed"]);
    assert_eq!(canary.in_pods("echo $key"), ["1"]);
    canary
}

/// The other cluster takes the cure first.
fn cure_after_a_halted_test(timing: Timing) {
    let mut canary = after_a_halted_test(timing);
    canary.spec["waves"].as_array_mut().unwrap().reverse();
    canary.spec["suspend"] = true.into();
    canary.apply_spec();
    canary.release_as("v3", &tested("0")).spec["suspend"] = false.into();
    canary.apply_spec();
    canary.await_step("Done");
    assert_eq!(canary.fleet.update(&canary.dev)["isFirst"], Value::Null);
    assert_eq!(canary.in_pods("echo $key"), ["0"]);
}

fn revert_after_a_halted_test(timing: Timing) {
    let mut canary = after_a_halted_test(timing);
    canary.spec["onFailure"] = "Revert".into();
    canary.apply_spec();
    canary.fleet.site.reconcile(ADDON, &canary.dev.addon());
    assert_eq!(canary.in_pods("echo $key"), ["1"]);
    canary.release_as("v3", &tested("2")).await_failure();
    assert_eq!(canary.in_pods("echo $key"), ["0"]);
}

fn passing_tests(timing: Timing) {
    let mut canary = Canary::at(timing, &tested("0"));
    canary.spec["waves"][0]["helmTests"] = true.into();
    canary.release(&tested("0.0")).assert_passes();
    let requests = canary.fleet.site.requests();
    let writes = requests
        .iter()
        .filter(|it| it.is_write() && it.verb != "delete");
    let order = writes.filter_map(|it| {
        let path = it.uri.split('?').next()?;
        let is_test = path.ends_with("-dev/pods") || path.ends_with("/pods/check");
        let is_cluster = path.ends_with(&format!("/clusters/{}", canary.dev.name));
        is_test
            .then_some("test")
            .or(is_cluster.then_some("Cluster"))
    });
    assert_eq!(order.collect::<Vec<_>>(), ["test", "Cluster", "test"]);
    assert_eq!(canary.kube.find("Pod", "check"), None);
}

fn measured(timing: Timing, query: &str) -> (Canary, Prometheus) {
    let mut canary = Canary::at(timing, &served("0"));
    let address = canary.kube.get("Service", "app")["spec"]["clusterIP"].take();
    let prometheus = Prometheus::start(
        &canary.kube,
        &format!("{}:8080", text(&address)),
        "/metrics.txt",
    );
    let metric = json!({"name": "drops", "service": prometheus.service, "query": query, "condition": "value < 0.01"});
    canary.spec["waves"][0]["metrics"] = json!([metric]);
    (canary, prometheus)
}

/// It has what a URL must escape.
const QUERY: &str = r#"max(drops{job=~"a.+|&#"}) + 0"#;

pub fn failing_metric(timing: Timing) {
    let (mut canary, _prometheus) = measured(timing, QUERY);
    canary
        .release(&served("0.5"))
        .assert_stopped(&["metric drops is 0.5"]);
}

fn metric_without_data(timing: Timing) {
    let (canary, _prometheus) = measured(timing, QUERY);
    (canary.with_deadline().release(&served("NaN"))).assert_stopped(&["proves nothing", "NaN"]);
}

fn metric_of_a_change_that_no_pod_uses(timing: Timing) {
    let (mut canary, _prometheus) = measured(timing, QUERY);
    canary.spec["gracePeriod"] = "15s".into();
    canary.release(&served("0")).await_step("Addons");
    std::thread::sleep(Duration::from_secs(30));
    canary.in_pods("echo drops 2 >/memory/metrics.txt");
    canary.assert_stalls(&["step Addons failed", "metric drops is 2"]);
}

fn metric_that_fails_in_the_soak(timing: Timing) {
    let (mut canary, _prometheus) = measured(timing, QUERY);
    canary.spec["waves"][0]["soak"] = "1h".into();
    canary.spec["stableFor"] = "10s".into();
    canary.release(&served("0")).await_step("Soak");
    canary.in_pods("echo drops 2 >/memory/metrics.txt");
    canary.assert_stalls(&["step Soak failed", "metric drops is 2"]);
}

fn refused_query(timing: Timing) {
    let (mut canary, _prometheus) = measured(timing, "rate(drops)");
    canary.spec["waves"][1]["metrics"] = canary.spec["waves"][0]["metrics"].take();
    canary.spec["waves"][0]["metrics"] = json!([]);
    canary
        .release(&served("0"))
        .assert_stalls(&["step Preflight failed", "spec.waves[1].metrics[0].query"]);
    assert_eq!(canary.fleet.applied(&canary.dev), "34-v1 v1.34.1 1500");
}

fn prometheus_that_is_away(timing: Timing) {
    let (mut canary, _prometheus) = measured(timing, QUERY);
    let select = |canary: &Canary, app: &str| {
        (canary.kube).patch(
            "Service",
            "prometheus",
            &json!({"spec": {"selector": {"app": app}}}),
        );
    };
    select(&canary, "nothing");
    canary.spec["waves"][0]["soak"] = "1h".into();
    canary.spec["stableFor"] = "10s".into();
    canary.release(&served("0")).await_lack("no endpoints");
    assert_eq!(canary.fleet.update(&canary.dev)["step"], "Addons");
    select(&canary, "prometheus");
    canary.await_step("Soak");
    select(&canary, "nothing");
    canary.await_lack("no endpoints");
    select(&canary, "prometheus");
    canary.spec["waves"][0]["soak"] = "20s".into();
    canary.apply_spec();
    canary.assert_passes();
}
