//! The commands that look at a whole fleet, and the record that `inventory` reads.

use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::drift::count_writes;
use crate::figure::Figure;
use crate::figure::Target::AtMost;
use crate::fleet::each;
use crate::probe::{self, Cost};
use crate::release;
use crate::support::api_server::{ApiServer, User};
use crate::support::corpus;
use crate::support::kube::{Kube, items};
use crate::support::management::Management;
use crate::support::operator::binary;
use crate::support::process::scratch;
use crate::support::real::RealRelease;
use crate::support::site::{ADDON, Site};

const SMALL: usize = 1000;
const LARGE: usize = 10_000;
/// One of so many copies is unhealthy.
const UNHEALTHY_EVERY: usize = 20;
const RUNS: usize = 3;
/// Each command, with its exit status.
const COMMANDS: [(&str, u8); 3] = [
    ("status --problems", 1),
    ("inventory", 0),
    ("inventory -o json", 0),
];

/// A Cluster and its ClusterAddon, as the operator has left them.
struct Original {
    cluster: Value,
    addon: Value,
}

pub fn ten_thousand() -> Vec<Figure> {
    let Some((release, corpus)) = release::with_cilium().zip(corpus()) else {
        return Vec::new();
    };
    let (original, mut figures) = install(&release);

    let api = release.cluster_api();
    let management = Management::on(ApiServer::start(), api, api.real_crds(&corpus));
    let (server, folder) = (&management.server, scratch("overview"));
    let kube = server.kube("default").create_namespace("fleet");
    let kubeconfig = server.write_kubeconfig(User::Operator, folder.path().join("kubeconfig"));
    let [small, large] = [0..SMALL, SMALL..LARGE].map(|numbers| {
        let count = numbers.end;
        copy(&original, &kube, &numbers.collect::<Vec<_>>());
        check_answers(&kubeconfig, count);
        COMMANDS.map(|(command, status)| {
            let served = || server.cpu_time().iter().sum::<Duration>();
            let before = served();
            let costs = measure(command, status, &kubeconfig);
            let spent = served().saturating_sub(before);
            println!(
                "  {count} clusters, `{command}`: {spent:.1?} of the server's CPU in {RUNS} runs"
            );
            costs
        })
    });

    for (((command, _), small), large) in COMMANDS.iter().zip(small).zip(large) {
        let mut add = |what: &str, unit, sample: fn(Cost, Cost) -> f64, most| {
            let samples = small.iter().zip(&large).map(|(a, b)| sample(*a, *b));
            let what = format!("`{command}`, {what}");
            figures.push(Figure::new(what, unit, samples.collect(), AtMost(most)));
        };
        add("time for 10,000", "s", |_, it| it.seconds, 5.0);
        add("peak memory", "MiB", |_, it| it.peak_mib, 256.0);
        let time = |small: Cost, large: Cost| large.seconds / small.seconds;
        add("time over that of 1,000", "times", time, 10.0);
        let memory = |small: Cost, large: Cost| large.peak_mib / small.peak_mib;
        add("memory over that of 1,000", "times", memory, 10.0);
    }
    figures
}

/// Has the operator install the release, and measures its record.
fn install(release: &RealRelease) -> (Original, Vec<Figure>) {
    let (mut site, workload) = (release.site(), ApiServer::start());
    site.operator.flag("--drift-interval", "250ms").start();
    site.kube.apply(&release.cluster_stack());
    let cluster = release.cluster(&site);
    cluster.provision(&workload);
    site.wait_ready(ADDON, &cluster.addon());
    // The first checks see the APIService's status arrive, and what `lookup` now finds.
    sleep(Duration::from_secs(5));

    // Those of the ClusterAddon and its state Secret, which hold the record.
    let writes = |site: &Site| {
        let mut requests = site.requests();
        requests.retain(|it| it.uri.contains(&cluster.addon()));
        count_writes(&[requests])
    };
    let before = writes(&site);
    sleep(Duration::from_secs(5));
    site.operator.restart();
    site.operator.await_addon_reconciles(10);
    let writes = writes(&site) - before;

    let addon = site.kube.get(ADDON, &cluster.addon());
    let record = &addon["status"]["software"];
    let charts = items(&record["charts"]);
    let images: usize = charts.iter().map(|it| items(&it["images"]).len()).sum();
    assert!(images > 0 && record["truncated"].is_null(), "{record}");
    let bytes = u32::try_from(record.to_string().len()).expect("a bounded record");
    let what = format!("the record of {} charts and {images} images", charts.len());
    let figures = vec![
        Figure::at_most(&what, "bytes", bytes.into(), 2048.0),
        Figure::at_most("writes at rest and in a restart", "requests", writes, 0.0),
    ];
    let cluster = site.kube.get("Cluster", &cluster.name);
    (Original { cluster, addon }, figures)
}

fn copy(original: &Original, kube: &Kube, numbers: &[usize]) {
    let create = |original: &Value, name: &str| {
        let mut object = original.clone();
        let annotations = &original["metadata"]["annotations"];
        object["metadata"] = json!({"name": name, "annotations": annotations});
        kube.create(&object);
    };
    let copy_one = |number: usize| {
        let name = format!("cluster-{number:05}");
        let addon = format!("cluster-addon-{name}");
        create(&original.cluster, &name);
        create(&original.addon, &addon);
        let mut status = original.addon["status"].clone();
        for condition in status["conditions"].as_array_mut().expect("conditions") {
            condition["observedGeneration"] = 1.into();
            if condition["type"] == "Healthy" && number.is_multiple_of(UNHEALTHY_EVERY) {
                condition["severity"] = "Warning".into();
            }
        }
        kube.patch_status(ADDON, &addon, &status);
    };
    let shares: Vec<_> = numbers.chunks(numbers.len().div_ceil(8)).collect();
    each(&shares, |share| share.iter().copied().for_each(copy_one));
}

/// A fast answer counts only if it is right.
fn check_answers(kubeconfig: &Path, count: usize) {
    for (command, list, expected) in [
        ("status --problems", "problems", count / UNHEALTHY_EVERY),
        ("inventory --chart cilium@<2", "items", count),
    ] {
        let mut run = Command::new(binary());
        run.args(command.split(' ')).args(["-o", "json"]);
        let output = run.env("KUBECONFIG", kubeconfig).output().expect("a run");
        let printed: Value = serde_json::from_slice(&output.stdout).expect("JSON");
        assert_eq!(items(&printed[list]).len(), expected, "{command}");
    }
}

fn measure(command: &str, status: u8, kubeconfig: &Path) -> [Cost; RUNS] {
    // The probe takes only 0 for success. The shell's peak memory includes its child's.
    let script = format!(r#""$0" {command} --kubeconfig "$1"; [ $? = {status} ]"#);
    let (binary, kubeconfig) = (binary(), kubeconfig.to_string_lossy());
    let arguments = ["-c", &script, &binary.to_string_lossy(), &kubeconfig];
    [(); RUNS].map(|()| probe::run(Path::new("/bin/sh"), &arguments).expect("the command works"))
}
