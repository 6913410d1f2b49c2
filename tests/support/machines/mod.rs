//! Clusters whose Machines Cluster API really creates, drains and replaces.
//!
//! All four managers reconcile, and the machines are those of the Docker provider's in-memory
//! backend. They start only inside `tests/loopback-only`.

pub mod git;
pub mod history;
mod proxy;
pub mod site;
pub mod tenant;
pub mod workload;

use std::fs;
use std::ops::Range;
use std::sync::LazyLock;

use serde_json::json;

use super::capi::{ProviderMode, RealCapi};
use super::package_dir;
use super::process::free_port;
use super::stack::{Stack, read_folder};
use super::wait::eventually;

/// The Docker manager listens at 19000, and at a port for each cluster from 20000 on.
/// The range starts earlier, because `free_port` counts upwards and must never get there.
const RESERVED_PORTS: Range<u16> = 18_500..20_100;

/// A release with the class of `testdata/in-memory-class`, and addons that run no pods.
pub fn release(kubernetes: &str, version: &str) -> Stack {
    let class = read_folder(&package_dir().join("testdata/in-memory-class"));
    let stack = Stack::docker().named("memory").without("cluster-class/");
    let stack = class.into_iter().fold(stack, |stack, (path, content)| {
        stack.with(&format!("cluster-class/{path}"), content)
    });
    stack.for_kubernetes(kubernetes).version(version)
}

/// Changes only the workers' machine template: each new worker takes so long to boot.
pub fn with_worker_boot(stack: Stack, duration: &str) -> Stack {
    let value = format!("workerBoot: {duration}");
    stack.replace("cluster-class/values.yaml", "workerBoot: 0s", &value)
}

/// The management cluster, in which each test keeps to a namespace.
fn capi() -> &'static RealCapi {
    static SHARED: LazyLock<&RealCapi> = LazyLock::new(|| {
        assert_loopback_only();
        while RESERVED_PORTS.contains(&free_port()) {}
        let capi = RealCapi::start_with(ProviderMode::Reconcile);
        grant_templates(capi);
        capi
    });
    &SHARED
}

fn assert_loopback_only() {
    // Routes to loopback are in another table, so only the heading is left in this one.
    let routes = fs::read_to_string("/proc/net/route").expect("Linux's /proc");
    assert!(
        routes.lines().count() <= 1,
        "the managers could reach other hosts: run this test with `make test-capi`"
    );
}

/// Lets the operator install the in-memory backend's templates, which the chart does not know.
fn grant_templates(capi: &RealCapi) {
    let kube = capi.installation.management.server.kube("default");
    kube.apply(&json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {"name": "in-memory", "labels": {"clusterstack.x-k8s.io/aggregate-to-operator": "true"}},
        "rules": [{
            "apiGroups": ["infrastructure.cluster.x-k8s.io"],
            "resources": ["devclustertemplates", "devmachinetemplates"],
            "verbs": ["get", "list", "watch", "create", "patch", "delete"],
        }],
    }));
    eventually("the aggregated role", || {
        let rules = kube.get("ClusterRole", "clusterstack")["rules"].to_string();
        (rules.contains("devmachinetemplates").then_some(())).ok_or(rules)
    });
}
