//! Reverts, judged by the pods that run afterwards.

use serde_json::json;

use super::release_with_pods;
use crate::support::fleet::wave;
use crate::support::kube::{items, text};
use crate::support::node::{BUSYBOX, BUSYBOX_2, MISSING_IMAGE, NodeSite, pods};
use crate::support::site::ADDON;
use crate::support::status::{false_condition_message, is_true};

#[test]
#[ignore = "needs a node: make test-node"]
fn a_release_whose_image_cannot_be_pulled_is_reverted_and_the_earlier_pods_run() {
    let mut node = NodeSite::start();
    let fleet = &mut node.fleet;
    let good = fleet.offer(release_with_pods("v1", BUSYBOX));
    let [dev] = fleet.bring_up(["dev"], &good);
    let kube = fleet.kube(&dev);
    pods::wait_running(&kube, 2, BUSYBOX);
    let earlier = kube.names("Pod");

    let spec = |deadline| json!({"waves": [wave("dev", json!({}))], "progressDeadline": deadline});
    let bad = fleet.offer(release_with_pods("v2", MISSING_IMAGE));
    fleet.roll_out(&bad, spec("10m"));
    assert_eq!(pods::image(&pods::wait_pull_failure(&kube)), MISSING_IMAGE);
    fleet.roll_out(&bad, spec("3s"));

    let failed = fleet.await_reason("RolloutFailed");
    let message = false_condition_message(&failed, "Ready").unwrap();
    assert!(message.contains("web"), "{message}");
    fleet.await_step(&dev, "Ended");
    pods::wait_running(&kube, 2, BUSYBOX);
    assert_eq!(kube.names("Pod"), earlier);
    assert_eq!(fleet.class_of(&dev), good.class_name());
    let addon = (fleet.site.kube).wait_until(ADDON, &dev.addon(), |it| is_true(it, "Healthy"));
    let history = items(&addon["status"]["history"]).iter();
    let outcomes: Vec<_> = history.map(|it| text(&it["outcome"])).collect();
    assert_eq!(outcomes, ["Succeeded", "Reverted", "Succeeded"]);

    let mended = fleet.offer(release_with_pods("v3", BUSYBOX_2));
    fleet.roll_out(&mended, spec("10m"));
    fleet.await_done(&mended);
    pods::wait_running(&kube, 2, BUSYBOX_2);
}
