//! `clusterstack rollout` and `status --behind`.

use serde_json::json;

use super::{fleet, plain, two_waves, with};
use crate::operator::life::core;
use crate::operator::overview;
use crate::support::fleet::{NAME, release, rollout, with_objects};
use crate::support::kube::{describe, documents};
use crate::support::package_dir;
use crate::support::process::scratch;
use crate::support::site::{ADDON, ROLLOUT};

#[track_caller]
pub fn assert_has_line(printed: &str, words: &[&str]) {
    let has_all = |line: &str| words.iter().all(|word| line.contains(word));
    assert!(
        printed.lines().any(has_all),
        "no line with {words:?} in\n{printed}"
    );
}

#[test]
fn plan_says_who_moves_when_and_what_preflight_says_and_changes_nothing() {
    let (mut fleet, _) = fleet();
    let old = fleet.offer(release(32, "v1"));
    let between = fleet.offer(release(33, "v1"));
    let ([_, _], [prod1, prod2]) = (
        fleet.bring_up(["dev1", "dev2"], &old),
        fleet.bring_up(["prod1", "prod2"], &between),
    );
    let bad = fleet.offer(with_objects(
        release(34, "v2"),
        &core("Service", "dns", "spec: {ports: [{port: 99999}]}"),
    ));
    fleet.set(&prod2, &json!({"holdRollouts": true}));
    fleet.site.wait_ready(ADDON, &prod2.addon());
    let (folder, spec) = (
        scratch("plan"),
        two_waves(json!({"soak": "30m"}), json!({"requireApproval": true})),
    );
    let file = folder.path().join("rollout.yaml");
    let yaml = describe(&rollout(NAME, &bad, spec));
    let plan = |text: &str| {
        std::fs::write(&file, text).unwrap();
        fleet.command(&format!("plan -f {}", file.display()))
    };
    let everything = || {
        [
            fleet.site.kube.list(ADDON),
            fleet.site.kube.list("Cluster"),
            fleet.kube(&prod1).list("ConfigMap"),
        ]
    };
    let before = everything();

    let (status, printed) = plan(&yaml);
    assert_eq!(status, 1, "{printed}");
    assert_has_line(
        &printed,
        &[
            "dev1",
            "1-33-v1 (v1.33.1) > demo-staged-1-34-v2 (v1.34.1)",
            "now",
            "passes",
        ],
    );
    assert_has_line(&printed, &["dev2", "in batch 2"]);
    assert_has_line(
        &printed,
        &[
            "prod1",
            "after dev and 30m",
            "after approval",
            "REFUSED",
            "spec.ports[0].port",
        ],
    );
    assert_has_line(&printed, &["prod2", "ClusterHeld"]);
    assert_eq!(everything(), before);
    assert_eq!(fleet.site.kube.find(ROLLOUT, NAME), None);

    let (status, printed) = plan(&yaml.replace("soak", "soke"));
    assert!(
        status == 1 && printed.contains("has no field spec.waves[0].soke"),
        "{printed}"
    );
    let (_, behind) = overview::run(&fleet.site, "status --behind");
    assert_has_line(&behind, &["dev1", "1-32-v1", &bad.tag()]);
}

#[test]
fn a_watch_ends_with_1_when_the_rollout_stalls_and_with_0_when_it_is_done() {
    let (mut fleet, first) = fleet();
    fleet.bring_up(["dev", "prod"], &first);
    let bad = fleet.offer(with_objects(release(34, "v2"), "{{ fail \"broken\" }}"));
    let good = fleet.offer(release(34, "v3"));
    let watch = format!("status {NAME} --watch");
    assert_has_line(&fleet.command(&watch).1, &["does not exist"]);
    fleet.roll_out(&bad, with(plain(), "version", "v2"));
    let (status, printed) = fleet.command(&watch);
    assert_eq!(status, 1, "{printed}");
    assert_has_line(&printed, &["-dev: ClusterFailed", "broken"]);
    assert_has_line(
        &fleet.command(&format!("approve {NAME}")).1,
        &["has requireApproval"],
    );

    fleet.roll_out(&good, plain());
    let (status, printed) = fleet.command(&watch);
    assert_eq!(status, 0, "{printed}");
    assert_has_line(&printed, &["prod", "Passed", "1/1"]);
    assert_has_line(
        &fleet.command(&format!("plan {NAME}")).1,
        &["-prod", "at the target"],
    );
    let behind = fleet
        .site
        .operator
        .command(&["status", "--behind", "-n", fleet.site.name()]);
    assert_eq!(
        String::from_utf8_lossy(&behind.stderr),
        "no cluster is behind\n"
    );
}

#[test]
fn the_examples_of_the_docs_are_understood() {
    let (fleet, stack) = fleet();
    for page in ["rollouts.md", "clusterstackrollout.md", "git.md"] {
        let text = std::fs::read_to_string(package_dir().join("docs").join(page)).unwrap();
        let block = text
            .split("```yaml\n")
            .nth(1)
            .and_then(|it| it.split("```").next());
        let mut example = documents(block.unwrap()).remove(0);
        example["spec"]["stack"] = stack.series().into();
        example["spec"]["version"] = "v1".into();
        let name = fleet.site.kube.apply(&example)["metadata"]["name"].take();
        fleet.site.wait_ready(ROLLOUT, name.as_str().unwrap());
    }
}
