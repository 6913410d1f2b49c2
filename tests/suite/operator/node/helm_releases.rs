//! A release's way from Helm to the operator and out of the cluster, judged by its pods.

use serde_json::{Value, json};

use super::{release_of, workload};
use crate::support::helm::Helm;
use crate::support::kube::Kube;
use crate::support::node::{BUSYBOX, NodeSite, pods};
use crate::support::site::{ADDON, RELEASE, STACK};
use crate::support::status::is_true;
use crate::support::wait::eventually;

/// A Service, and a `pre-delete` Job that succeeds only if a pod still answers there some seconds after its start.
fn farewell() -> String {
    format!(
        "apiVersion: v1
kind: Service
metadata: {{name: web, namespace: HOME}}
spec: {{selector: {{app: web}}, ports: [{{port: 8080}}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {{name: farewell, namespace: HOME, annotations: {{helm.sh/hook: pre-delete}} }}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers: [{{name: main, image: '{BUSYBOX}', command: [sh, -c, 'sleep 3; wget -qO- http://$WEB_SERVICE_HOST:8080']}}]"
    )
}

fn containers(kube: &Kube) -> Vec<Value> {
    let id = |pod: &Value| pod["status"]["containerStatuses"][0]["containerID"].clone();
    pods::wait_running(kube, 2, BUSYBOX)
        .iter()
        .map(id)
        .collect()
}

#[test]
#[ignore = "needs a node: make test-node"]
fn an_adoption_restarts_no_pod_and_a_pre_delete_job_runs_before_the_pods_go() {
    let mut node = NodeSite::start();
    let home = format!("{}-dev", node.fleet.site.name());
    let objects = [
        workload("Deployment", "web", BUSYBOX, "", ""),
        workload("DaemonSet", "agent", BUSYBOX, "", ""),
        farewell(),
    ];
    let settings =
        format!("charts: {{cni: {{releaseName: addon, namespace: {home}}}}}\naddonStages:");
    let [v1, v2] = ["v1", "v2"].map(|version| {
        let stack = release_of(version, &objects)
            .replace("metadata.yaml", "versions:", "helm: 3\nversions:")
            .replace("clusteraddon.yaml", "addonStages:", &settings);
        node.fleet.offer(stack)
    });
    let (fleet, helm) = (&node.fleet, Helm::new(node.server(), "addon", &home));
    helm.deploy(&v1.folder("cluster-addon/cni"), &format!("home: {home}"))
        .unwrap();
    let (site, kube) = (&fleet.site, &helm.kube);
    let before = containers(kube);

    (site.kube).patch(
        STACK,
        &v1.series(),
        &json!({"spec": {"adoptHelmReleases": true}}),
    );
    (site.kube).wait_until(RELEASE, &v1.tag(), |it| {
        it["spec"]["adoptHelmReleases"] == true
    });
    let [mut dev] = fleet.bring_up(["dev"], &v1);
    (site.kube).wait_until(ADDON, &dev.addon(), |it| is_true(it, "Healthy"));
    helm.command(&["uninstall", "addon"]).unwrap_err();
    assert_eq!(containers(kube), before);

    dev.class = v2.class_name();
    site.kube.apply(&dev.object());
    (site.kube).wait_until(ADDON, &dev.addon(), |it| {
        it["spec"]["clusterStack"] == dev.class && is_true(it, "Healthy")
    });
    assert_eq!(containers(kube), before);

    fleet.set(&dev, &json!({"disabledCharts": ["cni"]}));
    kube.wait_for("Job", "farewell");
    eventually("the pods to go", || {
        let left = kube.list("Pod");
        left.is_empty()
            .then_some(())
            .ok_or_else(|| pods::table(&left))
    });
    let has_completed =
        |it: &Value| it["involvedObject"]["name"] == "farewell" && it["reason"] == "Completed";
    assert!(kube.list("Event").iter().any(has_completed));
}
