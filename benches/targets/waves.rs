//! A rollout in waves, beside editing every Cluster at once.

use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::figure::Figure;
use crate::support::api_server::ApiServer;
use crate::support::cluster::Cluster;
use crate::support::fleet::{Fleet, NAME, release, wave, with_objects};
use crate::support::management::{ClusterApi, Management};
use crate::support::site::{ROLLOUT, Site};
use crate::support::stack::Stack;
use crate::support::status::is_ready;
use crate::support::wait::eventually_after;

const WAVES: [(&str, usize); 4] = [("a", 10), ("b", 90), ("c", 400), ("d", 500)];
const LONGEST: Duration = Duration::from_mins(10);
const MORE: &str = "
apiVersion: v1
kind: ServiceAccount
metadata: {name: agent, namespace: HOME}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: agent, namespace: HOME}
";

pub fn beside_edits() -> Vec<Figure> {
    let workload = ApiServer::start();
    let mut fleet = Fleet::on(
        Site::start_on(Management::fresh(ClusterApi::V1beta2)),
        &workload,
    );
    let [first, second, third] =
        ["v1", "v2", "v3"].map(|it| fleet.offer(with_objects(release(34, it), MORE)));
    let names = WAVES
        .iter()
        .flat_map(|(wave, size)| (0..*size).map(move |it| format!("{wave}{it}")));
    let clusters = in_parallel(&names.collect::<Vec<_>>(), |name| {
        fleet.create(name, &first)
    });
    await_addons(&fleet, &first, clusters.len());

    let edited = measure(&mut fleet, "edited at once", |fleet| {
        let patch = json!({"spec": {"topology": {"classRef": {"name": second.class_name()}}}});
        in_parallel(&clusters, |it: &Cluster| {
            fleet.site.kube.patch("Cluster", &it.name, &patch)
        });
        await_addons(fleet, &second, clusters.len());
        // The metric counts a cluster as soon as it has the class.
        eventually_after(LONGEST, "an empty queue", || {
            let waiting = fleet.site.operator.metric("queue_depth");
            (waiting == 0.0).then_some(()).ok_or(waiting.to_string())
        });
    });
    let staged = measure(&mut fleet, "in four waves", |fleet| {
        let waves = WAVES.map(|(name, _)| wave(name, json!({"maxConcurrent": "100%"})));
        fleet.roll_out(&third, json!({"waves": waves}));
        eventually_after(LONGEST, "the rollout", || {
            let rollout = fleet.site.kube.get(ROLLOUT, NAME);
            is_ready(&rollout)
                .then_some(())
                .ok_or(rollout["status"].to_string())
        });
    });
    vec![Figure::at_most(
        "the rollout, over the edits",
        "times",
        staged / edited,
        1.5,
    )]
}

fn measure(fleet: &mut Fleet, what: &str, work: impl FnOnce(&Fleet)) -> f64 {
    sleep(Duration::from_secs(10));
    let (cpu, began) = (fleet.site.operator.cpu_time(), Instant::now());
    work(fleet);
    let seconds = began.elapsed().as_secs_f64();
    let cpu = fleet
        .site
        .operator
        .cpu_time()
        .saturating_sub(cpu)
        .as_secs_f64();
    println!("  {what}: {seconds:.1} s, {cpu:.1} s of the operator's CPU");
    seconds
}

fn await_addons(fleet: &Fleet, release: &Stack, count: usize) {
    let sample = format!(
        "clusterstack_clusters{{release=\"{}\",ready=\"true\",healthy=\"true\"}} {count}\n",
        release.tag()
    );
    eventually_after(LONGEST, "every cluster", || {
        let metrics = fleet.site.operator.metrics();
        metrics.contains(&sample).then_some(()).ok_or(metrics)
    });
}

fn in_parallel<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(16));
        let threads: Vec<_> = shares
            .map(|share| scope.spawn(|| share.iter().map(&work).collect::<Vec<_>>()))
            .collect();
        threads
            .into_iter()
            .flat_map(|it| it.join().expect("a thread"))
            .collect()
    })
}
