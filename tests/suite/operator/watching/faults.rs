//! No change is missed, and no condition stays true on a dead watch.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::{
    WATCHED, assert_repairs, begin, edit, installed, installed_over_a_wire, life_on, quiet,
    wait_closed, wait_sound,
};
use crate::operator::life::{Life, map};
use crate::support::api_server::{ApiServer, User};
use crate::support::crowd::run_pods;
use crate::support::kube::text;
use crate::support::management::shared_workload;
use crate::support::relay::{Relay, Watches};
use crate::support::status::is_true;
use crate::support::wire::{Line, Wire};

#[track_caller]
fn wait_doubted(life: &Life) {
    life.wait_until(|it| {
        !["Ready", "Healthy", "InSync", "ClusterReady"]
            .iter()
            .any(|type_| is_true(it, type_))
    });
}

fn change_while_the_line_is(fault: Line) {
    let (life, wire) = installed_over_a_wire(&[]);
    wire.set(fault);
    edit(&life, "unseen");
    run_pods(&life.kube, "agent", 0);
    wait_doubted(&life);
    wire.set(Line::Open);
    life.wait_value("settings", "1");
    life.is_false("Healthy", &["Deployment", "agent"]);
    assert_repairs(&life);
    (life.site.operator).await_metric(r#"watch_restarts_total{cause="cut"}"#, 1.0..);
}

#[test]
fn a_connection_that_is_cut() {
    change_while_the_line_is(Line::Cut);
}

#[test]
fn a_connection_that_goes_silent() {
    change_while_the_line_is(Line::Silent);
}

#[test]
fn an_api_server_that_restarts() {
    let server = ApiServer::audited();
    let life = installed(&server, &server.kubeconfig(User::Operator), &[]);
    let written = server.writes();
    server.kill();
    wait_doubted(&life);
    server.revive();
    wait_sound(&life);
    assert_eq!(server.writes(), written);
    assert_repairs(&life);
}

#[test]
fn a_history_that_is_compacted_before_the_watch_begins() {
    let (server, relay) = (
        Arc::new(ApiServer::with_flags(&["--watch-cache=false"])),
        Relay::new(),
    );
    let mut life = life_on(&server, &[]);
    let stack = life.plain("v1", &[("main", &[&map("settings", "1")])]);
    let (kube, compacted) = (life.kube.clone(), server.clone());
    relay.overtake("watch=true", move || {
        kube.patch(
            "ConfigMap",
            "settings",
            &json!({"data": {"value": "unseen"}}),
        );
        let later = kube.annotate("ConfigMap", "settings", "example.org/note", "later");
        compacted.compact(text(&later["metadata"]["resourceVersion"]));
    });
    begin(
        &mut life,
        &stack,
        &relay.before(&server.kubeconfig(User::Operator)),
    );
    (life.site.operator).await_metric(r#"watch_restarts_total{cause="expired"}"#, 1.0..);
    life.wait_value("settings", "1");
    assert_repairs(&life);
}

#[test]
fn a_watch_that_expires_with_events_untold() {
    let relay = Relay::new();
    let life = installed(
        shared_workload(),
        &relay.before(&shared_workload().kubeconfig(User::Operator)),
        &[],
    );
    relay.set(Watches::Lag);
    life.kube.delete("ConfigMap", "settings");
    relay.set(Watches::Expire);
    life.wait_value("settings", "1");
    relay.set(Watches::Flow);
    assert_repairs(&life);
}

#[test]
fn a_rotated_kubeconfig_replaces_the_connection() {
    let (life, old) = installed_over_a_wire(&[]);
    let new = Wire::to(shared_workload(), Duration::ZERO);
    let mut wrong = new.kubeconfig(shared_workload());
    wrong["users"][0]["user"]["token"] = "revoked".into();
    life.cluster.write_kubeconfig(&wrong);
    wait_doubted(&life);
    wait_closed(&old);
    edit(&life, "unseen");
    life.cluster
        .write_kubeconfig(&new.kubeconfig(shared_workload()));
    life.wait_value("settings", "1");
    assert_repairs(&life);
    assert_eq!(old.accepted(), 1);
}

#[test]
fn a_forbidden_watch_leaves_its_objects_to_polls_until_it_is_allowed() {
    let relay = Relay::new();
    relay.refuse(Some("configmaps?watch=true"));
    let kubeconfig = relay.before(&shared_workload().kubeconfig(User::Operator));
    let life = installed(
        shared_workload(),
        &kubeconfig,
        &[("--drift-interval", "4s")],
    );
    let operator = &life.site.operator;
    operator.await_metric(r#"workload_clusters{mode="partly_watched"}"#, 1.0..);
    assert_repairs(&life);

    // The other watches are still checked.
    relay.set(Watches::Lag);
    life.kube.delete("Secret", "key");
    life.kube.wait_for("Secret", "key");
    relay.set(Watches::Flow);
    quiet(&life);
    relay.refuse(None);
    operator.await_metric(WATCHED, 1.0..);
    wait_sound(&life);
}

#[test]
fn a_server_without_http2_is_watched_over_http1() {
    let server = ApiServer::with_flags(&["--disable-http2-serving"]);
    let life = installed(&server, &server.kubeconfig(User::Operator), &[]);
    assert_repairs(&life);
    life.site
        .operator
        .await_metric("workload_connections ", 3.0..=3.0);
}

#[test]
fn an_http_proxy_carries_the_one_connection() {
    let proxy = Wire::to(shared_workload(), Duration::ZERO);
    let life = installed(
        shared_workload(),
        &proxy.proxied_kubeconfig(shared_workload()),
        &[],
    );
    assert_repairs(&life);
    assert_eq!(proxy.accepted(), 1);
}
