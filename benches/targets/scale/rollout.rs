//! First installs on thousands of distant clusters, and what they cost afterwards.

use std::num::NonZero;
use std::thread::{available_parallelism, sleep};
use std::time::{Duration, Instant};

use super::wires::WireProcess;
use super::{DISTANCE, WATCHED, estate};
use crate::figure::Figure;
use crate::fleet::count_ready;
use crate::support::api_server::ApiServer;
use crate::support::site::{ADDON, Site};
use crate::support::wait::eventually_after;

/// The default drift interval.
const REST: Duration = Duration::from_mins(5);

pub fn two_thousand() -> Vec<Figure> {
    let rollout = Rollout::run(2000, 2);
    vec![
        Figure::at_most("2,000 clusters", "s", rollout.seconds, 60.0),
        Figure::at_most(
            "the longest time with no cluster ready",
            "s",
            rollout.longest_gap,
            5.0,
        ),
    ]
}

pub fn ten_thousand() -> Vec<Figure> {
    let count = 10_000;
    let mut rollout = Rollout::run(count, 4);
    let operator = &mut rollout.site.operator;
    operator.await_metric(WATCHED, f64::from(count)..);
    eventually_after(REST, "an empty queue", || {
        let waiting = operator.metric("queue_depth");
        (waiting < 1.0).then_some(()).ok_or(waiting.to_string())
    });
    let before = (operator.cpu_time(), operator.reconciles(ADDON));
    sleep(REST);
    let at_rest = operator
        .cpu_time()
        .saturating_sub(before.0)
        .div_duration_f64(REST);
    println!(
        "  at rest: {} checks, {} connections, {} watch restarts",
        operator.reconciles(ADDON) - before.1,
        operator.metric("workload_connections "),
        operator.metric("watch_restarts_total"),
    );
    let peak = operator.memory("VmHWM");

    let began = Instant::now();
    operator.flag("--watch-workloads", "false").restart();
    while operator.reconciles(ADDON) < u64::from(count) {
        assert!(
            began.elapsed() < Duration::from_mins(20),
            "no end of the restart"
        );
        sleep(Duration::from_secs(1));
    }
    println!("  a restart without watches: {:.0?}", began.elapsed());
    vec![
        Figure::at_most("10,000 clusters", "s", rollout.seconds, 360.0),
        Figure::at_most("peak memory", "MiB", peak, 1024.0),
        Figure::at_most(
            "the same without watches",
            "MiB",
            operator.memory("VmHWM"),
            256.0,
        ),
        Figure::at_most("CPU at rest", "% of a core", 100.0 * at_rest, 5.0),
    ]
}

struct Rollout {
    site: Site,
    seconds: f64,
    longest_gap: f64,
    _network: (Vec<WireProcess>, Vec<ApiServer>),
}

impl Rollout {
    fn run(count: u32, servers: usize) -> Self {
        let servers: Vec<_> = (0..servers).map(|_| ApiServer::start()).collect();
        let wires: Vec<_> = servers
            .iter()
            .map(|it| WireProcess::to(it, DISTANCE))
            .collect();
        let places: Vec<_> = servers
            .iter()
            .zip(wires.iter().map(|it| it.address))
            .collect();
        let (mut site, _) = estate::prepare(count, &places);

        let (began, before) = (Instant::now(), estate::cpu_time(&site, &servers));
        site.operator.start();
        let (mut ready, mut progressed, mut longest_gap) = (0, began, Duration::ZERO);
        while ready < count {
            sleep(Duration::from_millis(500));
            longest_gap = longest_gap.max(progressed.elapsed());
            assert!(longest_gap < REST, "stuck:\n{}", site.operator.metrics());
            let now_ready = count_ready(&site.operator);
            if now_ready > ready {
                (ready, progressed) = (now_ready, Instant::now());
            }
        }
        let seconds = began.elapsed().as_secs_f64();

        let cores = available_parallelism().map_or(1, NonZero::get);
        let cores = u32::try_from(cores).expect("a few cores");
        let of_servers = estate::cpu_time(&site, &servers).saturating_sub(before);
        let of_wires: Duration = wires.iter().map(|it| it.process.cpu_time()).sum();
        println!(
            "  the API servers and etcd alone need {:.0?} on {cores} cores, and the relays {:.0?}",
            of_servers / cores,
            of_wires / cores,
        );
        println!(
            "  operator: {:.1?} of CPU a cluster, {} reconciles, {:.0} MiB",
            site.operator.cpu_time() / count,
            site.operator.reconciles(ADDON),
            site.operator.memory("VmHWM"),
        );
        Self {
            site,
            seconds,
            longest_gap: longest_gap.as_secs_f64(),
            _network: (wires, servers),
        }
    }
}
