//! Upgrades, with Cluster API calling the hooks and both admissions having their say.

use serde_json::json;

use super::{Team, release, with_class_spec};
use crate::operator::reason;
use crate::support::stack::Stack;
use crate::support::status::is_true;
use crate::support::{package_dir, site::ADDON};

/// The release, with a wait that never ends before the chart of one stage.
fn stuck_in(stack: Stack, stage: &str, chart: &str) -> Stack {
    let step = format!("  {stage}:\n    - name: {chart}\n");
    let wait = "{objects: [{key: flag, apiVersion: v1, kind: ConfigMap, name: never}], conditions: has(flag.metadata)}";
    stack.replace(
        "clusteraddon.yaml",
        &step,
        &format!("{step}      waitForPreCondition: {wait}\n"),
    )
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn the_last_stage_waits_for_the_control_plane_and_then_for_the_workers() {
    let mut team = Team::new();
    let old = team.offer(release("v1.33.1", "v1", "old"));
    let new = team.offer(release("v1.34.1", "v1", "new"));
    team.bring_up(&old, "v1.33.1");
    team.providers.hold_control_plane(true);
    team.providers.hold_workers(true);
    team.move_to(&new, "v1.34.1");
    team.not_ready(&["waits for the control plane, which is at v1.33.1"]);
    team.await_topology("KubeadmControlPlane upgrading");

    team.providers.hold_control_plane(false);
    let waiting = team.not_ready(&["waits for the machines", "Machine ", "is at v1.33.1"]);
    assert_eq!(reason(&waiting, "Ready"), "WaitingForWorkers");
    assert_eq!(team.applied(), ["new v1.34.1", "old v1.33.1"]);
    team.providers.hold_workers(false);
    team.await_end(&new);
    assert_eq!(team.applied(), ["new v1.34.1"; 2]);
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn a_stuck_last_stage_is_left_for_a_fixed_release_of_a_later_patch() {
    let mut team = Team::new();
    let old = team.offer(release("v1.33.1", "v1", "old"));
    let stuck = team.offer(stuck_in(
        release("v1.34.1", "v1", "stuck"),
        "AfterClusterUpgrade",
        "storage",
    ));
    let fixed = team.offer(release("v1.34.3", "v2", "fixed"));
    team.bring_up(&old, "v1.33.1");
    let refusal = team.try_move(&fixed, "v1.34.1").unwrap_err();
    assert!(refusal.contains("is for v1.34.3"), "{refusal}");
    team.move_to(&stuck, "v1.34.1");
    team.await_topology("has(flag.metadata)");

    let refusal = team.try_move(&fixed, "v1.34.3").unwrap_err();
    assert!(refusal.contains("AfterClusterUpgrade"), "{refusal}");
    assert_eq!(team.try_move(&fixed, "v1.34.1"), Ok(()));
    team.await_end(&fixed);
    team.move_to(&fixed, "v1.34.3");
    team.await_end(&fixed);
    assert_eq!(team.applied(), ["fixed v1.34.3"; 2]);
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn two_minors_at_once_are_allowed_where_cluster_api_allows_them() {
    let mut team = Team::new();
    let old = team.offer(release("v1.32.1", "v1", "old"));
    let plain = team.offer(release("v1.34.1", "v1", "plain"));
    let versions = "{kubernetesVersions: [v1.32.1, v1.33.1, v1.34.1]}";
    let chained = team.offer(with_class_spec(
        release("v1.34.1", "v2", "chained"),
        versions,
    ));
    team.bring_up(&old, "v1.32.1");
    let refusal = team.try_move(&plain, "v1.34.1").unwrap_err();
    assert!(refusal.contains("version cannot be increased"), "{refusal}");

    assert_eq!(team.try_move(&chained, "v1.34.1"), Ok(()));
    team.await_end(&chained);
    assert_eq!(team.applied(), ["chained v1.34.1"; 2]);
}

#[test]
#[ignore = "needs CAPI_DIR"]
fn the_addons_wait_with_an_annotated_upgrade_and_the_owner_can_go_back() {
    const HOLD: &str = "before-upgrade.hook.cluster.cluster.x-k8s.io/backup";
    const UNCHECKED: &str = "unsafe.topology.cluster.x-k8s.io/disable-update-version-check";
    let mut team = Team::new();
    let old = team.offer(release("v1.33.1", "v1", "old"));
    let new = team.offer(release("v1.34.1", "v1", "new"));
    let stuck = team.offer(stuck_in(
        release("v1.34.1", "v2", "stuck"),
        "BeforeClusterUpgrade",
        "network",
    ));
    team.bring_up(&old, "v1.33.1");
    let (kube, name) = (&team.site.kube, team.site.name());
    let annotate = |key: &str, value: Option<&str>| {
        kube.patch(
            "Cluster",
            name,
            &json!({"metadata": {"annotations": {key: value}}}),
        )
    };

    team.move_to(&stuck, "v1.34.1");
    team.await_topology("has(flag.metadata)");
    assert!(
        team.try_move(&old, "v1.33.1")
            .unwrap_err()
            .contains("cannot be decreased")
    );
    let page = std::fs::read_to_string(package_dir().join("docs/upgrades.md")).unwrap();
    assert!(page.contains(UNCHECKED));
    annotate(UNCHECKED, Some(""));
    team.move_to(&old, "v1.33.1");
    annotate(UNCHECKED, None);
    team.await_end(&old);

    annotate(HOLD, Some(""));
    team.move_to(&new, "v1.34.1");
    team.await_topology(HOLD);
    team.not_ready(&[HOLD, "from v1.33.1 to v1.34.1"]);
    team.workload.delete("ConfigMap", "network");
    team.site.request_reconcile(ADDON, &team.addon());
    team.workload.wait_for("ConfigMap", "network");
    kube.wait_until(ADDON, &team.addon(), |it| is_true(it, "InSync"));
    assert_eq!(team.applied(), ["old v1.33.1"; 2]);
    assert_eq!(team.control_plane_version(), "v1.33.1");

    annotate(HOLD, None);
    team.await_end(&new);
    assert_eq!(team.applied(), ["new v1.34.1"; 2]);
}
