//! Clusters that change hands or go away, and state that is lost.

use serde_json::{Value, json};

use super::{Life, core, job, map};
use crate::support::api_server::{ApiServer, User};
use crate::support::management::shared_workload;
use crate::support::site::{ADDON, Site};
use crate::support::wait::eventually;

fn key() -> String {
    core(
        "Secret",
        "key",
        "stringData:\n  key: '{{ randAlphaNum 16 }}'",
    )
}

#[test]
fn a_workload_cluster_may_go_away_come_back_and_be_replaced() {
    let server = ApiServer::start();
    let mut life = Life::on(&server, Site::start());
    let flag = "{objects: [{key: flag, apiVersion: v1, kind: ConfigMap, name: flag, namespace: HOME}], conditions: has(flag.metadata)}";
    let stages = format!(
        "AfterControlPlaneInitialized: [{{name: a, action: apply, waitForPostCondition: {flag}}}, {{name: b, action: apply}}]"
    );
    let v1 = life.release(
        "v1",
        Some(&stages),
        &[("a", &[&key()]), ("b", &[&map("last", "1")])],
    );
    let flag = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "flag"}});
    life.begin_on(&server, &v1);
    life.not_ready(&["flag does not exist"]);
    let first = life.kube.get("Secret", "key");

    server.kill();
    life.is_false("ClusterReady", &["cannot be reached"]);
    life.is_false("Healthy", &["cannot be reached"]);
    server.revive();
    life.kube.apply(&flag);
    life.site.request_reconcile(ADDON, &life.cluster.addon());
    life.settled();
    assert_eq!(life.kube.get("Secret", "key"), first);

    let mut expired = server.kubeconfig(User::Operator);
    expired["users"][0]["user"]["token"] = "expired".into();
    life.cluster.write_kubeconfig(&expired);
    life.not_ready(&["Unauthorized"]);
    life.cluster
        .write_kubeconfig(&server.kubeconfig(User::Operator));
    life.settled();

    // Another cluster under the same name waits again, and gets a key of its own.
    let other = shared_workload()
        .kube("default")
        .create_namespace(life.site.name());
    life.site.kube.delete("Cluster", &life.cluster.name);
    life.begin(&v1);
    life.not_ready(&["flag does not exist"]);
    assert_ne!(other.get("Secret", "key")["data"], first["data"]);

    life.cluster
        .write_kubeconfig(&server.kubeconfig(User::Operator));
    life.settled();
    server.kill();
    let finalizers = json!({"metadata": {"finalizers": ["clusteraddon.clusterstack.x-k8s.io"]}});
    life.site
        .kube
        .patch(ADDON, &life.cluster.addon(), &finalizers);
    life.site.kube.delete("Cluster", &life.cluster.name);
    life.site.kube.delete(ADDON, &life.cluster.addon());
    life.site.kube.wait_gone(ADDON, &life.cluster.addon());
    other.get("Secret", "key");
}

/// An object as a backup holds it, or `clusterctl move` sends it.
fn exported(mut object: Value) -> Value {
    let metadata = object["metadata"].take();
    object["metadata"] = json!({"name": metadata["name"], "annotations": metadata["annotations"]});
    object.as_object_mut().unwrap().remove("status");
    object
}

#[test]
fn a_paused_cluster_gets_no_write_and_a_moved_one_no_new_install() {
    let mut life = Life::new();
    let hook = job("setup", "a", "helm.sh/hook: post-install");
    let v1 = life.plain("v1", &[("cni", &[&key(), &hook, &map("agent", "1")])]);
    life.install(&v1);
    let before = [
        life.kube.get("Secret", "key"),
        life.kube.get("Job", "setup"),
    ];
    let (kube, name, addon) = (
        life.site.kube.clone(),
        life.cluster.name.clone(),
        life.cluster.addon(),
    );

    kube.patch("Cluster", &name, &json!({"spec": {"paused": true}}));
    life.reconcile();
    let writes = life.writes();
    life.kube.delete("ConfigMap", "agent");
    life.reconcile();
    let parts = [
        ("Cluster", name.clone()),
        (ADDON, addon.clone()),
        ("Secret", format!("{addon}-state")),
    ];
    let backup = parts
        .clone()
        .map(|(kind, name)| exported(kube.get(kind, &name)));
    for (kind, name) in parts.iter().rev() {
        kube.annotate(
            kind,
            name,
            "clusterctl.cluster.x-k8s.io/delete-for-move",
            "",
        );
        kube.delete(kind, name);
    }
    for object in &backup {
        kube.apply(object);
    }
    life.cluster.initialize();
    life.reconcile();
    assert_eq!(life.writes(), writes);

    kube.patch("Cluster", &name, &json!({"spec": {"paused": false}}));
    life.settled();
    life.kube.get("ConfigMap", "agent");
    assert_eq!(
        [
            life.kube.get("Secret", "key"),
            life.kube.get("Job", "setup")
        ],
        before
    );
    let owner = &kube.get("Secret", &parts[2].1)["metadata"]["ownerReferences"][0];
    assert_eq!(owner["uid"], kube.get(ADDON, &addon)["metadata"]["uid"]);
}

#[test]
fn a_status_that_could_not_be_written_is_put_right() {
    let mut life = Life::new();
    let v1 = life.plain("v1", &[("cni", &[&map("agent", "1")])]);
    let (kube, name) = (life.site.kube.clone(), life.site.name().to_owned());
    let api_version = "admissionregistration.k8s.io/v1";
    let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["clusteraddons/status", "configmaps"]});
    kube.apply(&json!({
        "apiVersion": api_version, "kind": "ValidatingAdmissionPolicy", "metadata": {"name": name},
        "spec": {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": format!("request.namespace != '{name}'")}]},
    }));
    kube.apply(&json!({
        "apiVersion": api_version, "kind": "ValidatingAdmissionPolicyBinding", "metadata": {"name": name},
        "spec": {"policyName": name, "validationActions": ["Deny"]},
    }));
    eventually("the policy to hold", || {
        let probe = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "probe"}});
        kube.try_apply(&probe)
            .err()
            .ok_or("it allows the probe".to_owned())
    });

    life.begin(&v1);
    let addon = life.wait_until(|addon| addon["spec"]["clusterStack"] == v1.class_name());
    assert_eq!(addon["status"], json!(null));
    let agent = life.kube.get("ConfigMap", "agent");
    kube.delete("ValidatingAdmissionPolicyBinding", &name);
    life.settled();
    assert_eq!(life.kube.get("ConfigMap", "agent"), agent);
}

#[test]
fn a_lost_or_damaged_state_never_causes_a_prune() {
    for is_lost in [true, false] {
        let mut life = Life::new();
        let v1 = life.plain(
            "v1",
            &[
                ("cni", &[&map("agent", "1"), &map("old", "1")]),
                ("proxy", &[&map("proxy", "1")]),
            ],
        );
        let stages =
            "BeforeClusterUpgrade: [{name: proxy, action: delete}, {name: cni, action: apply}]";
        let v2 = life.release(
            "v2",
            Some(stages),
            &[
                ("cni", &[&map("agent", "2")]),
                ("proxy", &[&map("proxy", "1")]),
            ],
        );
        life.install(&v1);

        life.site.operator.kill();
        let name = format!("{}-state", life.cluster.addon());
        if is_lost {
            life.site.kube.delete("Secret", &name);
        } else {
            life.site
                .kube
                .patch("Secret", &name, &json!({"data": {"state.json.gz": "H4sI"}}));
        }
        life.move_to(&v2);
        life.site.operator.start();
        life.settled();
        life.wait_value("agent", "2");
        assert_eq!(life.kube.names("ConfigMap"), ["agent", "old", "proxy"]);
    }
}
