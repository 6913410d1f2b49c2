//! How soon a change is answered among a thousand distant clusters, and what an outage of all costs.

use std::thread::sleep;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::json;

use super::{DISTANCE, WATCHED, estate};
use crate::figure::Figure;
use crate::fleet::{await_ready, each};
use crate::support::api_server::ApiServer;
use crate::support::cluster::Cluster;
use crate::support::crowd::run_pods;
use crate::support::site::ADDON;
use crate::support::status::{false_condition_message, is_true};
use crate::support::wait::eventually_after;
use crate::support::wire::{Line, Wire};

const CLUSTERS: u32 = 1000;
const SAMPLES: usize = 200;

pub fn among_a_thousand() -> Vec<Figure> {
    let server = ApiServer::audited();
    let wire = Wire::to(&server, DISTANCE);
    let (mut site, clusters) = estate::prepare(CLUSTERS, &[(&server, wire.address)]);
    site.operator.flag("--drift-interval", "1h").start();
    await_ready(&site.operator, CLUSTERS);
    let sampled: Vec<_> = clusters.iter().step_by(clusters.len() / SAMPLES).collect();
    for cluster in &sampled {
        run_pods(&server.kube(&cluster.name), "agent", 1);
    }
    for cluster in &sampled {
        (site.kube).wait_until(ADDON, &cluster.addon(), |it| is_true(it, "Healthy"));
    }

    let repair = percentile(&sampled, |cluster| {
        let kube = server.kube(&cluster.name);
        kube.patch("ConfigMap", "agent", &json!({"data": {"value": "edited"}}));
        poll(|| kube.get("ConfigMap", "agent")["data"]["value"] == "rendered");
    });
    let failure = percentile(&sampled, |cluster| {
        run_pods(&server.kube(&cluster.name), "agent", 0);
        let addon = || site.kube.get(ADDON, &cluster.addon());
        poll(|| false_condition_message(&addon(), "Healthy").is_some());
    });

    sleep(Duration::from_secs(2));
    let before = server.requests().len();
    sleep(Duration::from_secs(45));
    let at_rest = server.requests()[before..].iter().map(|_| 1.0).sum();

    let usual = site.operator.memory("VmHWM");
    wire.set(Line::Cut);
    site.operator.await_metric(WATCHED, ..=0.0);
    sleep(Duration::from_secs(10));
    wire.set(Line::Open);
    let began = Instant::now();
    eventually_after(Duration::from_mins(10), "every cluster's return", || {
        let watched = site.operator.metric(WATCHED);
        (watched >= f64::from(CLUSTERS))
            .then_some(())
            .ok_or(watched.to_string())
    });
    println!(
        "  {usual:.0} MiB before the outage; all are back {:.0?} after it",
        began.elapsed()
    );
    vec![
        Figure::at_most("from an edit to its repair", "ms", repair, 1000.0),
        Figure::at_most("from a failure to Healthy=False", "ms", failure, 1000.0),
        Figure::at_most("to all clusters in 45 s at rest", "requests", at_rest, 0.0),
        Figure::at_most(
            "peak memory when all come back",
            "% of the peak before",
            100.0 * site.operator.memory("VmHWM") / usual,
            150.0,
        ),
    ]
}

/// The 99th percentile of the time that `work` takes, in milliseconds, with four at once.
fn percentile(clusters: &[&Cluster], work: impl Fn(&Cluster) + Sync) -> f64 {
    let times = Mutex::new(Vec::new());
    each(
        &clusters.chunks(clusters.len() / 4).collect::<Vec<_>>(),
        |share| {
            for cluster in *share {
                let began = Instant::now();
                work(cluster);
                times.lock().push(began.elapsed());
            }
        },
    );
    let mut times = times.into_inner();
    times.sort();
    println!(
        "  median {:.0?}, longest {:.0?}",
        times[times.len() / 2],
        times[times.len() - 1]
    );
    1000.0 * times[(99 * times.len()).div_ceil(100) - 1].as_secs_f64()
}

/// Waits with a finer grain than the tests do.
pub fn poll(mut is_done: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_done() {
        assert!(began.elapsed() < Duration::from_mins(2), "no answer");
        sleep(Duration::from_millis(20));
    }
}
