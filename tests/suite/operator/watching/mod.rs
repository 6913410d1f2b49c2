//! Watches on workload clusters. Unless a test says otherwise, no periodic check comes in its time.

mod bounds;
mod faults;
mod first_install;
mod rest;

use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use super::life::{Life, core, map, workload};
use crate::support::api_server::{ApiServer, Request};
use crate::support::crowd::run_pods;
use crate::support::management::shared_workload;
use crate::support::site::{SECRET, Site};
use crate::support::stack::Stack;
use crate::support::status::is_true;
use crate::support::wait::eventually;
use crate::support::wire::Wire;

const WATCHED: &str = r#"workload_clusters{mode="watched"}"#;

/// A site whose drift interval is an hour, or what `flags` say.
fn life_on(server: &ApiServer, flags: &[(&str, &str)]) -> Life {
    let site = Site::start_with(|site| {
        site.operator.flag("--drift-interval", "1h");
        for (name, value) in flags {
            site.operator.flag(name, value);
        }
    });
    Life::on(server, site)
}

fn begin(life: &mut Life, stack: &Stack, kubeconfig: &Value) {
    life.cluster.class = stack.class_name();
    life.cluster.create();
    life.cluster.write_kubeconfig(kubeconfig);
    life.cluster.initialize();
}

/// A healthy cluster with the ConfigMap `settings`, the Secret `key` and the Deployment `agent`.
fn installed(server: &ApiServer, kubeconfig: &Value, flags: &[(&str, &str)]) -> Life {
    let mut life = life_on(server, flags);
    let secret = core("Secret", "key", &format!("stringData: {{value: {SECRET}}}"));
    let agent = workload("Deployment", "agent", "agent", "agent:1");
    let stack = life.plain("v1", &[("main", &[&map("settings", "1"), &secret, &agent])]);
    begin(&mut life, &stack, kubeconfig);
    life.settled();
    run_pods(&life.kube, "agent", 2);
    wait_sound(&life);
    life
}

fn installed_over_a_wire(flags: &[(&str, &str)]) -> (Life, Wire) {
    let wire = Wire::to(shared_workload(), Duration::ZERO);
    (
        installed(
            shared_workload(),
            &wire.kubeconfig(shared_workload()),
            flags,
        ),
        wire,
    )
}

#[track_caller]
fn wait_sound(life: &Life) {
    life.wait_until(|it| {
        ["Ready", "Healthy", "InSync"]
            .iter()
            .all(|type_| is_true(it, type_))
    });
}

fn edit(life: &Life, value: &str) -> Value {
    life.kube
        .patch("ConfigMap", "settings", &json!({"data": {"value": value}}))
}

/// Edits an object and waits for its repair.
#[track_caller]
fn assert_repairs(life: &Life) {
    edit(life, "edited");
    life.wait_value("settings", "1");
}

/// The operator's requests about the test's namespace on the shared workload cluster.
fn requests(life: &Life) -> Vec<Request> {
    let mut requests = shared_workload().requests();
    requests.retain(|it| it.uri.contains(life.site.name()));
    requests
}

/// Waits until the operator has gone a second without a reconcile, and returns how many it has made.
fn quiet(life: &Life) -> u64 {
    eventually("the operator to be quiet", || {
        let before = life.site.operator.reconciles("ClusterAddon");
        sleep(Duration::from_secs(1));
        let after = life.site.operator.reconciles("ClusterAddon");
        (before == after).then_some(after).ok_or(after.to_string())
    })
}

#[test]
fn drift_and_failures_are_seen_at_once_over_one_connection() {
    let (life, wire) = installed_over_a_wire(&[]);
    assert_repairs(&life);
    life.kube.delete("Secret", "key");
    life.kube.wait_for("Secret", "key");

    // Without the label, the watch loses sight of it.
    let labels = life.kube.get("ConfigMap", "settings")["metadata"]["labels"].clone();
    life.kube.patch(
        "ConfigMap",
        "settings",
        &json!({"metadata": {"labels": null}}),
    );
    (life.kube).wait_until("ConfigMap", "settings", |it| {
        it["metadata"]["labels"] == labels
    });

    run_pods(&life.kube, "agent", 1);
    life.is_false("Healthy", &["Deployment", "agent"]);
    run_pods(&life.kube, "agent", 2);
    wait_sound(&life);

    assert_eq!((wire.accepted(), wire.connections()), (1, 1));
    let operator = &life.site.operator;
    operator.await_metric("repair_duration_seconds_count", 3.0..=3.0);
    operator.await_metric("workload_connections ", 1.0..=1.0);
    operator.await_metric(WATCHED, 1.0..=1.0);
    operator.await_metric("watch_restarts", ..=0.0);

    life.set(&json!({"suspend": true}));
    wait_closed(&wire);
    operator.await_metric("workload_connections ", ..=0.0);
    operator.await_metric(WATCHED, ..=0.0);

    // No watch has seen this edit, so its repair is not timed.
    edit(&life, "edited");
    life.set(&json!({"suspend": false}));
    life.wait_value("settings", "1");
    quiet(&life);
    operator.await_metric("repair_duration_seconds_count", 3.0..=3.0);
}

#[test]
fn without_watches_a_cluster_is_polled_and_no_connection_stays() {
    let (life, wire) =
        installed_over_a_wire(&[("--watch-workloads", "false"), ("--drift-interval", "2s")]);
    assert_repairs(&life);
    wait_closed(&wire);
    assert!(requests(&life).iter().all(|it| it.verb != "watch"));
    (life.site.operator).await_metric(r#"workload_clusters{mode="polled"}"#, 1.0..);
}

#[track_caller]
fn wait_closed(wire: &Wire) {
    eventually("the connection to close", || match wire.connections() {
        0 => Ok(()),
        open => Err(open.to_string()),
    });
}
