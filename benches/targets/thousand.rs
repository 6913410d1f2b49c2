//! Many Clusters with a small addon.

use std::net::{Ipv4Addr, TcpListener};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::drift::count_writes;
use crate::figure::Figure;
use crate::fleet::await_ready;
use crate::support::api_server::{ApiServer, User};
use crate::support::crowd::{gather, small_stack};
use crate::support::management::{ClusterApi, Management};
use crate::support::site::Site;

struct Run {
    seconds: f64,
    cpu: f64,
    peak: f64,
    idle_writes: f64,
    /// The Secrets of stored content, and the requests for them.
    content: [f64; 2],
}

pub fn rollouts() -> Vec<Figure> {
    let [hundred, hanging, thousand] =
        [(100, 0), (100, 10), (1000, 0)].map(|(all, hanging)| run(all, hanging));
    vec![
        Figure::at_most("1,000 Clusters", "s", thousand.seconds, 120.0),
        Figure::at_most("peak memory", "MiB", thousand.peak, 256.0),
        Figure::at_most(
            "time, over that of 100",
            "times",
            thousand.seconds / hundred.seconds,
            12.0,
        ),
        Figure::at_most(
            "CPU, over that of 100",
            "times",
            thousand.cpu / hundred.cpu,
            12.0,
        ),
        Figure::at_most("writes when idle", "requests", thousand.idle_writes, 0.0),
        Figure::at_most(
            "stored content for 900 further Clusters",
            "Secrets",
            thousand.content[0] - hundred.content[0],
            0.0,
        ),
        // The release is read again now and then, so a longer run has a few more.
        Figure::at_most(
            "the same",
            "requests",
            thousand.content[1] - hundred.content[1],
            9.0,
        ),
        Figure::at_most(
            "90 of 100 while the rest hang",
            "% of the time for 100",
            100.0 * hanging.seconds / hundred.seconds,
            125.0,
        ),
    ]
}

fn run(all: u32, hanging: u32) -> Run {
    let api = ClusterApi::V1beta2;
    let mut site = Site::start_on(Management::on(
        ApiServer::audited(),
        api,
        api.stand_in_crds(),
    ));
    let stack = small_stack();
    site.install(&stack);
    site.operator.kill();
    let workload = ApiServer::audited();
    let silent = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a port");
    let silent_url = format!("https://{}", silent.local_addr().expect("an address"));
    gather(&site, &stack, all, |number| {
        let mut kubeconfig = workload.kubeconfig(User::Operator);
        if number % 10 == 0 && number / 10 < hanging {
            kubeconfig["clusters"][0]["cluster"]["server"] = silent_url.as_str().into();
        }
        (&workload, kubeconfig)
    });

    let began = Instant::now();
    site.operator.start();
    await_ready(&site.operator, all - hanging);
    let (seconds, cpu) = (
        began.elapsed().as_secs_f64(),
        site.operator.cpu_time().as_secs_f64(),
    );
    let writes =
        |site: &Site| count_writes(&[site.management.server.requests(), workload.requests()]);
    sleep(Duration::from_secs(2));
    let before = writes(&site);
    sleep(Duration::from_millis(u64::from(all) * 15));
    let peak = site.operator.memory("VmHWM");
    println!(
        "  {all} Clusters, {hanging} hanging: {seconds:.1} s, {cpu:.1} s of CPU, {peak:.0} MiB"
    );
    Run {
        seconds,
        cpu,
        peak,
        idle_writes: writes(&site) - before,
        content: stored_content(&site),
    }
}

fn stored_content(site: &Site) -> [f64; 2] {
    let uris = site.requests().into_iter().map(|it| it.uri).collect();
    [site.kube.names("Secret"), uris].map(|names| {
        let own = names
            .iter()
            .filter(|it| it.contains("clusterstack-content-"));
        own.map(|_| 1.0).sum()
    })
}
