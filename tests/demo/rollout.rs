//! A good release that goes through its waves, a bad one that stops at the canary, and an undo.

use std::path::Path;

use serde_json::json;

use crate::show::{kubectl, step, transcript};
use crate::support::fleet::{Fleet, NAME, release, wave, with_agent};
use crate::support::site::ADDON;
use crate::support::status::is_true;

pub fn demonstrate(fleet: &mut Fleet, on_management: &Path) {
    let run = |fleet: &Fleet, verb: &str, flags: &str| {
        let arguments = format!("{verb} {NAME}{flags}");
        let (status, printed) = fleet.command(&arguments);
        transcript(&format!("clusterstack rollout {arguments}"), &printed);
        status
    };
    let release = |version| release(34, version).named("fleet");

    step(
        "Creating a canary and two more Clusters of another stack, and a rollout that is suspended",
    );
    let first = fleet.offer(release("v1"));
    let clusters = fleet.bring_up(["canary", "main1", "main2"], &first);
    let waves = [
        wave("canary", json!({"soak": "2s"})),
        wave("main", json!({"requireApproval": true})),
    ];
    fleet.roll_out(&first, json!({"waves": waves, "progressDeadline": "5s"}));
    fleet.steer("suspend");

    step(
        "Giving one Cluster of the second wave a value of its own, and publishing a good release, v2",
    );
    fleet.set(&clusters[2], &json!({"values": {"cni": {"mtu": 9000}}}));
    fleet.await_applied(&clusters[2], "34-v1 v1.34.1 9000");
    fleet.site.wait_ready(ADDON, &clusters[2].addon());
    let good = fleet.offer(release("v2"));
    run(fleet, "plan", "");
    assert_eq!(run(fleet, "plan", " --diff"), 0);
    run(fleet, "resume", "");
    fleet.await_reason("AwaitingApproval");
    run(fleet, "status", "");
    run(fleet, "approve", "");
    assert_eq!(run(fleet, "status", " --watch"), 0);

    step("Publishing a bad release, v3: it adds a Deployment that never becomes available");
    fleet.offer(with_agent(release("v3")));
    fleet.await_step(&clusters[0], "Addons");
    assert_eq!(run(fleet, "status", " --watch"), 1);

    step("The canary has v2 again, and no Cluster was written");
    fleet.await_step(&clusters[0], "Ended");
    (fleet.site.kube).wait_until(ADDON, &clusters[0].addon(), |it| is_true(it, "Healthy"));
    for cluster in &clusters {
        assert_eq!(fleet.class_of(cluster), good.class_name());
        assert_eq!(fleet.kube(cluster).find("Deployment", "agent"), None);
    }
    kubectl(on_management, "get clusterstackrollouts");
    kubectl(on_management, "get clusteraddons");

    step("A bug is found in v2 too: taking every cluster back to v1, through the same waves");
    assert_eq!(run(fleet, "undo", " --to v1"), 0);
    fleet.await_reason("AwaitingApproval");
    run(fleet, "approve", "");
    assert_eq!(run(fleet, "status", " --watch"), 0);
    for cluster in &clusters {
        assert_eq!(fleet.class_of(cluster), first.class_name());
    }
}
