//! Shards, the watch filter, allowed sources and the Go operator's flags.

use serde_json::json;

use crate::operator::life::settled;
use crate::support::installation::{HOME, Installation};
use crate::support::management::shared_workload;
use crate::support::operator::Operator;
use crate::support::site::{ADDON, RELEASE, STACK, cluster_stack};
use crate::support::stack::Stack;

#[test]
fn shards_lead_side_by_side_and_each_keeps_to_its_own() {
    let installation = Installation::shared();
    let (mut site, stack) = (installation.site(), Stack::multi_stage());
    site.operator
        .flag("--leader-elect", "true")
        .flag("--shard-selector", "shard=a")
        .start();
    let mut subscription = cluster_stack(&stack);
    subscription["metadata"]["labels"] = json!({"shard": "a"});
    site.publish(&stack);
    site.kube.apply(&subscription);
    assert_eq!(
        site.wait_ready(RELEASE, &stack.tag())["metadata"]["labels"]["shard"],
        "a"
    );

    let (mut own, other) = (site.cluster(&stack), site.cluster(&stack));
    own.name += "-a";
    other.provision(shared_workload());
    own.provision(shared_workload());
    site.kube.patch(
        "Cluster",
        &own.name,
        &json!({"metadata": {"labels": {"shard": "a"}}}),
    );
    settled(&site, &own);
    assert_eq!(site.kube.find(ADDON, &other.addon()), None);

    let mut rest = Operator::new(
        &site.management.server,
        &site.github.api_url(),
        site.charts.url(),
    );
    rest.use_kubeconfig(&installation.kubeconfig());
    rest.flag("--namespace", site.name())
        .flag("--leader-elect", "true")
        .flag("--shard-selector", "!shard")
        .start();
    settled(&site, &other);
    let leases = site.kube.in_namespace(HOME).names("Lease");
    assert_eq!(
        leases
            .iter()
            .filter(|name| name.ends_with(".clusterstack.x-k8s.io"))
            .count(),
        2
    );
    assert!(!rest.log().contains(&own.addon()));
}

#[test]
fn the_go_operators_flags_work_and_a_source_outside_the_allowed_ones_is_never_asked() {
    let (mut site, stack) = (Installation::shared().site(), Stack::multi_stage());
    let flags = "--source=github --local=false --release-dir=/tmp/downloads --watch-filter=mine --leader-elect-namespace= \
        --log-level=info --qps=50 --burst=100 --hook-port=9442 --hook-cert-dir= --clusterstack-concurrency=1 \
        --clusterstackrelease-concurrency=1 --clusteraddon-concurrency=1 --allowed-source=github://acme/stack";
    for (name, value) in flags
        .split_whitespace()
        .filter_map(|flag| flag.split_once('='))
    {
        site.operator.flag(name, value);
    }
    let variables = "GIT_PROVIDER GIT_ORG_NAME GIT_REPOSITORY_NAME GIT_ACCESS_TOKEN OCI_REGISTRY OCI_REPOSITORY OCI_ACCESS_TOKEN OCI_USERNAME OCI_PASSWORD";
    for name in variables.split(' ') {
        site.operator.env(name, "");
    }
    site.operator.start();
    site.publish(&stack);
    site.subscribe(&Stack::multi_stage().named("theirs"));
    let mut subscription = cluster_stack(&stack);
    subscription["metadata"]["labels"] = json!({"cluster.x-k8s.io/watch-filter": "mine"});
    site.kube.apply(&subscription);
    site.wait_not_ready(
        STACK,
        &stack.name,
        &["github://acme/stacks", "--allowed-source"],
    );
    assert!(site.github.requests().is_empty());

    site.operator
        .flag("--allowed-source", "github://ACME/")
        .restart();
    site.wait_ready(STACK, &stack.name);
    assert!(site.kube.get(STACK, "theirs")["status"].is_null());
}
