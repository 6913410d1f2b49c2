//! Copied Secrets under a rollout.

use serde_json::{Value, json};

use super::{await_token, copy, moves, set_overrides, token, token_from, write_token};
use crate::support::cluster::Cluster;
use crate::support::fleet::{Fleet, NAME, release, wave, with_objects};
use crate::support::management::shared_workload;
use crate::support::site::{ADDON, SECRET, Site};
use crate::support::stack::Stack;
use crate::support::status::is_true;

const CONFIG: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: config, namespace: HOME}, data: {token: '{{ (.Values.cloud).token }}'} }";

/// A cluster under a rollout, with a copy and a value of the Secret `old`.
fn fleet_with(spec: &Value) -> (Fleet<'static>, Stack, Cluster) {
    let mut fleet = Fleet::on(Site::start(), shared_workload());
    let stack = fleet.offer(with_objects(release(34, "v1"), CONFIG));
    let secrets = [copy("old", "cloud"), copy("old", "goes")];
    let overrides = json!([{"secrets": secrets, "valuesFrom": [token_from("old")]}]);
    set_overrides(&fleet.site, (&stack.series(), &stack), &overrides);
    write_token(&fleet.site.kube, "old", "1");
    let [dev] = fleet.bring_up(["dev"], &stack);
    fleet.roll_out(&stack, spec.clone());
    fleet.await_done(&stack);
    (fleet, stack, dev)
}

fn next_overrides() -> Value {
    json!([{"secrets": [copy("new", "cloud"), copy("new", "comes")], "valuesFrom": [token_from("new")]}])
}

#[test]
fn a_new_entry_waits_for_its_wave_and_its_secret_and_a_rotation_does_not() {
    let spec = json!({"waves": [wave("dev", json!({"requireApproval": true}))]});
    let (fleet, stack, dev) = fleet_with(&spec);
    let (site, kube) = (&fleet.site, fleet.kube(&dev));
    set_overrides(site, (&stack.series(), &stack), &next_overrides());
    fleet.await_reason("AwaitingApproval");

    site.kube.delete("Secret", "old");
    write_token(&site.kube, "old", "2");
    await_token(&kube, "cloud", "2");
    kube.wait_until("ConfigMap", "config", |it| {
        it["data"]["token"] == token("2")
    });
    site.kube.wait_until("Secret", "old", moves);
    site.wait_ready(ADDON, &dev.addon());

    let (status, printed) = fleet.command(&format!("plan {NAME}"));
    assert!(
        status == 0 && printed.contains("skipped as SecretNotFound: Secret new of"),
        "{printed}"
    );
    write_token(&site.kube, "new", "3");
    let (status, printed) = fleet.command(&format!("plan {NAME} --diff"));
    assert!(status == 0 && !printed.contains(SECRET), "{printed}");
    for (verb, name) in [
        ("change", "/cloud"),
        ("add", "/comes"),
        ("prune", "/goes"),
        ("change", "/config"),
    ] {
        let mut lines = printed.lines();
        assert!(
            lines.any(|it| it.contains(verb) && it.contains(name)),
            "{verb} {name}:\n{printed}"
        );
    }

    site.kube.delete("Secret", "new");
    fleet.steer("approve");
    fleet.await_blocker(&dev, "SecretNotFound");
    await_token(&kube, "cloud", "2");
    write_token(&site.kube, "new", "3");
    fleet.await_step(&dev, "Done");
    await_token(&kube, "cloud", "3");
    assert_eq!(kube.names("Secret"), ["cloud", "comes", "key"]);
}

#[test]
fn a_revert_brings_back_the_earlier_copies_with_their_present_values() {
    let mut spec = json!({"waves": [wave("dev", json!({}))]});
    let (fleet, stack, dev) = fleet_with(&spec);
    let (site, kube) = (&fleet.site, fleet.kube(&dev));
    let uid = kube.get("Secret", "goes")["metadata"]["uid"].take();
    write_token(&site.kube, "new", "new");
    let mut bad = next_overrides();
    bad[0]["values"] = json!({"cni": {"agent": true}});
    set_overrides(site, (&stack.series(), &stack), &bad);
    kube.wait_for("Deployment", "agent");
    await_token(&kube, "cloud", "new");
    await_token(&kube, "comes", "new");
    write_token(&site.kube, "old", "2");
    await_token(&kube, "goes", "2");

    spec["progressDeadline"] = "3s".into();
    fleet.roll_out(&stack, spec);
    fleet.await_reason("RolloutFailed");
    fleet.await_step(&dev, "Ended");
    (site.kube).wait_until(ADDON, &dev.addon(), |it| is_true(it, "Healthy"));
    await_token(&kube, "cloud", "2");
    assert_eq!(kube.names("Secret"), ["cloud", "goes", "key"]);
    assert_eq!(kube.get("Secret", "goes")["metadata"]["uid"], uid);
}
