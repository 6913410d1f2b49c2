use proptest::prelude::*;

use super::*;
use crate::release::fixture::{Fixture, assert_starts};

const FULL: &str = "\
apiVersion: clusteraddonconfig.x-k8s.io/v1alpha1
addonStages:
  AfterControlPlaneInitialized:
    - name: csi
      action: apply
    - name: cni
      action: apply
  BeforeClusterUpgrade:
    - name: cni
      action: apply
      waitForPostCondition:
        objects:
          - {key: agent, apiVersion: apps/v1, kind: DaemonSet, name: cni, namespace: kube-system}
        conditions: agent.status.numberReady > 0
    - name: retired
      action: delete
";

fn release(text: &str) -> Fixture {
    Fixture::multi_stage().with(STAGES, text)
}

#[test]
fn steps_keep_their_order_and_waits_and_may_delete_an_absent_folder() {
    assert_eq!(release(FULL).findings(), Findings::default());
    let release = release(FULL).load();
    let first = release.steps(Stage::AfterControlPlaneInitialized);
    assert!(first.iter().map(|step| &step.name).eq(["csi", "cni"]));
    let [cni, retired] = release.steps(Stage::BeforeClusterUpgrade) else {
        panic!("expected two steps");
    };
    let wait = cni.wait_for_post_condition.as_ref().unwrap();
    assert_eq!(wait.conditions, "agent.status.numberReady > 0");
    assert_eq!(wait.objects[0].kind, "DaemonSet");
    assert_eq!(retired.action, Action::Delete);
    assert_eq!(release.steps(Stage::AfterClusterUpgrade), []);
}

#[test]
fn anchors_merges_empty_stages_and_empty_waits_are_understood() {
    let release = release(
        "addonStages:
          AfterControlPlaneInitialized: &all
            - &cni {name: cni, action: apply, waitForPreCondition: {}, waitForPostCondition: }
            - {<<: *cni, name: csi}
          BeforeClusterUpgrade: *all
          AfterClusterUpgrade:",
    )
    .load();
    let steps = release.steps(Stage::BeforeClusterUpgrade);
    assert!(steps.iter().map(|step| &step.name).eq(["cni", "csi"]));
    assert_eq!(steps[1].wait_for_pre_condition, None);
    assert_eq!(steps[1].wait_for_post_condition, None);
}

#[test]
fn a_step_without_a_folder_names_its_line_and_the_folders() {
    let faults = release(&FULL.replacen("csi", "storage", 1))
        .unbundled()
        .err();
    assert_eq!(
        faults.unwrap().to_string(),
        "clusteraddon.yaml:4: the addon asset has no folder \"storage\" with a Chart.yaml; \
         its chart folders: cni, csi"
    );
}

#[test]
fn a_malformed_file_names_its_line() {
    for (from, to, fault) in [
        ("    - name: csi", "\t- name: csi", "clusteraddon.yaml:4: "),
        (
            "addonStages",
            "x-stages",
            "clusteraddon.yaml: missing field `addonStages`",
        ),
        (
            "action: delete",
            "action: remove",
            "clusteraddon.yaml:16: addonStages.BeforeClusterUpgrade.1.action: unknown variant `remove`",
        ),
        (
            "      action: delete\n",
            "",
            "clusteraddon.yaml:15: addonStages.BeforeClusterUpgrade.1: missing field `action`",
        ),
        (
            "action: delete",
            "action:",
            "clusteraddon.yaml:16: addonStages.BeforeClusterUpgrade.1.action: is empty, expected a string",
        ),
        (
            "name: retired",
            "name: ''",
            "clusteraddon.yaml:15: a step's name is empty",
        ),
        (
            "PostCondition",
            "PostConditon",
            "clusteraddon.yaml:11: addonStages.BeforeClusterUpgrade.0.waitForPostConditon: unknown field",
        ),
        (
            "BeforeCluster",
            "Beforecluster",
            "clusteraddon.yaml:8: addonStages.BeforeclusterUpgrade: unknown variant",
        ),
        (
            "agent.status.numberReady > 0",
            "''",
            "clusteraddon.yaml:14: a wait needs a CEL expression",
        ),
        (
            "objects:\n",
            "objects:\n          - {key: agent, apiVersion: v1, kind: Node, name: a}\n",
            "clusteraddon.yaml:14: two objects of one wait",
        ),
    ] {
        assert_starts(&release(&FULL.replacen(from, to, 1)).faults(), &[fault]);
    }
}

#[test]
fn an_unknown_top_key_is_a_fault_if_steps_or_waits_are_lost_with_it() {
    let step = "[{name: cni, action: apply}]";
    for (line, is_fault, advice) in [
        (
            format!("AfterClusterUpgrade: {step}"),
            true,
            "did you mean addonStages.AfterClusterUpgrade?",
        ),
        (
            format!("afterClusterUpgarde: {step}"),
            true,
            "did you mean addonStages.AfterClusterUpgrade?",
        ),
        (
            format!("addonstages: {{AfterClusterUpgrade: {step}}}"),
            true,
            "did you mean addonStages?",
        ),
        (format!("later: {step}"), true, "did you mean addonStages?"),
        (
            "waitForPreCondition: {conditions: 'true'}".into(),
            true,
            "did you mean a step's",
        ),
        ("AfterClusterUpgrade:".into(), false, "did you mean"),
        ("kind: Stages".into(), false, "remove it"),
        (
            "clusterAddonVerison: v1".into(),
            false,
            "did you mean clusterAddonVersion?",
        ),
    ] {
        let release = release(&format!("{FULL}{line}\n"));
        let found = if is_fault {
            release.faults()
        } else {
            release.warnings()
        };
        let key = line.split(':').next().unwrap();
        assert_starts(
            &found,
            &[&format!(
                "clusteraddon.yaml:17: {key} is not read; {advice}"
            )],
        );
    }
}

#[test]
fn a_top_key_may_hold_anchors() {
    for (key, warnings) in [("x-steps", 0), ("steps", 1)] {
        let steps = "[{name: cni, action: apply}, {name: csi, action: apply}]";
        let text =
            format!("{key}: &all {steps}\naddonStages: {{AfterControlPlaneInitialized: *all}}");
        assert_eq!(release(&text).load().warnings().len(), warnings);
    }
}

#[test]
fn one_bad_step_does_not_hide_the_next() {
    let text = FULL
        .replacen("apply", "install", 1)
        .replace("name: cni\n", "name: net\n");
    assert_starts(
        &release(&text).faults(),
        &[
            "clusteraddon.yaml:5: ",
            "clusteraddon.yaml:6: ",
            "clusteraddon.yaml:9: ",
        ],
    );
}

#[test]
fn a_first_install_that_does_nothing_gets_a_warning() {
    let idle = FULL.replace("AfterControlPlaneInitialized", "AfterClusterUpgrade");
    assert_starts(
        &release(&idle).warnings(),
        &["clusteraddon.yaml:2: no step is listed"],
    );
}

proptest! {
    #![proptest_config(crate::seeded::cases(256))]

    #[test]
    fn a_damaged_file_never_applies_an_absent_chart(at in 0..FULL.len(), noise in "[ -~\n\t]{1,4}") {
        let text = format!("{}{noise}{}", &FULL[..at], &FULL[at + 1..]);
        let folders = BTreeSet::from(["cni".to_owned(), "csi".to_owned()]);
        let mut findings = Findings::default();
        let (stages, _) = read(text.as_bytes(), Some(&folders), &Limits::default(), &mut findings);
        let mut applied = stages.values().flatten().filter(|step| step.action == Action::Apply);
        prop_assert!(!findings.faults.is_empty() || applied.all(|step| folders.contains(&step.name)));
    }
}
