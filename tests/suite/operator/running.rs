//! The operator as a process: probes, metrics, logs, events, leadership and stopping.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{CLASS, NONE, provision, provision_ready, wait_event, workload};
use crate::support::api_server::ApiServer;
use crate::support::management::{ClusterApi, Management, our_crds, shared_workload};
use crate::support::operator::Operator;
use crate::support::site::{ADDON, RELEASE, STACK, Site, cluster_stack};
use crate::support::stack::Stack;
use crate::support::wait::eventually;

const LEASE: &str = "clusterstack.x-k8s.io";

/// The value of the sample whose line starts with `series`.
fn sample(operator: &Operator, series: &str) -> Option<f64> {
    let metrics = operator.metrics();
    let line = metrics.lines().find(|line| line.starts_with(series))?;
    line.rsplit(' ').next()?.parse().ok()
}

fn leads(operator: &Operator) -> bool {
    sample(operator, "clusterstack_leader{shard=\"all\"} ") == Some(1.0)
}

#[track_caller]
fn wait_leading(operator: &Operator) {
    eventually("leadership", || {
        leads(operator).then_some(()).ok_or_else(|| operator.log())
    });
}

/// One more operator for the site's namespace, in the same election.
fn candidate(site: &Site) -> Operator {
    let server = &site.management.server;
    let mut operator = Operator::new(server, &site.github.api_url(), site.charts.url());
    operator
        .flag("--namespace", site.name())
        .flag("--leader-elect", "true")
        .flag("--leader-elect-namespace", site.name())
        .start();
    operator
}

#[test]
fn probes_answer_and_metrics_count_reconciles() {
    let site = Site::start();
    site.operator.probe("/healthz").unwrap();
    assert!(site.operator.probe("/other").unwrap_err().contains("404"));
    provision_ready(&site, &Stack::multi_stage());

    for kind in [STACK, RELEASE, ADDON] {
        let series = format!(r#"clusterstack_passes_total{{kind="{kind}",result="success"}}"#);
        eventually(&series, || {
            let reconciles =
                sample(&site.operator, &series).filter(|&reconciles| reconciles >= 1.0);
            reconciles.ok_or_else(|| site.operator.metrics())
        });
    }
}

#[test]
fn it_is_alive_but_not_ready_until_its_crds_are_installed() {
    let server = ApiServer::start();
    let cluster_api = ClusterApi::V1beta2;
    let mut site = Site::prepare(Arc::new(Management {
        server,
        cluster_api,
    }));
    site.operator.spawn();
    eventually("a log line that says what to do", || {
        let log = site.operator.log();
        log.contains("clusterstack crds").then_some(()).ok_or(log)
    });
    site.operator.probe("/healthz").unwrap();
    assert!(site.operator.probe("/readyz").unwrap_err().contains("503"));

    site.kube.install(&cluster_api.stand_in_crds());
    site.kube.install(&our_crds());
    provision_ready(&site, &Stack::single_chart());
    site.operator.probe("/readyz").unwrap();
}

#[test]
fn it_works_with_both_listeners_turned_off() {
    let mut site = Site::prepare(Management::shared(ClusterApi::V1beta2));
    site.operator
        .flag("--metrics-bind-address", "0")
        .flag("--health-probe-bind-address", "0")
        .spawn();
    site.install(&Stack::single_chart());
}

#[test]
fn json_logs_have_one_object_a_line_and_name_what_they_are_about() {
    let mut site = Site::start_with(|site| {
        (site.operator.flag("--log-format", "json")).flag("--log-level", "debug");
    });
    let stack = Stack::multi_stage();
    provision_ready(&site, &stack);
    site.operator.terminate();

    let log = site.operator.log();
    for line in log.lines() {
        let entry: Value = serde_json::from_str(line).expect(line);
        assert!(
            entry["level"].is_string() && entry["timestamp"].is_string(),
            "{line}"
        );
    }
    assert!(
        log.lines()
            .any(|line| line.contains(&stack.tag()) && line.contains("INFO"))
    );
}

#[test]
fn events_tell_what_went_wrong_and_when_it_came_right() {
    let site = Site::start();
    let stack = Stack::multi_stage();
    site.publish(&stack).remove(&stack.addon_asset());
    site.subscribe(&stack);
    wait_event(
        &site,
        RELEASE,
        &stack.tag(),
        "Warning",
        &[&stack.addon_asset()],
    );
    wait_event(
        &site,
        STACK,
        &stack.name,
        "Warning",
        &[&stack.addon_asset()],
    );

    site.publish(&stack);
    site.request_reconcile(RELEASE, &stack.tag());
    let cluster = provision(&site, &stack);
    wait_event(
        &site,
        RELEASE,
        &stack.tag(),
        "Normal",
        &["ClusterClass is applied"],
    );
    wait_event(&site, STACK, &stack.name, "Normal", &["is ready"]);
    wait_event(
        &site,
        ADDON,
        &cluster.addon(),
        "Normal",
        &["addon is applied"],
    );
}

#[test]
fn only_the_leader_works_and_sigterm_hands_the_lease_over() {
    let site = Site::prepare(Management::shared(ClusterApi::V1beta2));
    let mut first = candidate(&site);
    wait_leading(&first);
    let mut second = candidate(&site);
    let lease = || site.kube.get("Lease", LEASE)["spec"].clone();
    let first_holder = lease()["holderIdentity"].clone();
    site.install(&Stack::single_chart());
    assert!(!leads(&second));
    assert_eq!(sample(&second, "clusterstack_passes_total"), None);

    assert!(first.terminate().success());
    // Freed, and not left to run out.
    assert_ne!(lease()["holderIdentity"], first_holder);
    wait_leading(&second);
    site.install(&Stack::multi_stage());
    assert_eq!(lease()["leaseTransitions"], 1);
    second.assert_sound();
}

#[test]
fn a_leader_whose_lease_is_taken_exits_and_a_lease_that_runs_out_is_taken() {
    let site = Site::prepare(Management::shared(ClusterApi::V1beta2));
    let mut operator = candidate(&site);
    wait_leading(&operator);
    let usurper = json!({"spec": {"holderIdentity": "someone else", "leaseDurationSeconds": 1}});
    site.kube.patch("Lease", LEASE, &usurper);
    assert_eq!(operator.wait_for_exit().code(), Some(1));
    assert!(operator.log().contains("lost the Lease"));

    operator.start();
    wait_leading(&operator);
}

#[test]
fn work_that_sigterm_or_a_kill_cuts_short_is_finished_by_the_next_start() {
    let mut site = Site::start();
    let stack = Stack::multi_stage();
    site.publish(&stack);
    let cluster = site.cluster(&stack);
    cluster.provision(shared_workload());
    site.subscribe(&stack);
    assert!(site.operator.terminate().success());

    site.operator.start();
    site.kube.wait_for(CLASS, &stack.class_name());
    site.operator.restart();
    site.wait_ready(ADDON, &cluster.addon());
    site.wait_ready(STACK, &stack.name);
    workload().get("StorageClass", &cluster.object_name("disks"));
}

#[test]
fn an_operator_for_one_namespace_leaves_the_others_alone() {
    let site = Site::start();
    let other = site
        .kube
        .create_namespace(&format!("{}-other", site.name()));
    let stack = Stack::multi_stage();
    let before = other.apply(&cluster_stack(&stack));
    site.install(&stack);

    assert_eq!(other.get(STACK, &stack.name), before);
    assert_eq!(other.names(RELEASE), NONE);
}
