//! A field that is not ours stands in the way of a write.

use serde_json::{Value, json};

use super::{
    Pair, assert_in_sync, assert_left_alone, container, container_mut, crd, deployment,
    install_class_beside_helm, install_crd, installed, object, placeholders::authority,
};
use crate::operator::life::core;
use crate::support::kube::{Kube, items};
use crate::support::site::{RELEASE, Site};

const FROM_FIELD: &str = "env: [{name: HOST, valueFrom: {fieldRef: {fieldPath: status.hostIP} } }]";

fn uids(kube: &Kube, kinds: &[&str]) -> Vec<Value> {
    let objects = kinds.iter().flat_map(|kind| kube.list(kind));
    objects.map(|it| it["metadata"]["uid"].clone()).collect()
}

fn set_plain_value(kube: &Kube) {
    kube.edit("Deployment", "variable", |live| {
        container_mut(live)["env"] = json!([{"name": "HOST", "value": "here"}]);
    });
}

#[test]
fn a_servers_default_does_not_block_an_upgrade() {
    let mut pair = Pair::new();
    let objects = |strategy: &str, update: &str, service: &str| {
        let of_kind = |kind: &str| deployment("set", update, "", "").replace("Deployment", kind);
        [
            deployment("app", strategy, "", ""),
            of_kind("StatefulSet"),
            // This one has had the null all along.
            deployment(
                "nulled",
                &format!(
                    "strategy: {{rollingUpdate: null, type: {} }}",
                    if strategy.is_empty() {
                        "RollingUpdate"
                    } else {
                        "Recreate"
                    }
                ),
                "",
                "",
            ),
            of_kind("DaemonSet"),
            core(
                "Service",
                "app",
                &format!("spec: {{ports: [{{port: 80}}], {service} }}"),
            ),
        ]
    };
    let kinds = ["Deployment", "StatefulSet", "DaemonSet", "Service"];
    pair.deploy(
        "v1",
        &objects(
            "",
            "",
            "type: LoadBalancer, externalTrafficPolicy: Local, sessionAffinity: ClientIP",
        ),
    );
    let before = uids(&pair.life.kube, &kinds);

    pair.deploy(
        "v2",
        &objects(
            "strategy: {type: Recreate}",
            "updateStrategy: {type: OnDelete, rollingUpdate: null}",
            "type: ClusterIP",
        ),
    );
    pair.assert_equal();
    assert_eq!(
        pair.life.kube.get("Deployment", "app")["spec"]["strategy"],
        json!({"type": "Recreate"})
    );
    assert_eq!(uids(&pair.life.kube, &kinds), before);
    assert_in_sync(&assert_left_alone(&mut pair.life));
}

#[test]
fn a_field_of_another_api_version_does_not_block_an_upgrade_or_the_way_back() {
    let mut pair = Pair::new();
    let versions = [
        ("v1alpha1", "depth: {type: integer}"),
        (
            "v1",
            "depth: {type: integer}, order: {type: string, default: fifo}",
        ),
    ];
    pair.in_both(|kube| install_crd(kube, &crd("Queue", &versions)));
    let queue = |version: &str, depth: u8| {
        [object(
            &format!("HOME.example.org/{version}"),
            "Queue",
            "jobs",
            &format!("spec: {{depth: {depth}}}"),
        )]
    };
    pair.deploy("v1", &queue("v1alpha1", 1));
    let uid = pair.life.uid("Queue", "jobs");
    for (release, version, depth) in [("v2", "v1", 2), ("v3", "v1alpha1", 3)] {
        pair.deploy(release, &queue(version, depth));
        pair.assert_equal();
        assert_eq!(
            pair.life.kube.get("Queue", "jobs")["spec"],
            json!({"depth": depth, "order": "fifo"})
        );
        assert_in_sync(&assert_left_alone(&mut pair.life));
    }
    assert_eq!(pair.life.uid("Queue", "jobs"), uid);
}

#[test]
fn an_injected_ca_does_not_block_the_end_of_a_conversion_webhook() {
    const CRD: &str = "CustomResourceDefinition";
    let mut pair = Pair::new();
    let plain = crd("Ledger", &[("v1", "size: {type: integer}")]);
    let mut converted = plain.clone();
    converted["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": {
        "conversionReviewVersions": ["v1"],
        "clientConfig": {"service": {"name": "none", "namespace": "HOME"}},
    }});
    pair.deploy("v1", &[converted.to_string()]);
    let name = format!("ledgers.{}.example.org", pair.life.site.name());
    let injected =
        json!({"spec": {"conversion": {"webhook": {"clientConfig": {"caBundle": authority()}}}}});
    pair.in_both(|kube| _ = kube.as_manager("injector").patch(CRD, &name, &injected));
    let uid = pair.life.uid(CRD, &name);
    assert_in_sync(&assert_left_alone(&mut pair.life));

    pair.deploy("v2", &[plain.to_string()]);
    pair.assert_equal();
    assert_eq!(
        pair.life.kube.get(CRD, &name)["spec"]["conversion"],
        json!({"strategy": "None"})
    );
    assert_eq!(pair.life.uid(CRD, &name), uid);
}

#[test]
fn a_hand_edit_blocks_no_repair_and_the_edits_beside_it_stay() {
    let mut pair = Pair::new();
    pair.deploy(
        "v1",
        &[
            deployment("variable", "", "", FROM_FIELD),
            deployment("probe", "", "", "livenessProbe: {httpGet: {port: 80} }"),
            deployment(
                "volume",
                "",
                "volumes: [{name: data, configMap: {name: data} }]",
                "",
            ),
            core("Service", "port", "spec: {ports: [{name: web, port: 80}]}"),
        ],
    );
    let kube = pair.life.kube.as_manager("kubectl-edit");
    let before = uids(&kube, &["Deployment", "Service"]);
    set_plain_value(&kube);
    kube.edit("Deployment", "probe", |live| {
        container_mut(live)["livenessProbe"] = json!({"exec": {"command": ["true"]}});
    });
    kube.edit("Deployment", "volume", |live| {
        live["spec"]["template"]["spec"]["volumes"] = json!([{"name": "data", "emptyDir": {}}]);
    });
    kube.edit("Service", "port", |live| {
        live["spec"]["ports"][0]["port"] = 81.into()
    });
    pair.in_both(|kube| {
        for name in kube.names("Deployment") {
            kube.edit("Deployment", &name, |live| {
                container_mut(live)["workingDir"] = "/theirs".into()
            });
        }
    });

    pair.life.reconcile();
    pair.assert_equal();
    assert_eq!(uids(&kube, &["Deployment", "Service"]), before);
    assert_in_sync(&assert_left_alone(&mut pair.life));
}

#[test]
fn a_port_that_was_added_outlasts_the_repair_of_a_renumbered_one() {
    let life = installed(&[core(
        "Service",
        "app",
        "spec: {ports: [{name: web, port: 80}]}",
    )]);
    let ports = json!([{"name": "theirs", "port": 7000}, {"name": "web", "port": 81}]);
    life.kube
        .patch("Service", "app", &json!({"spec": {"ports": ports}}));
    life.reconcile();
    let service = life.kube.get("Service", "app");
    let numbers: Vec<_> = items(&service["spec"]["ports"])
        .iter()
        .map(|it| &it["port"])
        .collect();
    assert_eq!(numbers, [7000, 80]);
}

#[test]
fn a_field_that_a_release_drops_goes_though_someone_has_edited_it() {
    let mut pair = Pair::new();
    pair.deploy(
        "v1",
        &[
            core("ConfigMap", "settings", "data: {stays: a, goes: b}"),
            deployment("variable", "", "", FROM_FIELD),
        ],
    );
    pair.life.set(&json!({"drift": {"mode": "report"}}));
    pair.life.settled();
    pair.in_both(|kube| {
        kube.patch(
            "ConfigMap",
            "settings",
            &json!({"data": {"goes": "edited", "theirs": "c"}}),
        );
        set_plain_value(kube);
    });

    pair.deploy(
        "v2",
        &[
            core("ConfigMap", "settings", "data: {stays: a}"),
            deployment("variable", "", "", ""),
        ],
    );
    pair.assert_equal();
    assert_eq!(
        pair.life.kube.get("ConfigMap", "settings")["data"],
        json!({"stays": "a", "theirs": "c"})
    );
}

#[test]
fn a_hand_edit_does_not_block_the_repair_of_a_class() {
    let site = Site::start();
    let stack = install_class_beside_helm(&site, &[deployment("variable", "", "", FROM_FIELD)]);
    let before = site.kube.get("Deployment", "variable");
    set_plain_value(&site.kube);
    site.reconcile(RELEASE, &stack.tag());
    let after = site.kube.get("Deployment", "variable");
    assert_eq!(container(&after), container(&before));
    assert_eq!(after["metadata"]["uid"], before["metadata"]["uid"]);
}
