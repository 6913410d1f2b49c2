//! States and a rollout's progress that hold the stack's settings themselves, as `testdata/inline-settings` has them.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{SETTINGS, assert_repairs, await_stored, read_state, replace_pod, two_waves};
use crate::operator::released::read_all;
use crate::support::api_server::ApiServer;
use crate::support::cluster::Cluster;
use crate::support::fleet::{Fleet, NAME, release};
use crate::support::kube::{Kube, documents, text};
use crate::support::management::{ClusterApi, Management};
use crate::support::package_dir;
use crate::support::site::{ADDON, RELEASE, ROLLOUT, STACK, Site};
use crate::support::stack::{read_folder, write_folder};

fn fixture(name: &str) -> PathBuf {
    package_dir().join("testdata/inline-settings").join(name)
}

fn fleet_on(workload: &ApiServer) -> Fleet<'_> {
    let site = Site::prepare_in(Management::fresh(ClusterApi::V1beta2), "inline");
    Fleet::on(site, workload)
}

fn spec(deadline: &str) -> Value {
    let mut spec = two_waves(json!({}));
    spec["progressDeadline"] = deadline.into();
    spec
}

fn progress(kube: &Kube) -> Value {
    let rollout = kube.get(ROLLOUT, NAME);
    text(&rollout["metadata"]["annotations"]["clusterstack.x-k8s.io/progress"])
        .parse()
        .unwrap()
}

#[test]
fn inline_settings_move_to_the_store_in_the_middle_of_a_rollout() {
    let (server, stack) = (ApiServer::audited(), release(34, "v1"));
    let mut fleet = fleet_on(&server);
    for (server, file) in [
        (&fleet.site.management.server, "management.yaml"),
        (&server, "workload.yaml"),
    ] {
        for object in documents(&fs::read_to_string(fixture(file)).unwrap()) {
            server.restore(&object);
        }
    }
    fleet
        .site
        .repository
        .publish(&stack.tag(), read_folder(&fixture("assets")));
    let kube = fleet.site.kube.clone();
    let clusters = ["inline-dev", "inline-prod"].map(|name| {
        let cluster = Cluster::new(&kube, ClusterApi::V1beta2, name, &stack.class_name());
        cluster.write_kubeconfig(&fleet.kubeconfig);
        cluster
    });
    let facts = |cluster: &Cluster| {
        let history = read_state(&kube, cluster)["history"].take();
        let names: Vec<_> = history["revisions"].as_object().unwrap().keys().collect();
        json!([names, history["applied"], history["attempts"]])
    };
    let (before, earlier) = (clusters.each_ref().map(facts), progress(&kube));
    assert!(earlier["version"] == 1 && earlier.to_string().contains("addonValues"));

    fleet.site.operator.start();
    await_stored(&kube, SETTINGS, 2);
    for cluster in &clusters {
        let state = format!("{}-state", cluster.addon());
        kube.wait_until("Secret", &state, |it| {
            it["metadata"]["annotations"].is_object()
        });
        assert!(
            !read_state(&kube, cluster)
                .to_string()
                .contains("addonValues")
        );
    }
    fleet.site.reconcile(RELEASE, &stack.tag());
    fleet.site.reconcile(ROLLOUT, NAME);
    let now = progress(&kube);
    assert!(
        now["version"] == 2 && !now.to_string().contains("addonValues"),
        "{now}"
    );
    for field in ["created", "target", "attempt", "passed", "waves"] {
        assert_eq!(now[field], earlier[field], "{field}");
    }
    assert_eq!(clusters.each_ref().map(facts), before);
    assert_eq!(server.writes(), [""; 0]);

    fleet.site.github.go_down();
    replace_pod(&mut fleet.site);
    let [dev, prod] = &clusters;
    assert_repairs(&fleet.kube(prod), "cni");
    let [new] = fleet.bring_up(["prod2"], &stack);
    assert_eq!(fleet.applied(dev), "34-v1 v1.34.1 9000");
    fleet.roll_out(&stack, spec("3s"));
    fleet.await_reason("RolloutFailed");
    for cluster in [dev, prod, &new] {
        fleet.await_applied(cluster, "34-v1 v1.34.1 1400");
    }
}

#[test]
#[ignore = "rewrites testdata/inline-settings, with the binary in CLUSTERSTACK_BIN"]
fn record_what_an_operator_writes() {
    assert!(
        std::env::var_os("CLUSTERSTACK_BIN").is_some(),
        "name the released binary"
    );
    let server = ApiServer::start();
    let mut fleet = fleet_on(&server);
    fleet.site.operator.start();
    let stack = fleet.offer(release(34, "v1"));
    let overrides = json!([{"values": {"cni": {"ratio": 0.1, "empty": {}}}}]);
    let settings = json!({"addonValues": {"cni": {"mtu": 1400}}, "addonOverrides": overrides});
    fleet
        .site
        .kube
        .patch(STACK, &stack.series(), &json!({"spec": settings}));
    fleet.site.reconcile(RELEASE, &stack.tag());
    let [dev, prod] = fleet.bring_up(["dev", "prod"], &stack);
    fleet.roll_out(&stack, spec("1h"));
    fleet.await_done(&stack);
    fleet.set_values(&stack, &json!({"mtu": 9000, "agent": true}));
    fleet.kube(&dev).wait_for("Deployment", "agent");
    fleet.site.reconcile(ADDON, &dev.addon());
    fleet.site.operator.terminate();

    let ours = [STACK, RELEASE, ROLLOUT, ADDON, "Secret"];
    let class = [
        "ClusterClass",
        "DemoClusterTemplate",
        "DemoControlPlaneTemplate",
    ];
    let kinds = [
        &ours[..],
        &class,
        &["Cluster", "DemoCluster", "DemoControlPlane"],
    ]
    .concat();
    let managed = read_all(&fleet.site.kube, &kinds, |it| !it.ends_with("-kubeconfig"));
    let is_ours = |name: &str| name == "kube-system" || name.starts_with("inline-");
    let mut addons = read_all(&server.kube("default"), &["Namespace"], is_ours);
    for cluster in [&dev, &prod] {
        addons += "---\n";
        addons += &read_all(
            &fleet.kube(cluster),
            &["ConfigMap", "Secret", "Deployment"],
            |_| true,
        );
    }
    write_folder(&fixture("assets"), &stack.pack());
    fs::write(fixture("management.yaml"), managed).unwrap();
    fs::write(fixture("workload.yaml"), addons).unwrap();
}
