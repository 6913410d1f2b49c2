//! No admission request fails while the operator's pods are replaced.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::support::fleet::release;
use crate::support::node::{NodeSite, OperatorPods};

/// Several at once, so that the API server has several connections and one is nearly always busy.
const CLIENTS: usize = 4;
const PAUSE: Duration = Duration::from_millis(20);
/// The clients end by themselves, even if the change fails.
const LIMIT: Duration = Duration::from_mins(3);

/// Asks for a Cluster that the webhook must refuse, again and again, until `change` has ended.
/// Returns a report if any request got another answer. A refusal proves that the operator was asked.
fn failures_during(
    node: &NodeSite,
    what: &str,
    change: impl FnOnce(&OperatorPods),
) -> Option<String> {
    let site = &node.fleet.site;
    let mut cluster = site.cluster(&release(34, "v1"));
    "v1.20.0".clone_into(&mut cluster.version);
    let (kube, cluster) = (&site.kube, cluster.object());
    let (start, has_ended) = (Instant::now(), AtomicBool::new(false));
    let client = || {
        let mut answers = Vec::new();
        while !has_ended.load(Ordering::Relaxed) && start.elapsed() < LIMIT {
            let refusal = kube.try_apply(&cluster).err();
            let answer = refusal.map_or("admitted".to_owned(), |it| it.message);
            answers.push(format!("after {:.1?}: {answer}", start.elapsed()));
            thread::sleep(PAUSE);
        }
        answers
    };
    let mut answers: Vec<_> = thread::scope(|scope| {
        let clients = [(); CLIENTS].map(|()| scope.spawn(client));
        change(&node.operator);
        has_ended.store(true, Ordering::Relaxed);
        (clients.into_iter().flat_map(|it| it.join().unwrap())).collect()
    });

    let (sent, took) = (answers.len(), start.elapsed());
    assert!(
        sent >= 10 * CLIENTS && took < LIMIT,
        "{what}: {sent} requests in {took:?}"
    );
    answers.retain(|answer| !answer.contains("is for v1.34"));
    let count = format!(
        "{what}: {} of {sent} requests failed in {took:.0?}",
        answers.len()
    );
    println!("{count}");
    (!answers.is_empty())
        .then(|| format!("{count}\n{}\n", answers[..answers.len().min(5)].join("\n")))
}

fn start(helm_flags: &str) -> NodeSite {
    let mut node = NodeSite::start_with(helm_flags);
    node.fleet.offer(release(34, "v1"));
    node
}

#[track_caller]
fn assert_none(failures: impl IntoIterator<Item = Option<String>>) {
    let report: String = failures.into_iter().flatten().collect();
    assert!(report.is_empty(), "{report}");
}

#[test]
#[ignore = "needs a node: make test-node"]
fn no_request_fails_while_the_pods_are_restarted_or_deleted() {
    let node = start("");
    assert_none([
        failures_during(&node, "a restart", OperatorPods::restart),
        failures_during(&node, "the leader's deletion", |operator| {
            operator.delete(&[&operator.leader()]);
        }),
    ]);
}

#[test]
#[ignore = "needs a node: make test-node"]
fn no_request_fails_while_helm_upgrades_a_single_pod_or_renews_its_certificate() {
    let node = start("--set replicas=1");
    let secret = || node.operator.kube.get("Secret", "clusterstack-tls")["data"].take();
    let (first, mut pods) = (secret(), vec![node.operator.names()]);
    let upgrade = failures_during(&node, "an upgrade", |operator| {
        operator.upgrade("--set cacheSize=2Gi");
    });
    assert_eq!(secret(), first);
    pods.push(node.operator.names());

    // The old pod still serves the old certificate, and its successor the new one.
    let renewal = failures_during(&node, "a new certificate", |operator| {
        operator.kube.delete("Secret", "clusterstack-tls");
        operator.upgrade("--set cacheSize=3Gi");
    });
    assert_ne!(secret(), first);
    pods.push(node.operator.names());
    assert!(pods.windows(2).all(|it| it[0] != it[1]), "{pods:?}");
    assert_none([upgrade, renewal]);
}
