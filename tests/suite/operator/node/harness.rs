//! The node keeps its promises to the machine, and to the next test.

use std::fs;

use serde_json::json;

use super::release_with_pods;
use crate::support::node::containment::writable_paths;
use crate::support::node::{BUSYBOX, NodeSite, pods};
use crate::support::site::ADDON;

#[test]
fn a_node_refuses_to_start_where_it_could_change_the_machine() {
    let table = |mounts: &[&str]| {
        let lines = mounts.iter().map(|it| format!("1 1 0:1 / {it} - x x rw\n"));
        lines.collect::<String>()
    };
    let machine = ["/ rw", "/proc rw", "/sys rw"];
    let contained = ["/ ro", "/proc rw", "/proc/sys ro", "/proc/sys/net rw"];
    assert_eq!(
        writable_paths(&table(&machine)),
        ["/sys/fs/cgroup", "/proc/sys/kernel", "/proc/sys/vm"]
    );
    assert_eq!(writable_paths(&table(&contained)), [""; 0]);
    for path in ["/sys/fs/cgroup/memory", "/proc/sys/vm"] {
        let mounts = table(&contained) + &table(&[&format!("{path} rw")]);
        assert_eq!(writable_paths(&mounts), [path]);
    }
}

#[test]
#[ignore = "needs a node: make test-node"]
fn pods_join_no_cgroup_and_a_test_finds_nothing_of_the_one_before() {
    let mut node = NodeSite::start();
    let stack = node.fleet.offer(release_with_pods("v1", BUSYBOX));
    let [dev] = node.fleet.bring_up(["dev"], &stack);
    let kube = node.fleet.kube(&dev);
    pods::wait_running(&kube, 2, BUSYBOX);
    let exec = format!("kubectl exec -n {} deployment/web --", dev.name);
    assert_eq!(
        node.shell(&format!("{exec} cat /proc/1/cgroup")),
        fs::read_to_string("/proc/self/cgroup").unwrap()
    );

    let leader = node.operator.leader();
    node.operator.delete_now(&[&leader]);
    assert_ne!(node.operator.leader(), leader);
    let log = node.operator.log();
    let is_its_end = |line: &str| line.starts_with(&leader) && line.contains("stopping");
    assert!(log.lines().any(is_its_end), "{log}");

    // The worst that a test can leave: a finalizer, and a webhook that refuses every change.
    let finalizer = json!({"metadata": {"finalizers": ["example.org/never"]}});
    kube.patch("ConfigMap", "cni", &finalizer);
    kube.apply(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "unreachable"},
        "webhooks": [{
            "name": "unreachable.example.org",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"service": {"namespace": dev.name, "name": "none"}},
            "rules": [{"apiGroups": ["", "apps"], "apiVersions": ["*"], "resources": ["*"], "operations": ["*"]}],
        }],
    }));
    assert!(web_servers() >= 2);
    drop(node);

    let node = NodeSite::start();
    let everywhere = kube.in_namespace("");
    assert_eq!(everywhere.names("Pod"), node.operator.names());
    assert_eq!(everywhere.names(ADDON), [""; 0]);
    assert_eq!(kube.find("Namespace", &dev.name), None);
    assert_eq!(kube.names("ConfigMap"), [""; 0]);
    assert_eq!(web_servers(), 0);
}

/// How many processes of busybox's web server there are. It forks one for each request.
fn web_servers() -> usize {
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let commands = processes.filter_map(|it| fs::read(it.path().join("cmdline")).ok());
    commands.filter(|it| it.starts_with(b"httpd\0")).count()
}
