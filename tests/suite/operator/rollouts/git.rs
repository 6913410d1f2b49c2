//! Clusters that Git owns: `clusterWrites: External`, `rollout next` and admission.

use std::fs;

use serde_json::{Value, json};

use super::commands::assert_has_line;
use super::{two_waves, with};
use crate::operator::{reason, wait_event};
use crate::support::cluster::Cluster;
use crate::support::fleet::{Fleet, NAME, release, with_objects};
use crate::support::https::TlsEndpoint;
use crate::support::installation::Installation;
use crate::support::kube::{documents, items};
use crate::support::management::shared_workload;
use crate::support::process::scratch;
use crate::support::site::{ADDON, ROLLOUT, Site};
use crate::support::stack::Stack;
use crate::support::wait::eventually;

/// Gives the operator the chart's rights, without that to write Clusters.
fn forbid_cluster_writes(installation: &Installation, site: &Site) {
    let (kube, name) = (&site.kube, site.name());
    let mut rules = kube.get("ClusterRole", "clusterstack")["rules"].take();
    for rule in rules.as_array_mut().unwrap() {
        if rule["resources"] == json!(["clusters"]) {
            rule["verbs"] = json!(["get", "list", "watch"]);
        }
    }
    kube.apply(&json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules}));
    let token = installation.shell(&format!(
        "kubectl create serviceaccount reader -n {name} >&2
         kubectl create clusterrolebinding {name} --clusterrole {name} --serviceaccount {name}:reader >&2
         kubectl create clusterrolebinding {name}-crds --clusterrole clusterstack-crds --serviceaccount {name}:reader >&2
         kubectl create token reader -n {name}"
    ));
    let mut kubeconfig = installation.kubeconfig();
    kubeconfig["users"][0]["user"]["token"] = token.trim().into();
    site.operator.use_kubeconfig(&kubeconfig);
}

fn manifest(cluster: &Cluster, stack: &Stack) -> String {
    format!(
        "# {0}\r\napiVersion: cluster.x-k8s.io/v1beta2\r\nkind: Cluster\r\nmetadata: {{name: {0}}}\r\nspec:\r\n  topology:\r\n    \
         classRef: {{name: '{1}'}}  # the release\r\n    version: \"v{2}.1\"\r\n",
        cluster.name,
        stack.class_name(),
        stack.kubernetes
    )
}

fn commit(fleet: &Fleet, manifest: &str) -> Result<(), String> {
    let object = documents(manifest).remove(0);
    let name = object["metadata"]["name"].as_str().unwrap();
    (fleet.site.kube.try_patch("Cluster", name, &object)).map_err(|it| it.message)
}

fn next(fleet: &Fleet) -> Vec<Value> {
    let (status, printed) = fleet.command(&format!("next {NAME} -o json"));
    assert_eq!(status, 0, "{printed}");
    items(&printed.parse::<Value>().unwrap()["items"]).to_vec()
}

fn external() -> Value {
    with(
        two_waves(json!({}), json!({"requireApproval": true})),
        "clusterWrites",
        "External",
    )
}

#[test]
fn commits_are_staged_without_the_right_to_write_clusters() {
    let installation = Installation::shared();
    let mut site = installation.site();
    forbid_cluster_writes(installation, &site);
    site.operator.start();
    let mut fleet = Fleet::on(site, shared_workload());
    let old = fleet.offer(release(33, "v1"));
    let [dev, prod] = fleet.bring_up(["dev", "prod"], &old);
    let bad = fleet.offer(with_objects(release(34, "v1"), "{{ fail \"broken\" }}"));
    fleet.roll_out(&bad, external());
    fleet.await_reason("RolloutFailed");
    assert_eq!(next(&fleet), [Value::Null; 0]);

    let good = fleet.offer(release(34, "v2"));
    fleet.await_reason("AwaitingCommit");
    (fleet.site.kube).wait_until(ADDON, &dev.addon(), |it| {
        reason(it, "Ready") == "AwaitingCommit"
    });
    assert_eq!(fleet.applied(&dev), "34-v2 v1.34.1 1500");
    let awaited = json!({"namespace": fleet.site.name(), "name": dev.name, "wave": "dev", "class": good.class_name(), "version": "v1.34.1"});
    assert_eq!(next(&fleet), [awaited]);
    let shown = fleet.command(&format!("status {NAME}")).1;
    assert_has_line(
        &shown,
        &[
            &dev.name,
            "Cluster",
            "waits for someone to give the Cluster",
        ],
    );

    let folder = scratch("git");
    let (file, write) = (
        folder.path().join("all.yaml"),
        format!("next {NAME} --write {}", folder.path().display()),
    );
    let (status, printed) = fleet.command(&write);
    assert_eq!(status, 1, "{printed}");
    assert_has_line(&printed, &["error: Cluster", &dev.name]);
    let both = |stack| [manifest(&dev, stack), manifest(&prod, &old)].join("---\r\n");
    // The second was committed for an earlier target, and never applied.
    for (stack, told) in [(&old, "wrote"), (&bad, "wrote"), (&good, "has it already")] {
        fs::write(&file, both(stack)).unwrap();
        let (status, printed) = fleet.command(&write);
        assert!(status == 0 && printed.contains(told), "{printed}");
        assert_eq!(fs::read_to_string(&file).unwrap(), both(&good));
    }
    let reverted = both(&release(32, "v1"));
    fs::write(&file, &reverted).unwrap();
    assert_eq!(fleet.command(&write).0, 1);
    assert_eq!(fs::read_to_string(&file).unwrap(), reverted);
    commit(&fleet, &manifest(&dev, &good)).unwrap();
    fleet.await_reason("AwaitingApproval");

    // Without admission nothing can stop this, so it is named.
    commit(&fleet, &manifest(&prod, &good)).unwrap();
    fleet.await_blocker(&prod, "AheadOfWave");
    wait_event(
        &fleet.site,
        ROLLOUT,
        NAME,
        "Warning",
        &[&prod.name, "before its wave"],
    );
    fleet.steer("approve");
    assert!(fleet.await_done(&good)["status"]["blockers"].is_null());
}

#[test]
fn admission_refuses_a_commit_that_is_ahead_of_its_wave() {
    let (installation, endpoint) = (Installation::shared(), TlsEndpoint::new());
    let mut site = installation.site();
    site.operator
        .flag("--webhook-cert-dir", &endpoint.folder())
        .flag("--webhook-port", &endpoint.port.to_string())
        .start();
    let values = "--set admission.enabled=true,admission.failurePolicy=Fail";
    installation.register(&site, "ValidatingWebhookConfiguration", &endpoint, values);
    let mut fleet = Fleet::on(site, shared_workload());
    let old = fleet.offer(release(34, "v1"));
    let [dev, prod] = fleet.bring_up(["dev", "prod"], &old);
    eventually("the webhook", || {
        let wrong = manifest(&prod, &old).replace("v1.34.1", "v1.20.0");
        let object = documents(&wrong).remove(0).to_string();
        let tried = installation.shell(&format!(
            "kubectl patch cluster {} -n {} --type merge --dry-run=server -p '{object}' 2>&1 || true",
            prod.name,
            fleet.site.name()
        ));
        tried.contains("denied").then_some(()).ok_or(tried)
    });
    let new = fleet.offer(release(34, "v2"));
    fleet.roll_out(&new, external());
    fleet.await_reason("AwaitingCommit");
    let (status, printed) = fleet.command(&format!("plan {NAME}"));
    assert_eq!(status, 0, "{printed}");
    assert_has_line(&printed, &[&prod.name, "passes"]);

    commit(&fleet, &manifest(&dev, &new)).unwrap();
    fleet.await_reason("AwaitingApproval");
    let refusal = commit(&fleet, &manifest(&prod, &new)).unwrap_err();
    assert!(refusal.contains("AheadOfWave: rollout fleet"), "{refusal}");
    fleet.steer("approve");
    fleet.await_reason("AwaitingCommit");
    commit(&fleet, &manifest(&prod, &new)).unwrap();
    fleet.await_done(&new);
}
