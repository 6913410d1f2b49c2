use serde_json::{Value as Json, json};

use super::*;

/// Each is `type status severity reason`, or a start of that. The message is the reason.
fn conditions(all: &[&str]) -> Json {
    let condition = |text: &&str| {
        let word = |index| text.split(' ').nth(index);
        json!({
            "type": word(0), "status": word(1), "severity": word(2), "reason": word(3), "message": word(3),
            "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z",
        })
    };
    all.iter().map(condition).collect()
}

fn rollout(status: &Json) -> ClusterStackRollout {
    let metadata = json!({"namespace": "team", "name": "fleet", "generation": 1});
    let spec = json!({"stack": "web", "waves": []});
    serde_json::from_value(json!({"metadata": metadata, "spec": spec, "status": status})).unwrap()
}

fn reasons(causes: &[Cause]) -> String {
    let reasons: Vec<_> = causes.iter().map(|it| it.reason.as_str()).collect();
    reasons.join(" ")
}

#[test]
fn a_cluster_needs_attention_unless_it_is_well_or_on_its_way() {
    const READY: &str = "Ready True";
    const STARTING: &str = "Healthy False Info Unhealthy";
    const FAILING: &str = "Healthy False Warning Unhealthy";
    const PROVISIONING: &str = "Ready False Info ControlPlaneNotInitialized";
    const NO_KUBECONFIG: &str = "Ready False Info KubeconfigMissing";
    const WAITING: &str = "Ready False Info WaitingForCondition";
    const LOST: &str = "Ready False Warning ClusterUnreachable";
    #[rustfmt::skip]
    let cases: &[(&str, &[&str], &str, &str)] = &[
        // The cluster, its ClusterAddon's conditions, its blocker, and the reasons.
        ("", &[READY, "Healthy True"], "", ""),
        ("", &[READY, STARTING], "Unhealthy", ""),
        ("", &["Ready False Info WaitingForRollout", STARTING], "", ""),
        ("new", &[PROVISIONING], "ClusterUnreachable", ""),
        ("new", &[NO_KUBECONFIG], "", ""),
        ("", &[READY, "Suspended True"], "", ""),
        ("paused bare", &[], "", ""),
        ("deleting", &[LOST], "", ""),
        ("", &[READY, "SettingsHeld True - WaitingForRollout"], "", ""),
        ("", &[READY, "SettingsHeld True - LeftRollout"], "", "LeftRollout"),
        ("", &[READY, FAILING], "Unhealthy", "Unhealthy"),
        ("", &[WAITING], "Unhealthy", "Unhealthy"),
        ("", &[LOST, "Healthy False Warning ClusterUnreachable"], "", "ClusterUnreachable"),
        ("", &[NO_KUBECONFIG], "", "KubeconfigMissing"),
        ("new", &["Ready False Info ValuesNotFound"], "", "ValuesNotFound"),
        ("", &[READY, FAILING, "InSync False Error Drifted"], "", "Drifted Unhealthy"),
        ("", &[READY, "AnyOther False Warning AnyReason"], "", "AnyReason"),
        ("", &[READY], "ClusterFailed", "ClusterFailed"),
        ("", &[READY], "AnyBlocker", "AnyBlocker"),
        ("paused", &[READY], "ClusterPaused", "ClusterPaused"),
        ("edited", &[READY], "NotReported", "NotSeen"),
        ("bare", &[], "", "NotSeen"),
    ];
    for (traits, all, blocker, expected) in cases {
        let is = |word| traits.contains(word);
        let cluster = ClusterView::of(&json!({
            "metadata": {"deletionTimestamp": is("deleting").then_some("now")},
            "spec": {"paused": is("paused")},
        }));
        let addon = json!({
            "metadata": {"generation": if is("edited") { 2 } else { 1 }},
            "spec": {"clusterRef": {}},
            "status": {
                "ready": all.contains(&READY),
                "revision": (!is("new")).then_some("abc"),
                "conditions": conditions(all),
            },
        });
        let signs = (!is("bare")).then(|| AddonSigns::of(&serde_json::from_value(addon).unwrap()));
        let mut blockers = Blockers::default();
        if !blocker.is_empty() {
            let entry = json!({"cluster": "a/b", "wave": "dev", "reason": blocker, "message": ""});
            blockers.add(&rollout(&json!({"blockers": [entry]})), None);
        }
        let judge = |signs: Option<AddonSigns>| {
            of_cluster(&cluster, signs.as_ref(), blockers.of(&Key::new("a", "b")))
        };
        let causes = judge(signs.clone());
        assert_eq!(reasons(&causes), *expected, "{traits} {all:?} {blocker}");
        assert_eq!(
            (judge(signs.map(AddonSigns::abridged)).first()).map(Cause::label),
            (causes.first()).map(|it| if it.reason.starts_with("Any") {
                "Other"
            } else {
                &it.reason
            }),
            "the metric's reason"
        );
    }
}

#[test]
fn a_rollout_needs_attention_if_it_cannot_go_on_by_itself() {
    #[rustfmt::skip]
    let cases: &[(&[&str], u32, &str)] = &[
        // Its conditions, the skipped clusters that it does not name, and the reasons.
        (&["Ready True", "WarningFree False Warning HasWarnings"], 0, ""),
        (&["Ready False Info Soaking"], 0, ""),
        (&["Ready False Info AwaitingApproval"], 0, ""),
        (&["Ready False Info AnyWait"], 0, ""),
        (&["Ready False Info RollingOut"], 3, "ClustersLeftOut"),
        (&["Ready False Info WaveBlocked"], 0, "WaveBlocked"),
        (&["Ready False Info RevertFailed"], 0, "RevertFailed"),
        (&["Ready False Error RolloutFailed", "Stalled True - RolloutFailed"], 0, "RolloutFailed"),
        (&[], 0, "NotSeen"),
    ];
    for (all, skipped, expected) in cases {
        let rollout = rollout(&json!({"conditions": conditions(all), "moreBlockers": skipped}));
        assert_eq!(reasons(&of_rollout(&rollout)), *expected, "{all:?}");
    }
}
