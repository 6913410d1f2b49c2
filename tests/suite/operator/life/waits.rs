//! CEL waits, and health.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{Life, core, end_job, job, map, phases, workload};
use crate::operator::reason;
use crate::support::fleet::{Fleet, NAME, release, wave};
use crate::support::kube::Kube;
use crate::support::management::{any_fields_crd, shared_workload};
use crate::support::site::{ADDON, ROLLOUT, SECRET, Site};
use crate::support::status::{false_condition_message, is_ready, is_true};

const AGENT: &str =
    "{key: agent, apiVersion: apps/v1, kind: DaemonSet, name: agent, namespace: HOME}";

fn run_agents(life: &Life, ready: u32) {
    let generation = life.kube.get("DaemonSet", "agent")["metadata"]["generation"].clone();
    let status = json!({
        "observedGeneration": generation, "desiredNumberScheduled": 2, "currentNumberScheduled": 2,
        "updatedNumberScheduled": 2, "numberAvailable": ready, "numberReady": ready,
    });
    life.kube.patch_status("DaemonSet", "agent", &status);
}

#[test]
fn a_step_waits_for_its_own_condition_and_says_what_it_lacks() {
    let mut life = Life::new();
    let stages = format!(
        "AfterControlPlaneInitialized: [
          {{name: cni, action: apply, waitForPostCondition: {{objects: [{AGENT}], conditions: agent.status.numberReady > 0}}}},
          {{name: csi, action: apply, waitForPreCondition: {{
            objects: [{{key: flag, apiVersion: v1, kind: ConfigMap, name: flag, namespace: HOME}}],
            conditions: flag.data.go == 'yes'}}}}]"
    );
    let agent = workload("DaemonSet", "agent", "agent", "a");
    let v1 = life.release(
        "v1",
        Some(&stages),
        &[("cni", &[&agent]), ("csi", &[&map("disks", "1")])],
    );
    life.begin(&v1);

    let daemon_set = format!("DaemonSet {}/agent", life.site.name());
    let addon = life.is_false(
        "EvaluatedCEL",
        &["cni", "agent.status.numberReady > 0", &daemon_set],
    );
    assert_eq!(
        phases(&addon),
        ["cni waitingForPostCondition", "csi Pending"]
    );
    assert_eq!(
        (reason(&addon, "Ready"), is_true(&addon, "Stalled")),
        ("WaitingForCondition", false)
    );

    run_agents(&life, 1);
    let addon = life.not_ready(&["waitForPreCondition", "flag does not exist yet"]);
    assert_eq!(phases(&addon), ["cni done", "csi waitingForPreCondition"]);

    // A wait that has held is over, whatever happens then.
    run_agents(&life, 0);
    life.site.operator.restart();
    life.kube.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "flag"}, "data": {"a": "b"}}));
    life.not_ready(&["the field go is not there yet"]);
    assert_eq!(life.kube.find("ConfigMap", "disks"), None);

    life.kube
        .patch("ConfigMap", "flag", &json!({"data": {"go": "yes"}}));
    let addon = life.settled();
    assert!(is_true(&addon, "EvaluatedCEL") && !is_true(&addon, "Healthy"));
    life.kube.get("ConfigMap", "disks");
}

/// Creates a Secret, and a ConfigMap that lacks the key which the Secret names. Returns a wait for that key.
fn wait_for_secret_key(kube: &Kube) -> Value {
    kube.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"token": SECRET}}));
    kube.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "m"}, "data": {"a": "b"}}));
    let objects = [("s", "Secret"), ("m", "ConfigMap")].map(|(key, kind)| {
        json!({"key": key, "apiVersion": "v1", "kind": kind, "name": key, "namespace": kube.namespace()})
    });
    json!({"objects": objects, "conditions": "m.data[s.data.token] == 'on'"})
}

/// An expression sees a Secret's data in base64, which the site does not look for by itself.
#[track_caller]
fn assert_withheld(site: &Site, printed: String) {
    let objects = [ADDON, ROLLOUT, "Event"].map(|kind| json!(site.kube.list(kind)).to_string());
    for shown in objects.into_iter().chain([site.operator.log(), printed]) {
        assert!(!shown.contains(&BASE64_STANDARD.encode(SECRET)), "{shown}");
    }
}

#[test]
fn a_wait_does_not_show_a_key_that_it_takes_from_a_secret() {
    let mut life = Life::new();
    let wait = wait_for_secret_key(&life.kube);
    let stages = format!(
        "AfterControlPlaneInitialized: [{{name: cni, action: apply, waitForPreCondition: {wait}}}]"
    );
    let v1 = life.release("v1", Some(&stages), &[("cni", &[&map("one", "1")])]);
    life.begin(&v1);
    life.not_ready(&["m.data[s.data.token]", "is not there yet"]);
    let status = (life.site.operator).command(&["status", "--namespace", life.site.name()]);
    let printed = String::from_utf8(status.stdout).unwrap();
    assert!(printed.contains("m.data[s.data.token]"), "{printed}");
    assert_withheld(&life.site, printed);
    life.not_ready(&["its name is withheld"]);

    let key = BASE64_STANDARD.encode(SECRET);
    (life.kube).patch("ConfigMap", "m", &json!({"data": {key: "on"}}));
    life.settled();
}

#[test]
fn a_rollouts_check_does_not_show_a_key_that_it_takes_from_a_secret() {
    let mut fleet = Fleet::on(Site::start(), shared_workload());
    let [first, second] = ["v1", "v2"].map(|version| fleet.offer(release(34, version)));
    let [dev] = fleet.bring_up(["dev"], &first);
    let check = wait_for_secret_key(&fleet.kube(&dev));
    let waves = [wave("dev", json!({"checks": [check]}))];
    fleet.roll_out(&second, json!({"waves": waves}));
    fleet.await_step(&dev, "Finish");
    fleet.site.reconcile(ADDON, &dev.addon());
    // A rollout tells of a check once it has failed.
    fleet.roll_out(&second, json!({"waves": waves, "progressDeadline": "1s"}));
    (fleet.site).wait_not_ready(ROLLOUT, NAME, &["checks[0]", "is not there yet"]);
    let (_, printed) = fleet.command(&format!("status {NAME}"));
    assert!(printed.contains("m.data[s.data.token]"), "{printed}");
    assert_withheld(&fleet.site, printed);
}

#[test]
fn a_fixed_release_replaces_one_that_waits_for_ever() {
    let mut life = Life::new();
    let stuck = |stage: &str| {
        format!(
            "{stage}: [{{name: cni, action: apply, waitForPostCondition: {{conditions: 1 > 2}}}}]"
        )
    };
    let v1 = life.release(
        "v1",
        Some(&stuck("AfterControlPlaneInitialized")),
        &[("cni", &[&map("one", "1")])],
    );
    let v2 = life.plain("v2", &[("cni", &[&map("two", "2")])]);
    let v3 = life.release(
        "v3",
        Some(&stuck("BeforeClusterUpgrade")),
        &[("cni", &[&map("three", "3")])],
    );

    life.begin(&v1);
    life.not_ready(&["1 > 2"]);
    life.upgrade(&v2);
    assert_eq!(life.kube.names("ConfigMap"), ["two"]);

    life.move_to(&v3);
    life.not_ready(&["1 > 2"]);
    assert_eq!(life.kube.names("ConfigMap"), ["three", "two"]);
    life.upgrade(&v2);
    assert_eq!(life.kube.names("ConfigMap"), ["two"]);
}

#[test]
fn healthy_names_each_object_that_does_not_run_and_follows_it() {
    let mut life = Life::with(|site| _ = site.operator.flag("--drift-interval", "1s"));
    let group = format!("{}.example.org", life.site.name());
    let crd = serde_yaml::to_string(&any_fields_crd(&group, "v1", "Signer")).unwrap();
    let signer = core("Signer", "main", "").replacen("v1", &format!("{group}/v1"), 1);
    let agent = workload("DaemonSet", "agent", "agent", "a");
    let v1 = life.plain(
        "v1",
        &[("cni", &[&agent, &job("setup", "a", ""), &crd, &signer])],
    );
    life.install(&v1);
    life.is_false(
        "Healthy",
        &["agent has not been seen", "setup has not started"],
    );

    let sign = |status: &str| {
        let conditions = json!([{"type": "Ready", "status": status, "reason": "NoKey"}]);
        life.kube.patch(
            "Signer",
            "main",
            &json!({"status": {"conditions": conditions}}),
        );
    };
    run_agents(&life, 1);
    end_job(&life.kube, "setup", true);
    sign("False");
    let addon = life.is_false(
        "Healthy",
        &[
            "agent has 1 of 2 pods available",
            "main is not Ready (NoKey)",
        ],
    );
    assert!(
        is_ready(&addon)
            && !false_condition_message(&addon, "Healthy")
                .unwrap()
                .contains("setup")
    );

    run_agents(&life, 2);
    sign("True");
    life.wait_until(|addon| is_true(addon, "Healthy"));
    run_agents(&life, 0);
    life.is_false("Healthy", &["agent has 0 of 2"]);
}
