//! Round trips and requests for a real release.

use std::thread::sleep;
use std::time::{Duration, Instant};

use super::WATCHED;
use super::repair::poll;
use crate::figure::Figure;
use crate::fleet::await_ready;
use crate::release;
use crate::support::api_server::ApiServer;
use crate::support::real::RealRelease;
use crate::support::site::{ADDON, RELEASE, Site};
use crate::support::wire::Wire;

pub fn round_trips() -> Vec<Figure> {
    let Some(release) = release::with_cilium() else {
        return Vec::new();
    };
    let distances = [500, 1500].map(Duration::from_millis);
    let [near, far] = distances.map(|distance| Run::at(&release, distance).1);
    let [install, restart] = [0, 1].map(|it| (far[it] - near[it]).round());

    let (Run { mut site, server }, _) = Run::at(&release, Duration::ZERO);
    site.operator.flag("--drift-interval", "2s").restart();
    let count_after = |reconciles| {
        site.operator.await_addon_reconciles(reconciles);
        server.requests().iter().map(|_| 1.0).sum::<f64>()
    };
    let before = count_after(3);
    let check = (count_after(8) - before) / 5.0;
    vec![
        Figure::at_most("a first install", "round trips", install, 16.0),
        Figure::at_most("after a restart", "round trips", restart, 6.0),
        Figure::at_most("one periodic check", "requests", check, 5.0),
    ]
}

struct Run {
    site: Site,
    server: ApiServer,
}

impl Run {
    /// Also gives the seconds of the install, and those of a restart.
    fn at(release: &RealRelease, distance: Duration) -> (Self, [f64; 2]) {
        let (mut site, server) = (release.site(), ApiServer::audited());
        site.operator.start();
        site.kube.apply(&release.cluster_stack());
        site.wait_ready(RELEASE, &release.tag);
        let cluster = release.cluster(&site);
        cluster.create();
        cluster.write_kubeconfig(&Wire::to(&server, distance).kubeconfig(&server));
        // Keys are made ahead meanwhile. Their time varies too much.
        sleep(Duration::from_secs(4));
        let began = Instant::now();
        cluster.initialize();
        await_ready(&site.operator, 1);
        let install = began.elapsed();
        site.operator.await_metric(WATCHED, 1.0..);
        sleep(Duration::from_secs(2) + 6 * distance);

        let began = Instant::now();
        site.operator.restart();
        poll(|| site.operator.reconciles(ADDON) > 0 && site.operator.metric(WATCHED) > 0.0);
        let seconds = [install, began.elapsed()].map(|it| it.as_secs_f64());
        println!("  at {distance:?}: {seconds:.2?} s");
        (Self { site, server }, seconds)
    }
}
