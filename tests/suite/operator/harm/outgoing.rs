//! An outgoing object that blocks its successor goes before it.

use super::{CHART, assert_in_sync, installed, release, upgrade_to};
use crate::operator::life::{Life, core, map};
use crate::support::api_server::ApiServer;
use crate::support::helm::Helm;
use crate::support::site::Site;
use crate::support::stack::Stack;

fn class(name: &str) -> String {
    format!(
        "apiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nmetadata: {{name: {name}}}\nvalue: 1\nglobalDefault: true"
    )
}

/// A cluster has each node port and its default class once, so this has a server of its own.
#[test]
fn a_node_port_and_the_default_class_move_where_helm_is_stuck() {
    let service = |namespace: &str| {
        core(
            "Service",
            "web",
            "spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]}",
        )
        .replace("HOME", namespace)
    };
    let server = ApiServer::start();
    let mut life = Life::on(&server, Site::start());
    let edge = life.kube.create_namespace("edge");
    let v1 = release(
        &mut life,
        "v1",
        &[service("HOME"), class("old"), map("goes", "1")],
    );
    let v2 = release(&mut life, "v2", &[service("edge"), class("new")]);
    life.begin_on(&server, &v1);
    life.settled();
    assert_in_sync(&life.upgrade(&v2));
    assert_eq!(
        edge.get("Service", "web")["spec"]["ports"][0]["nodePort"],
        30080
    );
    assert_eq!(
        life.kube
            .find("Service", "web")
            .or(life.kube.find("PriorityClass", "old")),
        None
    );
    assert_eq!(life.kube.get("PriorityClass", "new")["globalDefault"], true);

    life.site.operator.kill();
    edge.delete("Service", "web");
    edge.delete("PriorityClass", "new");
    let helm = Helm::new(&server, "addon", life.site.name());
    let deploy = |stack: &Stack| helm.deploy(&stack.folder(&format!("cluster-addon/{CHART}")), "");
    deploy(&v1).unwrap();
    let refusal = deploy(&v2).unwrap_err();
    assert!(refusal.contains(" already "), "{refusal}");
    life.site.operator.start();
}

#[test]
fn an_outgoing_webhook_that_is_dead_does_not_hold_an_upgrade() {
    let webhook = "apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: HOME}
webhooks:
  - name: HOME.example.org
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: 'https://127.0.0.1:1'}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: HOME}}
    rules: [{apiGroups: [''], apiVersions: [v1], operations: [UPDATE], resources: [configmaps]}]";
    let mut life = installed(&[map("settings", "1"), webhook.into()]);
    upgrade_to(&mut life, "v2", &[map("settings", "2")]);
    life.wait_value("settings", "2");
}

#[test]
fn a_refusal_for_another_cause_removes_nothing() {
    let service = |name, port: u32| {
        core(
            "Service",
            name,
            &format!("spec: {{ports: [{{port: {port}}}]}}"),
        )
    };
    let mut life = installed(&[service("old", 80)]);
    let v2 = release(&mut life, "v2", &[service("new", 99999)]);
    life.move_to(&v2);
    life.not_ready(&["spec.ports[0].port"]);
    life.reconcile();
    assert_eq!(life.kube.names("Service"), ["old"]);
}
