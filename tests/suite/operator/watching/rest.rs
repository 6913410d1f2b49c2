//! What a cluster costs while nothing that matters changes.

use serde_json::json;

use super::{begin, edit, installed, installed_over_a_wire, life_on, quiet, requests, wait_sound};
use crate::operator::life::map;
use crate::support::api_server::{ApiServer, User};
use crate::support::management::{any_fields_crd, shared_workload};
use crate::support::relay::{Relay, Watches};
use crate::support::site::ADDON;
use crate::support::wire::Line;

/// Each render shows as a request.
const LOOKUP: &str = r#"{{ len (lookup "v1" "ConfigMap" "HOME" "asked") }}"#;

#[test]
fn a_chart_is_rendered_only_when_something_changes_that_it_reads() {
    let mut life = life_on(shared_workload(), &[]);
    let stack = life.plain(
        "v1",
        &[(
            "main",
            &[
                &map("settings", "{{ .Values.value }}"),
                &map("probe", LOOKUP),
            ],
        )],
    );
    let stack = (stack.version("v2")).with(
        "cluster-addon/main/overwrite.yaml",
        "value: x{{ .Cluster.status.phase }}",
    );
    life.offer(&stack);
    begin(
        &mut life,
        &stack,
        &shared_workload().kubeconfig(User::Operator),
    );
    life.settled();
    let (kube, name) = (&life.site.kube, &life.cluster.name);
    let (reconciles, before) = (quiet(&life), requests(&life).len());

    kube.patch_status("Cluster", name, &json!({"observedGeneration": 7}));
    life.site.operator.await_addon_reconciles(reconciles + 1);
    kube.annotate("Cluster", name, "example.org/note", "unread");
    life.site.operator.await_addon_reconciles(reconciles + 2);
    quiet(&life);
    assert_eq!(requests(&life).len(), before);

    kube.patch_status("Cluster", name, &json!({"phase": "Provisioned"}));
    life.wait_value("settings", "xProvisioned");
    assert!(
        requests(&life)[before..]
            .iter()
            .any(|it| it.uri.ends_with("/asked"))
    );
}

#[test]
fn a_status_write_costs_a_dead_cluster_no_further_try() {
    let (life, wire) = installed_over_a_wire(&[]);
    wire.set(Line::Cut);
    life.is_false("ClusterReady", &[]);
    let failed = r#"passes_total{kind="ClusterAddon",result="error"}"#;
    // The next two pauses take 9 s at least.
    life.site.operator.await_metric(failed, 5.0..);
    let before = life.site.operator.metric(failed);
    for generation in 1..=30 {
        let status = json!({"observedGeneration": generation});
        life.site
            .kube
            .patch_status("Cluster", &life.cluster.name, &status);
    }
    quiet(&life);
    assert!(life.site.operator.metric(failed) <= before + 2.0);
}

#[test]
fn a_periodic_check_is_two_requests_and_the_lookups_and_sees_what_no_watch_tells() {
    let server = ApiServer::audited();
    let mut life = life_on(&server, &[("--drift-interval", "1s")]);
    let has_api = map(
        "api",
        r#"{{ .Capabilities.APIVersions.Has "example.org/v1" }}"#,
    );
    let stack = life.plain("v1", &[("main", &[&map("probe", LOOKUP), &has_api])]);
    begin(&mut life, &stack, &server.kubeconfig(User::Operator));
    life.settled();

    let operator = &life.site.operator;
    let first = operator.reconciles(ADDON) + 2;
    operator.await_addon_reconciles(first);
    let before = (server.requests().len(), life.site.requests().len());
    operator.await_addon_reconciles(first + 3);
    let (sent, checks) = (
        server.requests().len() - before.0,
        operator.reconciles(ADDON) - first,
    );
    assert!(
        (6..=3 * (checks + 1)).contains(&(sent as u64)),
        "{:#?}",
        &server.requests()[before.0..]
    );
    assert_eq!(life.site.requests().len(), before.1);

    life.kube
        .create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "asked"}}));
    life.wait_value("probe", "3");
    life.kube
        .install(&[any_fields_crd("example.org", "v1", "Widget")]);
    life.wait_value("api", "true");
}

#[test]
fn a_periodic_check_finds_what_a_watch_holds_back() {
    let relay = Relay::new();
    let kubeconfig = relay.before(&shared_workload().kubeconfig(User::Operator));
    let life = installed(
        shared_workload(),
        &kubeconfig,
        &[("--drift-interval", "500ms")],
    );
    relay.set(Watches::Lag);
    edit(&life, "unseen");
    life.wait_value("settings", "1");
    (life.site.operator).await_metric(r#"watch_restarts_total{cause="missed"}"#, 1.0..);
    wait_sound(&life);
}
