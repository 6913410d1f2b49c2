//! What happens to Cluster API while the operator is down.

use std::time::Duration;

use serde_json::json;

use super::{Team, await_worker, cluster, release};
use crate::support::capi::RealCapi;
use crate::support::kube::Kube;
use crate::support::providers::Providers;
use crate::support::status::is_true;
use crate::support::wait::{eventually, eventually_after};

/// Creates a Cluster of a class that is no release's, and upgrades it.
fn live_without_the_operator(capi: &RealCapi, kube: &Kube) {
    let name = kube.namespace();
    capi.installation.shell(&format!(
        "helm template other testdata/stacks/docker/cluster-class | kubectl apply -n {name} -f -"
    ));
    kube.apply(&cluster(name, "other-v1", "v1.33.1"));
    await_worker(kube, &json!("v1.33.1"));
    let patch = json!({"spec": {"topology": {"version": "v1.34.1"}}});
    eventually("the new version", || {
        kube.try_patch("Cluster", name, &patch)
            .map_err(|it| it.message)
    });
    await_worker(kube, &json!("v1.34.1"));
    kube.wait_until("Cluster", name, |it| is_true(it, "TopologyReconciled"));
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn clusters_of_other_classes_go_on_and_a_restarted_cluster_api_needs_the_hooks_removed() {
    let capi = RealCapi::start();
    let mut teams =
        ["Fail", "Ignore"].map(|policy| Team::on(capi, capi.installation.site(), policy));
    let [old, new] = ["v1.33.1", "v1.34.1"].map(|it| teams[0].offer(release(it, "v1", "addons")));
    teams[0].bring_up(&old, "v1.33.1");
    for team in &mut teams {
        team.site.operator.kill();
    }
    // Admission would refuse the change before any hook is asked.
    (teams[0].site.kube).delete("ValidatingWebhookConfiguration", teams[0].site.name());
    teams[0].move_to(&new, "v1.34.1");
    teams[0].await_topology("before-cluster-upgrade");
    let unselected = teams[0].site.kube.create_namespace("unselected");
    let _providers = Providers::start(&unselected);
    std::thread::scope(|scope| {
        for kube in [&unselected, &teams[1].site.kube] {
            scope.spawn(|| live_without_the_operator(capi, kube));
        }
    });
    assert_eq!(teams[0].control_plane_version(), "v1.33.1");

    capi.restart_core();
    eventually_after(Duration::from_mins(1), "Cluster API to give up", || {
        capi.core().exit_status().ok_or("it runs".to_owned())
    });
    assert!(
        capi.core()
            .log()
            .contains("ExtensionConfig registry warmup timed out")
    );
    for team in &teams {
        team.site.kube.delete("ExtensionConfig", team.site.name());
    }
    capi.restart_core();
    let patch = json!({"spec": {"topology": {"version": "v1.34.2"}}});
    eventually("the new version", || {
        (unselected.try_patch("Cluster", "unselected", &patch)).map_err(|it| it.message)
    });
    await_worker(&unselected, &json!("v1.34.2"));
}
