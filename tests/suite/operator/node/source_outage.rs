//! A change of leader while the source is down. Each pod has a cache of its own.

use serde_json::json;

use super::release_with_pods;
use crate::support::fleet::wave;
use crate::support::node::{BUSYBOX, MISSING_IMAGE, NodeSite, pods};
use crate::support::site::ADDON;
use crate::support::status::is_true;

#[test]
#[ignore = "needs a node: make test-node"]
fn a_new_leader_repairs_and_reverts_while_the_source_is_down() {
    let mut node = NodeSite::start();
    let fleet = &mut node.fleet;
    let good = fleet.offer(release_with_pods("v1", BUSYBOX));
    let [dev, prod] = fleet.bring_up(["dev", "prod"], &good);
    let (canary, other) = (fleet.kube(&dev), fleet.kube(&prod));
    pods::wait_running(&canary, 2, BUSYBOX);
    let waves = [wave("dev", json!({})), wave("prod", json!({}))];
    let spec = |deadline| json!({"waves": waves, "progressDeadline": deadline});
    let bad = fleet.offer(release_with_pods("v2", MISSING_IMAGE));
    fleet.roll_out(&bad, spec("10m"));
    pods::wait_pull_failure(&canary);

    fleet.site.github.go_down();
    let leader = node.operator.leader();
    node.operator.delete_now(&[&leader]);
    assert_ne!(node.operator.leader(), leader);

    other.delete("Deployment", "web");
    other.wait_for("Deployment", "web");
    pods::wait_running(&other, 2, BUSYBOX);

    fleet.roll_out(&bad, spec("3s"));
    fleet.await_reason("RolloutFailed");
    fleet.await_step(&dev, "Ended");
    pods::wait_running(&canary, 2, BUSYBOX);
    assert_eq!(fleet.applied(&dev), "34-v1 v1.34.1 1500");
    (fleet.site.kube).wait_until(ADDON, &dev.addon(), |it| is_true(it, "Healthy"));
}
