//! Objects that someone else has created, and that a chart renders too.

use serde_json::{Value, json};

use super::{
    CHART, assert_in_sync, assert_left_alone, container, deployment, installed_behind, pod,
    release, upgrade_to, yaml,
};
use crate::operator::life::{Life, core, map};
use crate::support::helm::{Helm, shared_helm_server};
use crate::support::kube::{Kube, items};
use crate::support::relay::Relay;
use crate::support::site::{ADDON, SECRET};

/// Creates an object as another program would.
fn create(kube: &Kube, object: &str) -> Value {
    (kube.as_manager("kubeadm")).create(&yaml(&object.replace("HOME", kube.namespace())))
}

fn coredns(data: &str) -> String {
    core("ConfigMap", "coredns", &format!("data: {{ {data} }}"))
}

/// The object is the same one, with the same content and no trace of us.
#[track_caller]
fn assert_given_back(kube: &Kube, before: &Value) {
    let kept = |object: &Value| {
        let metadata = &object["metadata"];
        json!([
            metadata["uid"],
            metadata["labels"],
            metadata["annotations"],
            object["data"],
            object["spec"],
            object["immutable"]
        ])
    };
    let [kind, name] =
        [&before["kind"], &before["metadata"]["name"]].map(|it| it.as_str().unwrap());
    let now = kube.get(kind, name);
    assert_eq!(kept(&now), kept(before));
    assert!(
        !now["metadata"]["managedFields"]
            .to_string()
            .contains("clusterstack"),
        "{now}"
    );
}

#[test]
fn a_first_install_borrows_what_helm_refuses_and_a_prune_gives_it_back() {
    let mut life = Life::new();
    let theirs = coredns("Corefile: theirs, zone: theirs, same: both, other: theirs");
    let before = create(&life.kube, &theirs);
    // The sample of a first install finds only `a` missing, so the write itself meets the object.
    let v1 = [
        map("a", "1"),
        coredns("Corefile: ours, zone: ours, same: both, added: ours"),
    ];
    let v1 = release(&mut life, "v1", &v1);
    let helm = Helm::new(shared_helm_server(), "addon", life.site.name());
    create(&helm.kube, &theirs);
    let refusal = helm
        .deploy(&v1.folder(&format!("cluster-addon/{CHART}")), "")
        .unwrap_err();
    assert!(refusal.contains("cannot be imported"), "{refusal}");

    life.install(&v1);
    let data = |life: &Life| life.kube.get("ConfigMap", "coredns")["data"].take();
    assert_eq!(
        data(&life),
        json!({"Corefile": "ours", "zone": "ours", "same": "both", "added": "ours", "other": "theirs"})
    );
    life.wait_event("Normal", &["coredns", "someone else has created"]);
    assert_in_sync(&assert_left_alone(&mut life));

    // A field that the chart no longer sets has its earlier value at once.
    upgrade_to(
        &mut life,
        "v2",
        &[map("a", "1"), coredns("Corefile: newer")],
    );
    assert_eq!(
        data(&life),
        json!({"Corefile": "newer", "zone": "theirs", "same": "both", "other": "theirs"})
    );
    assert_in_sync(&assert_left_alone(&mut life));

    upgrade_to(&mut life, "v3", &[map("a", "1")]);
    assert_given_back(&life.kube, &before);
    life.wait_event("Normal", &["put back the earlier fields", "coredns"]);
    assert_in_sync(&assert_left_alone(&mut life));
}

#[test]
fn the_owners_latest_value_comes_back_and_no_one_elses() {
    let mut life = Life::new();
    create(&life.kube, &coredns("a: first, b: first, c: first"));
    let v1 = release(&mut life, "v1", &[coredns("a: ours, b: ours")]);
    life.install(&v1);
    for (manager, data) in [
        ("kubeadm", json!({"a": "upgraded", "c": null, "d": "new"})),
        ("kubectl-edit", json!({"b": "typo"})),
    ] {
        (life.kube.as_manager(manager)).patch("ConfigMap", "coredns", &json!({"data": data}));
        life.kube.wait_until("ConfigMap", "coredns", |it| {
            it["data"]["a"] == "ours" && it["data"]["b"] == "ours"
        });
    }
    upgrade_to(&mut life, "v2", &[map("other", "1")]);
    assert_eq!(
        life.kube.get("ConfigMap", "coredns")["data"],
        json!({"a": "upgraded", "b": "first", "d": "new"})
    );
}

#[test]
fn lists_defaults_and_what_a_write_removes_come_back() {
    let mut life = Life::new();
    let ports = "{containerPort: 53, protocol: UDP, name: dns}, {containerPort: 53, name: dns-tcp}";
    let theirs = [
        deployment(
            "dns",
            "strategy: {rollingUpdate: {maxSurge: 3}}",
            "",
            &format!("args: [theirs], env: [{{name: A, value: theirs}}], ports: [{ports}]"),
        ),
        core(
            "Service",
            "dns",
            "spec: {type: NodePort, ports: [{name: dns, port: 53, targetPort: 1}]}",
        ),
        core("Secret", "dns", &format!("stringData: {{key: {SECRET}}}")),
    ];
    let before = theirs.map(|it| create(&life.kube, &it));
    let env =
        "{name: B, value: ours}, {name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}} }";
    let ours = [
        deployment(
            "dns",
            "replicas: 3, strategy: {type: Recreate}",
            "hostname: ours",
            &format!(
                "args: [ours], env: [{env}], ports: [{{containerPort: 9153}}, {{containerPort: 53, name: tcp}}]"
            ),
        ),
        core(
            "Service",
            "dns",
            "spec: {type: ClusterIP, ports: [{name: metrics, port: 9153}, {name: dns, port: 53, targetPort: 2}]}",
        ),
        // It could never be given back if this were sent.
        core("Secret", "dns", "immutable: true\nstringData: {key: ours}"),
    ];
    let v1 = release(&mut life, "v1", &ours);
    life.install(&v1);
    let borrowed = life.kube.get("Deployment", "dns");
    assert_eq!(
        (&container(&borrowed)["args"], &pod(&borrowed)["hostname"]),
        (&json!(["ours"]), &json!("ours"))
    );
    assert_eq!(items(&container(&borrowed)["ports"]).len(), 3);
    assert_in_sync(&assert_left_alone(&mut life));

    upgrade_to(&mut life, "v2", &[map("other", "1")]);
    for object in &before {
        assert_given_back(&life.kube, object);
    }
}

#[test]
fn an_owner_that_applies_can_go_on_and_a_second_loan_loses_nothing() {
    let mut life = Life::new();
    let (flux, home) = (life.kube.as_manager("flux"), life.site.name().to_owned());
    let theirs = |data: &str| yaml(&coredns(data).replace("HOME", &home));
    let before = flux.apply(&theirs("key: theirs"));
    let v1 = release(&mut life, "v1", &[coredns("key: ours")]);
    life.install(&v1);
    for (version, objects) in [
        ("v2", map("other", "1")),
        ("v3", coredns("added: ours")),
        ("v4", map("other", "1")),
    ] {
        upgrade_to(&mut life, version, &[objects]);
    }
    assert_given_back(&life.kube, &before);
    assert_eq!(
        flux.apply(&theirs("key: newer"))["data"],
        json!({"key": "newer"})
    );
}

#[test]
fn a_hook_gives_back_the_object_that_has_its_name() {
    let mut life = Life::new();
    let before = create(&life.kube, &coredns("key: theirs"));
    let v1 = release(&mut life, "v1", &[map("a", "1")]);
    life.install(&v1);
    let hook = "  annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}\ndata: {key: ours}";
    upgrade_to(
        &mut life,
        "v2",
        &[map("a", "2"), core("ConfigMap", "coredns", hook)],
    );
    assert!(
        super::workload_writes(&life)
            .iter()
            .any(|it| it.contains("/coredns"))
    );
    assert_given_back(&life.kube, &before);
}

#[test]
fn a_borrowed_object_is_not_deleted_after_the_state_is_lost() {
    let mut life = Life::new();
    life.kube.apply(&yaml(
        &coredns("key: theirs").replace("HOME", life.site.name()),
    ));
    let v1 = release(&mut life, "v1", &[map("own", "1"), coredns("key: ours")]);
    life.install(&v1);
    life.site.operator.kill();
    life.site
        .kube
        .delete("Secret", &format!("{}-state", life.cluster.addon()));
    life.site.operator.start();
    life.site.reconcile(ADDON, &life.cluster.addon());
    upgrade_to(&mut life, "v2", &[map("other", "1")]);
    assert_eq!(life.kube.names("ConfigMap"), ["coredns", "other"]);
}

#[test]
fn an_object_that_appears_between_the_read_and_the_write_is_borrowed() {
    let relay = Relay::new();
    let mut life = installed_behind(&relay, &[map("a", "1")]);
    let kube = life.kube.clone();
    relay.overtake("/configmaps/coredns", move || {
        drop(create(&kube, &coredns("key: theirs")))
    });
    upgrade_to(&mut life, "v2", &[coredns("key: ours")]);
    assert!(relay.has_overtaken());
    assert_eq!(life.kube.get("ConfigMap", "coredns")["data"]["key"], "ours");
    upgrade_to(&mut life, "v3", &[map("a", "1")]);
    assert_eq!(
        life.kube.get("ConfigMap", "coredns")["data"]["key"],
        "theirs"
    );
}

#[test]
fn an_object_that_its_owner_deletes_before_it_could_be_borrowed_is_ours() {
    let mut life = Life::new();
    let theirs = deployment("dns", "", "hostname: theirs", "args: [theirs]");
    create(&life.kube, &theirs.replace("app: dns", "app: theirs"));
    let v1 = release(
        &mut life,
        "v1",
        &[map("a", "1"), deployment("dns", "", "", "")],
    );
    life.begin(&v1);
    life.not_ready(&["spec.selector is immutable; someone else has created the object"]);
    life.kube.delete("Deployment", "dns");
    life.reconcile();
    life.settled();
    let ours = life.kube.get("Deployment", "dns");
    assert!(!ours.to_string().contains("theirs"), "{ours}");
    upgrade_to(&mut life, "v2", &[map("a", "1")]);
    assert_eq!(life.kube.find("Deployment", "dns"), None);
}
