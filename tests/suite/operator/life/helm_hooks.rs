//! Helm hooks.

use serde_json::json;

use super::{Life, core, end_job, job, map};
use crate::operator::{NONE, reason};
use crate::support::management::shared_workload;
use crate::support::relay::Relay;
use crate::support::site::ADDON;
use crate::support::status::is_true;

fn hook(events: &str, weight: i32, policy: &str) -> String {
    let policy = if policy.is_empty() {
        String::new()
    } else {
        format!(", helm.sh/hook-delete-policy: '{policy}'")
    };
    format!("helm.sh/hook: '{events}', helm.sh/hook-weight: '{weight}'{policy}")
}

#[test]
fn a_first_install_starts_its_hooks_by_weight_and_awaits_none() {
    let mut life = Life::new();
    let account = format!(
        "  annotations: {{ {} }}",
        hook("pre-install,post-install", -5, "hook-succeeded")
    );
    let objects = [
        job("after", "a", &hook("post-install", -9, "")),
        job("second", "a", &hook("pre-install", 10, "hook-succeeded")),
        job("zfirst", "a", &hook("pre-install", 9, "hook-failed")),
        core("ServiceAccount", "runner", &account),
        job(
            "never",
            "a",
            &hook("test,pre-delete,post-rollback,pre-upgrade", 0, ""),
        ),
        map("plain", "1"),
    ];
    let v1 = life.plain("v1", &[("cni", &objects.each_ref().map(String::as_str))]);
    life.install(&v1);
    let written = |life: &Life| -> Vec<_> {
        let mut requests = shared_workload().requests();
        requests.retain(|request| {
            request.verb == "patch" && request.is_write() && request.uri.contains(life.site.name())
        });
        requests
            .iter()
            .map(|request| {
                request
                    .uri
                    .split(['/', '?'])
                    .nth_back(1)
                    .unwrap()
                    .to_owned()
            })
            .collect()
    };
    assert_eq!(
        written(&life),
        ["runner", "zfirst", "second", "plain", "after"]
    );

    // What the Jobs need stays until the last has finished.
    end_job(&life.kube, "second", true);
    life.kube.wait_gone("Job", "second");
    life.kube.get("ServiceAccount", "runner");
    end_job(&life.kube, "zfirst", true);
    end_job(&life.kube, "after", true);
    life.kube.wait_gone("ServiceAccount", "runner");

    life.site.operator.restart();
    life.reconcile();
    assert_eq!(life.kube.names("Job"), ["after", "zfirst"]);
    assert_eq!(written(&life).len(), 5);
}

#[test]
fn an_upgrade_awaits_each_hook_and_runs_it_once_for_each_release() {
    let mut life = Life::new();
    let [v1, v2] = ["v1", "v2"].map(|version| {
        let before = job("before", "a", &hook("pre-upgrade", 0, ""));
        let after = job(
            "after",
            "a",
            &hook("post-upgrade", 0, "before-hook-creation,hook-succeeded"),
        );
        life.plain(
            version,
            &[("cni", &[&before, &after, &map("plain", version)])],
        )
    });
    life.install(&v1);
    assert_eq!(life.kube.names("Job"), NONE);

    let mut runs = Vec::new();
    for (from, to) in [(&v1, &v2), (&v2, &v1)] {
        life.move_to(to);
        assert_eq!(
            reason(
                &life.not_ready(&["waiting for the hook Job", "before"]),
                "Ready"
            ),
            "WaitingForHook"
        );
        runs.push(life.uid("Job", "before"));
        life.site.operator.restart();
        life.reconcile();
        life.wait_value("plain", &from.version);

        end_job(&life.kube, "before", true);
        life.not_ready(&["waiting for the hook Job", "after"]);
        life.wait_value("plain", &to.version);
        end_job(&life.kube, "after", true);
        life.settled();
        assert_eq!(life.kube.names("Job"), ["before"]);
        assert_eq!(Some(&life.uid("Job", "before")), runs.last());
    }
    assert_ne!(runs[0], runs[1]);
}

#[test]
fn a_hook_that_fails_or_overruns_stalls_the_upgrade_until_someone_asks_again() {
    let mut life = Life::with(|site| _ = site.operator.flag("--helm-hook-timeout", "2s"));
    let v1 = life.plain("v1", &[("cni", &[&map("plain", "1"), &map("old", "1")])]);
    let migrate = job("migrate", "a", &hook("pre-upgrade", 0, "hook-failed"));
    let v2 = life.plain("v2", &[("cni", &[&migrate, &map("plain", "2")])]);
    life.install(&v1);

    life.move_to(&v2);
    assert!(is_true(
        &life.not_ready(&["migrate", "has not finished within 2s"]),
        "Stalled"
    ));
    end_job(&life.kube, "migrate", false);
    assert_eq!(
        reason(&life.not_ready(&["BackoffLimitExceeded"]), "Ready"),
        "HookFailed"
    );
    life.kube.wait_gone("Job", "migrate");
    assert_eq!(
        life.kube.get("ConfigMap", "plain")["data"],
        json!({"value": "1"})
    );
    life.kube.get("ConfigMap", "old");

    life.site.request_reconcile(ADDON, &life.cluster.addon());
    end_job(&life.kube, "migrate", true);
    life.settled();
    assert_eq!(life.kube.names("ConfigMap"), ["plain"]);
}

#[test]
fn a_hook_that_ends_just_after_it_was_read_does_not_wait_for_the_next_drift_check() {
    let (mut life, relay) = (Life::new(), Relay::new());
    let v1 = life.plain("v1", &[("cni", &[&map("plain", "1")])]);
    let [first, second] = ["first", "second"].map(|it| job(it, "a", &hook("pre-upgrade", 0, "")));
    let v2 = life.plain("v2", &[("cni", &[&first, &second, &map("plain", "2")])]);
    life.install(&v1);
    life.route_through(&relay);

    life.move_to(&v2);
    for (name, succeeds) in [("first", true), ("second", false)] {
        life.not_ready(&["waiting for the hook Job", name]);
        let kube = life.kube.clone();
        let read = format!("/jobs?fieldSelector=metadata.name%3D{name}");
        relay.outdate(&read, move || end_job(&kube, name, succeeds));
    }
    life.not_ready(&["second has failed"]);
}
