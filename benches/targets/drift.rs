//! What it costs to find that nothing has changed.

use std::thread::sleep;
use std::time::Duration;

use crate::figure::Figure;
use crate::figure::Target::AtMost;
use crate::release;
use crate::support::api_server::{ApiServer, Request};
use crate::support::site::{ADDON, Site};

pub fn check() -> Vec<Figure> {
    let Some(release) = release::with_cilium() else {
        return Vec::new();
    };
    let (mut site, workload) = (release.site(), ApiServer::audited());
    site.operator.flag("--drift-interval", "250ms").start();
    site.kube.apply(&release.cluster_stack());
    let cluster = release.cluster(&site);
    cluster.provision(&workload);
    site.wait_ready(ADDON, &cluster.addon());
    // The first checks see the APIService's status arrive, and what `lookup` now finds.
    sleep(Duration::from_secs(3));

    let writes = |site: &Site| count_writes(&[site.requests(), workload.requests()]);
    let (mut cpu, writes_before) = (Vec::new(), writes(&site));
    for _ in 0..5 {
        let before = (site.operator.reconciles(ADDON), site.operator.cpu_time());
        sleep(Duration::from_secs(4));
        let spent = site.operator.cpu_time().saturating_sub(before.1);
        let reconciles =
            u32::try_from(site.operator.reconciles(ADDON) - before.0).expect("a few reconciles");
        cpu.push((spent / reconciles).as_secs_f64() * 1000.0);
    }
    vec![
        Figure::new(
            format!("CPU for one check of {}", release.tag),
            "ms",
            cpu,
            AtMost(30.0),
        ),
        Figure::at_most(
            "writes in all of those checks",
            "requests",
            writes(&site) - writes_before,
            0.0,
        ),
    ]
}

/// The writes in these audit logs, as a sample.
pub fn count_writes(logs: &[Vec<Request>]) -> f64 {
    let writes = logs.iter().flatten().filter(|request| request.is_write());
    writes.map(|_| 1.0).sum()
}
