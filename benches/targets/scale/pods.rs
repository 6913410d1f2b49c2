//! The memory that proving a large DaemonSet takes.

use std::thread::scope;

use serde_json::{Value, json};

use crate::figure::Figure;
use crate::support::api_server::ApiServer;
use crate::support::fleet::{Fleet, release, wave, with_objects};
use crate::support::kube::Kube;
use crate::support::site::{ADDON, Site};
use crate::support::status::is_true;

const PODS: usize = 5000;
const DAEMON: &str = "
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: HOME}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {containers: [{name: main, image: 'agent:VERSION'}]}
";

pub fn daemon_set() -> Vec<Figure> {
    let server = ApiServer::audited();
    let mut fleet = Fleet::on(Site::start(), &server);
    let [first, second] = ["v1", "v2"].map(|it| {
        fleet.offer(with_objects(
            release(34, it),
            &DAEMON.replace("VERSION", it),
        ))
    });
    let [dev] = fleet.bring_up(["dev"], &first);
    let kube = fleet.kube(&dev);
    report(&kube, PODS);
    (fleet.site.kube).wait_until(ADDON, &dev.addon(), |it| is_true(it, "Healthy"));
    create_pods(&kube);
    println!(
        "  one pod: {} bytes",
        kube.get("Pod", "agent-0").to_string().len()
    );

    let before = fleet.site.operator.memory("VmRSS");
    let spec = json!({"waves": [wave("dev", json!({}))], "stableFor": "1m"});
    fleet.roll_out(&second, spec);
    kube.wait_until("DaemonSet", "agent", |it| it["metadata"]["generation"] == 2);
    for updated in (0..=PODS).step_by(50) {
        report(&kube, updated);
    }
    fleet.await_done(&second);
    let requests = server.requests();
    let pages = requests
        .iter()
        .filter(|it| it.uri.contains("/pods?"))
        .count();
    assert!(
        pages >= 2 * PODS / 250,
        "the pods were not read twice: {pages} pages"
    );
    println!("  pages of pods read: {pages}");
    let growth = fleet.site.operator.memory("VmHWM") - before;
    vec![Figure::at_most("proving 5,000 pods", "MiB", growth, 32.0)]
}

fn report(kube: &Kube, updated: usize) {
    let status = json!({
        "observedGeneration": kube.get("DaemonSet", "agent")["metadata"]["generation"],
        "desiredNumberScheduled": PODS,
        "currentNumberScheduled": PODS,
        "updatedNumberScheduled": updated,
        "numberAvailable": PODS,
        "numberReady": PODS,
    });
    kube.patch_status("DaemonSet", "agent", &status);
}

fn create_pods(kube: &Kube) {
    kube.apply(
        &json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}),
    );
    let uid = kube.get("DaemonSet", "agent")["metadata"]["uid"].take();
    let owner = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": uid});
    // These give a pod the size of one of Cilium's.
    let variables =
        (0..100).map(|it| json!({"name": format!("VARIABLE_{it}"), "value": "x".repeat(40)}));
    let container = json!({"name": "main", "image": "agent", "env": variables.collect::<Value>()});
    let status = json!({
        "phase": "Running",
        "conditions": [{"type": "Ready", "status": "True"}],
        "containerStatuses": [{"name": "main", "image": "agent", "imageID": "", "ready": true, "restartCount": 0}],
    });
    let create = |number: usize| {
        let name = format!("agent-{number}");
        let metadata =
            json!({"name": name, "labels": {"app": "agent"}, "ownerReferences": [owner]});
        kube.create(
            &json!({"kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}),
        );
        kube.patch_status("Pod", &name, &status);
    };
    scope(|scope| {
        for first in 0..4 {
            scope.spawn(move || (first..PODS).step_by(4).for_each(create));
        }
    });
}
