//! A leader that is frozen past its Lease, and wakes after its successor has upgraded the cluster.

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use super::CLASS;
use crate::support::fleet::{Fleet, release, with_objects};
use crate::support::management::{ClusterApi, Management, shared_workload};
use crate::support::operator::Operator;
use crate::support::relay::Relay;
use crate::support::site::{ADDON, Site};
use crate::support::stack::Stack;
use crate::support::wait::eventually;

/// A release whose first write is a Namespace, alone. Many ConfigMaps follow at once.
fn wide_release(version: &str) -> Stack {
    let objects = format!(
        "apiVersion: v1
kind: Namespace
metadata: {{name: '{{{{ .Values.home }}}}-first'}}
{{{{- range until 30 }}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {{name: 'part-{{{{ . }}}}', namespace: '{{{{ $.Values.home }}}}'}}
data: {{version: {version}}}
{{{{- end }}}}"
    );
    with_objects(release(34, version), &objects)
}

fn elect(operator: &mut Operator, namespace: &str) {
    (operator.flag("--namespace", namespace))
        .flag("--leader-elect", "true")
        .flag("--leader-elect-namespace", namespace);
}

/// The leader is frozen while it waits for the answer to its first write to the cluster, so no other write is under way.
#[test]
fn it_starts_no_write_to_either_cluster() {
    let mut site = Site::prepare(Management::shared(ClusterApi::V1beta2));
    let (relay, namespace) = (Relay::new(), site.name().to_owned());
    site.route_through(&relay);
    elect(&mut site.operator, &namespace);
    site.operator.start();
    let leader = site.operator.process().id().to_string();
    let mut fleet = Fleet::on(site, shared_workload());
    let [v1, v2] = ["v1", "v2"].map(|version| fleet.offer(wide_release(version)));
    let direct = fleet.kubeconfig.clone();
    fleet.kubeconfig = relay.before(&direct);

    let (frozen, is_frozen) = std::sync::mpsc::channel();
    relay.overtake("-first", move || {
        let kill = ["-c", r#"kill -s STOP "$0""#, &leader];
        assert!(Command::new("sh").args(kill).status().unwrap().success());
        frozen.send(()).unwrap();
    });
    let cluster = fleet.create("dev", &v1);
    eventually("the leader's first write", || {
        is_frozen.try_recv().map_err(|error| error.to_string())
    });

    // The successor bypasses the relay, so whatever arrives there is the frozen leader's.
    cluster.write_kubeconfig(&direct);
    let site = &fleet.site;
    let server = &site.management.server;
    let mut successor = Operator::new(server, &site.github.api_url(), site.charts.url());
    elect(&mut successor, &namespace);
    successor.start();
    site.wait_ready(ADDON, &cluster.addon());
    let class = json!({"spec": {"topology": {"classRef": {"name": v2.class_name()}}}});
    site.kube.patch("Cluster", &cluster.name, &class);
    fleet.await_applied(&cluster, "34-v2 v1.34.1 1500");
    site.wait_ready(ADDON, &cluster.addon());
    // The leader's watches have this waiting, which it would repair.
    site.kube.delete(CLASS, &v1.class_name());
    // A free Lease is no reason to go on with what was planned under an earlier one.
    assert!(successor.terminate().success());

    relay.stop_after(0, false);
    let leader = &mut fleet.site.operator;
    leader.process().signal("CONT");
    assert_eq!(leader.wait_for_exit().code(), Some(1));
    assert!(leader.log().contains("lost the Lease"));
    // What it had sent before its exit would have arrived by now.
    sleep(Duration::from_millis(500));
    assert!(!relay.has_stopped(), "it wrote after its Lease had run out");
    let part = fleet.kube(&cluster).get("ConfigMap", "part-0");
    assert_eq!(part["data"]["version"], "v2");
}
