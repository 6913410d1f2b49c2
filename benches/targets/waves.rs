//! A rollout in waves, beside editing every Cluster at once.

use std::collections::BTreeMap;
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

    let edited = measure(&mut fleet, &workload, "edited at once", |fleet| {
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
    let staged = measure(&mut fleet, &workload, "in four waves", |fleet| {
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

/// Returns how many seconds the work took, and prints where they went.
fn measure(fleet: &mut Fleet, workload: &ApiServer, what: &str, work: impl FnOnce(&Fleet)) -> f64 {
    sleep(Duration::from_secs(10));
    let before = Usage::of(fleet, workload);
    let began = Instant::now();
    work(fleet);
    let seconds = began.elapsed().as_secs_f64();
    println!("  {what}: {seconds:.1} s");
    Usage::of(fleet, workload).print_since(&before);
    seconds
}

/// What the programs have used since they started.
struct Usage {
    cpu: [(&'static str, Duration); 4],
    /// To the management cluster, by verb and resource.
    requests: BTreeMap<String, f64>,
}

impl Usage {
    fn of(fleet: &mut Fleet, workload: &ApiServer) -> Self {
        let [management, etcd] = fleet.site.management.server.cpu_time();
        let metrics = fleet.site.kube.get_path("/metrics").expect("metrics");
        let mut requests = BTreeMap::new();
        for sample in metrics.lines() {
            if let Some(sample) = sample.strip_prefix("apiserver_request_total{") {
                let label = |name| sample.split(name).nth(1)?.split('"').next();
                let request = [",verb=\"", ",resource=\"", ",subresource=\""].map(label);
                let request = request.map(Option::unwrap_or_default).join(" ");
                let count = sample
                    .rsplit(' ')
                    .next()
                    .and_then(|it| it.parse::<f64>().ok());
                *requests.entry(request).or_default() += count.expect("a count");
            }
        }
        let cpu = [
            ("the operator", fleet.site.operator.cpu_time()),
            ("the management API server", management),
            ("the workload API server", workload.cpu_time()[0]),
            ("etcd", etcd),
        ];
        Self { cpu, requests }
    }

    fn print_since(&self, before: &Self) {
        for ((program, after), (_, before)) in self.cpu.iter().zip(before.cpu) {
            let seconds = after.saturating_sub(before).as_secs_f64();
            println!("    CPU of {program}: {seconds:.1} s");
        }
        for (request, after) in &self.requests {
            let count = after - before.requests.get(request).unwrap_or(&0.0);
            if count >= 100.0 {
                println!("    {}: {count}", request.trim_end());
            }
        }
    }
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
