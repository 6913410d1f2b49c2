//! A real release on ten API servers, beside the least that it could take and beside Helm.

use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::figure::Figure;
use crate::figure::Target::AtMost;
use crate::release;
use crate::support::api_server::{ApiServer, User};
use crate::support::installation::shell;
use crate::support::operator::Operator;
use crate::support::process::{children_cpu_time, scratch};
use crate::support::real::RealRelease;
use crate::support::site::RELEASE;

const SERVERS: u32 = 10;

pub fn rollout() -> Vec<Figure> {
    let Some(release) = release::with_cilium() else {
        return Vec::new();
    };
    let mut site = release.site();
    let objects = release.render(&site, &release.cluster(&site));
    let plain_writes = plain_writes(&objects);
    let (baseline, baseline_cpu) = baseline(&release);
    println!(
        "  plain writes: {} objects in {plain_writes:.2} s; baseline: {baseline:.2} s, and {baseline_cpu:.2} s of CPU a cluster",
        objects.len()
    );

    site.operator.start();
    site.kube.apply(&release.cluster_stack());
    site.wait_ready(RELEASE, &release.tag);
    let servers = fresh_servers();
    let (idle, before) = (site.operator.memory("VmRSS"), site.operator.cpu_time());
    let mut clusters = Vec::new();
    for (number, server) in servers.iter().enumerate() {
        let mut cluster = release.cluster(&site);
        cluster.name = format!("cluster-{number}");
        cluster.create();
        cluster.write_kubeconfig(&server.kubeconfig(User::Operator));
        clusters.push(cluster);
    }
    // Control planes take minutes to come up.
    sleep(Duration::from_secs(10));
    let (ahead, began) = (site.operator.cpu_time(), Instant::now());
    each(&clusters, crate::support::cluster::Cluster::initialize);
    await_ready(&site.operator, SERVERS);
    let (took, after) = (began.elapsed().as_secs_f64(), site.operator.cpu_time());
    let per_cluster = |spent: Duration| (spent / SERVERS).as_secs_f64();
    let cpu = per_cluster(after.saturating_sub(before));
    println!(
        "  operator: {took:.2} s; of its CPU a cluster, {:.2} s went to keys made ahead",
        per_cluster(ahead.saturating_sub(before))
    );
    let requests = servers.iter().map(|server| {
        let requests = server.requests().into_iter();
        requests.filter(|it| it.verb != "watch").map(|_| 1.0).sum()
    });
    vec![
        Figure::at_most(
            "rollout time",
            "% of the plain writes",
            100.0 * took / plain_writes,
            150.0,
        ),
        Figure::at_most("CPU a cluster", "ms", 1000.0 * cpu, 300.0),
        Figure::at_most(
            "the same",
            "% of the baseline",
            100.0 * cpu / baseline_cpu,
            20.0,
        ),
        Figure::new(
            "requests to a workload cluster, without watches".into(),
            "requests",
            requests.collect(),
            AtMost(75.0),
        ),
        Figure::at_most("resident memory, idle with the stack", "MiB", idle, 32.0),
        Figure::at_most("its peak", "MiB", site.operator.memory("VmHWM"), 64.0),
    ]
}

pub fn each<T: Sync>(items: &[T], work: impl Fn(&T) + Sync) {
    scope(|scope| {
        for item in items {
            scope.spawn(|| work(item));
        }
    });
}

/// Asks the metrics, which costs the API servers nothing.
pub fn count_ready(operator: &Operator) -> u32 {
    let metrics = operator.metrics();
    let ready = metrics
        .lines()
        .filter(|line| line.contains("ready=\"true\""));
    ready
        .filter_map(|line| line.rsplit(' ').next()?.parse::<u32>().ok())
        .sum()
}

pub fn await_ready(operator: &Operator, wanted: u32) {
    let deadline = Instant::now() + Duration::from_mins(10);
    while count_ready(operator) < wanted {
        assert!(
            Instant::now() < deadline,
            "not ready:\n{}",
            operator.metrics()
        );
        sleep(Duration::from_millis(50));
    }
}

fn fresh_servers() -> Vec<ApiServer> {
    let servers = scope(|scope| {
        let starting: Vec<_> = (0..2)
            .map(|_| {
                scope.spawn(|| {
                    (0..SERVERS / 2)
                        .map(|_| ApiServer::audited())
                        .collect::<Vec<_>>()
                })
            })
            .collect();
        starting
            .into_iter()
            .flat_map(|half| half.join().expect("servers"))
            .collect()
    });
    // They are still busy for a moment after they say that they are ready.
    sleep(Duration::from_secs(5));
    servers
}

fn plain_writes(objects: &[Value]) -> f64 {
    let servers = fresh_servers();
    let clients: Vec<_> = servers
        .iter()
        .map(|server| server.kube("kube-system"))
        .collect();
    each(&clients, |kube| drop(kube.names("Namespace")));
    let began = Instant::now();
    each(&clients, |kube| {
        for object in objects {
            let namespace = object["metadata"]["namespace"].as_str();
            kube.in_namespace(namespace.unwrap_or("kube-system"))
                .apply(object);
        }
    });
    began.elapsed().as_secs_f64()
}

/// The time, and the CPU for each cluster.
fn baseline(release: &RealRelease) -> (f64, f64) {
    let (source, servers) = (scratch("source"), fresh_servers());
    release.write_source(source.path());
    let script = format!(
        "kubectl config set-context --current --namespace kube-system
        for chart in {}/cluster-addon/*/; do
          helm template cluster-addon $chart -n kube-system --include-crds | kubectl apply --server-side --force-conflicts -f -
        done",
        source.path().display()
    );
    let (began, before) = (Instant::now(), children_cpu_time());
    each(&servers, |server| drop(shell(server, &script)));
    (
        began.elapsed().as_secs_f64(),
        (children_cpu_time().saturating_sub(before) / SERVERS).as_secs_f64(),
    )
}
