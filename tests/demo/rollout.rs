//! A good release that goes through its waves, and a bad one that stops at the canary.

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

    step("Publishing a good release, v2");
    let good = fleet.offer(release("v2"));
    run(fleet, "plan", "");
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
}
