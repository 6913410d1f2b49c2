//! What needs attention, as `status`, events, `kubectl get` and the metrics show it.

use std::net::{Ipv4Addr, TcpListener};
use std::thread;

use serde_json::{Value, json};

use super::{json_of, run};
use crate::support::cluster::Cluster;
use crate::support::crowd::run_pods;
use crate::support::fleet::{Fleet, NAME, release, wave, with_agent};
use crate::support::installation::shell;
use crate::support::kube::{items, text};
use crate::support::management::{ClusterApi, Management, our_crds, shared_workload};
use crate::support::site::{ADDON, STACK, Site, cluster_stack};
use crate::support::stack::Stack;
use crate::support::status::is_true;
use crate::support::wait::eventually;

/// Waits until the metric and `status --problems` both name just these clusters, with these reasons.
#[track_caller]
fn await_named(site: &Site, expected: &[(&Cluster, &str)]) {
    let series = |name: &str, reason: &str| {
        let labels = format!(
            r#"workload_cluster="{}/{name}",reason="{reason}""#,
            site.name()
        );
        format!("clusterstack_cluster_needs_attention{{{labels}}} 1")
    };
    let expected: Vec<_> = (expected.iter().map(|(it, why)| series(&it.name, why))).collect();
    eventually("the clusters that need attention", || {
        let metrics = site.operator.metrics();
        let mut scraped: Vec<_> = (metrics.lines())
            .filter(|it| it.starts_with("clusterstack_cluster_needs_attention"))
            .collect();
        scraped.sort_unstable();
        let problems = json_of(site, "status --problems");
        let clusters = (items(&problems["problems"]).iter()).filter(|it| it["kind"] == "Cluster");
        let printed: Vec<_> =
            (clusters.map(|it| series(text(&it["name"]), text(&it["reason"])))).collect();
        (scraped == expected && printed == expected)
            .then_some(())
            .ok_or(format!("{scraped:?}\n{problems}"))
    });
}

/// The Clusters' warnings with the reason `Unhealthy`, by the names of their ClusterAddons.
fn warned(site: &Site) -> Vec<Value> {
    let events = site.kube.list("Event").into_iter();
    let warnings = events.filter(|it| it["type"] == "Warning" && it["reason"] == "Unhealthy");
    (warnings.map(|mut it| it["involvedObject"]["name"].take())).collect()
}

fn server_that_hangs_up() -> String {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().for_each(drop));
    url
}

#[test]
fn each_broken_cluster_among_sound_ones_leads_to_its_cause() {
    let mut fleet = Fleet::on(Site::start(), shared_workload());
    let stack = fleet.offer(with_agent(release(34, "v1")));
    let [down, lost, typo, well] = fleet.bring_up(["down", "lost", "typo", "well"], &stack);
    let site = &fleet.site;
    let unborn = site.cluster(&stack);
    unborn.create();
    site.wait_not_ready(ADDON, &unborn.addon(), &["control plane"]);
    site.wait_ready(STACK, &stack.series());

    // Neither pods that are starting nor a Cluster without a control plane are trouble.
    await_named(site, &[]);
    assert_eq!(run(site, "status --problems"), (0, String::new()));
    assert!(
        run(site, "status")
            .1
            .starts_with("Clusters: 5 in progress\n")
    );
    for cluster in [&down, &lost, &typo, &well] {
        run_pods(&fleet.kube(cluster), "agent", 1);
        (site.kube).wait_until(ADDON, &cluster.addon(), |it| is_true(it, "Healthy"));
    }
    assert_eq!(warned(site), [""; 0]);

    run_pods(&fleet.kube(&down), "agent", 0);
    let mut kubeconfig = fleet.kubeconfig.clone();
    kubeconfig["clusters"][0]["cluster"]["server"] = server_that_hangs_up().into();
    lost.write_kubeconfig(&kubeconfig);
    let from = json!([{"chart": "cni", "kind": "ConfigMap", "name": "absent"}]);
    fleet.set(&typo, &json!({"valuesFrom": from}));
    let mut broken = vec![
        (&down, "Unhealthy"),
        (&lost, "ClusterUnreachable"),
        (&typo, "ValuesNotFound"),
    ];
    await_named(site, &broken);
    let (status, problems) = run(site, "status --problems");
    let (home, name) = (site.name(), &down.name);
    let cause = format!("Deployment {name}/agent has 0 of 1 pods available");
    assert_eq!((status, problems.lines().count()), (1, 3), "{problems}");
    assert!(
        problems.starts_with(&format!("Cluster {home}/{name}: Unhealthy: {cause}\n")),
        "{problems}"
    );
    let (status, tree) = run(site, "status");
    let summary = "Clusters: 3 need attention, 1 in progress, 1 ready\n";
    assert!(status == 0 && tree.starts_with(summary), "{tree}");
    let get = format!("kubectl get clusteraddons -n {home} {}", down.addon());
    let row = shell(&site.management.server, &get);
    assert!(row.contains(" Unhealthy ") && row.contains(&cause), "{row}");

    // Another message of the same trouble is no further warning.
    let half = json!({"readyReplicas": 0, "updatedReplicas": 0});
    (fleet.kube(&down)).patch_status("Deployment", "agent", &half);
    site.wait_false(ADDON, &down.addon(), "Healthy", &["pods updated"]);
    run_pods(&fleet.kube(&down), "agent", 1);
    broken.remove(0);
    await_named(site, &broken);
    assert_eq!(warned(site), [down.addon()]);
}

#[test]
fn a_stalled_rollout_comes_first_although_its_canary_is_reverted() {
    let mut fleet = Fleet::on(Site::start(), shared_workload());
    let good = fleet.offer(release(34, "v1"));
    let [dev, _] = fleet.bring_up(["dev", "prod"], &good);
    let bad = fleet.offer(with_agent(release(34, "v2")));
    let site = &fleet.site;
    let waves = json!([wave("dev", json!({})), wave("prod", json!({}))]);
    let with_agent = || json_of(site, "inventory --image agent:34-v2");

    fleet.roll_out(&bad, json!({"waves": waves}));
    site.wait_false(ADDON, &dev.addon(), "Healthy", &["agent"]);
    fleet.await_reason("RollingOut");
    assert_eq!(run(site, "status --problems"), (0, String::new()));
    let found = with_agent();
    assert_eq!(found["images"], json!(["docker.io/library/agent:34-v2"]));
    assert_eq!(items(&found["items"]).len(), 1);
    assert_eq!(found["items"][0]["name"], dev.name);

    fleet.roll_out(&bad, json!({"waves": waves, "progressDeadline": "1s"}));
    fleet.await_reason("RolloutFailed");
    fleet.await_step(&dev, "Ended");
    (site.kube).wait_until(ADDON, &dev.addon(), |it| is_true(it, "Healthy"));
    await_named(site, &[(&dev, "ClusterFailed")]);
    let rollout = format!("ClusterStackRollout {}/{NAME}", site.name());
    let (status, tree) = run(site, "status");
    let parts: Vec<_> = tree.split("\n\n").collect();
    assert!(
        status == 0
            && parts[0].starts_with("Rollouts: 1 needs attention (1 stalled)\n")
            && parts[1].starts_with(&format!("{rollout}: NOT READY, STALLED, 0 of 2 clusters")),
        "{tree}"
    );
    let (status, problems) = run(site, "status --problems");
    let first = problems.lines().next().unwrap();
    assert!(
        status == 1
            && first.starts_with(&format!("{rollout}: RolloutFailed: "))
            && first.contains("agent"),
        "{problems}"
    );
    let all = json_of(site, "status");
    assert_eq!(all["rollouts"][0]["stalled"], true);
    assert_eq!(all["items"][0]["kind"], STACK);
    assert_eq!(warned(site), [""; 0]);
    assert_eq!(
        with_agent(),
        json!({"images": [], "items": [], "unknown": []})
    );
}

#[test]
fn what_is_not_reported_or_cannot_be_read_is_a_problem_and_its_text_stays_text() {
    // No operator runs, and the CRD of ClusterAddons takes anything, as that of a later version may.
    let site = Site::prepare(Management::fresh(ClusterApi::V1beta2));
    let mut crds = our_crds();
    crds.retain(|it| it["spec"]["names"]["kind"] == ADDON);
    crds[0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"] =
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    site.kube.apply(&crds[0]);
    let stack = Stack::multi_stage();
    site.kube.apply(&cluster_stack(&stack));
    for (name, drift) in [("later", json!({"mode": "new"})), ("loud", json!(null))] {
        let mut cluster = site.cluster(&stack);
        cluster.name = name.into();
        cluster.create();
        let addon = json!({
            "apiVersion": "clusterstack.x-k8s.io/v1alpha1",
            "kind": ADDON,
            "metadata": {"name": cluster.addon()},
            "spec": {"clusterRef": {"name": name}, "drift": drift},
        });
        eventually("the new schema", || {
            site.kube.try_apply(&addon).map_err(|it| it.message)
        });
    }
    let noise = "red\u{1b}[31m\nCluster fake";
    let ready = json!({
        "type": "Ready", "status": "False", "severity": "Warning", "reason": "Loud", "message": noise,
        "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    let chart = json!({"folder": noise, "name": noise, "version": noise, "images": [noise]});
    let status = json!({"conditions": [ready], "software": {"charts": [chart]}});
    site.kube.patch_status(ADDON, "cluster-addon-loud", &status);

    let (status, problems) = run(&site, "status --problems");
    let reasons: Vec<_> = (problems.lines().filter_map(|it| it.split(": ").nth(1))).collect();
    assert_eq!(
        (status, reasons),
        (1, vec!["NotSeen", "Unreadable", "Loud"])
    );
    for words in ["status", "status --problems", "inventory"] {
        let (_, printed) = run(&site, words);
        assert!(printed.contains("red [31m Cluster fake"), "{printed}");
        assert!(!printed.contains('\u{1b}'), "{printed}");
    }
    let found = json_of(&site, "inventory --chart other");
    assert_eq!(found["unknown"][0]["name"], "later");
}
