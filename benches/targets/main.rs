//! `make bench`: the release binary, measured on real API servers and beside Helm on this machine.
//!
//! Arguments pick benchmarks by name; the long ones run only then.
//! The exit status is 1 if a target is missed.

#[path = "../../tests/support/mod.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod support;

mod class;
mod drift;
mod engine;
mod figure;
mod fleet;
mod overview;
mod package;
mod preview;
mod probe;
mod release;
mod scale;
mod scaling;
mod tailoring;
mod thousand;
mod waves;

use std::process::ExitCode;

use figure::Figure;

struct Benchmark {
    name: &'static str,
    method: &'static str,
    run: fn() -> Vec<Figure>,
}

const BENCHMARKS: &[Benchmark] = &[
    Benchmark {
        name: "class",
        method: "Each run has a new operator, an empty cache and a GitHub stand-in on loopback. \
                 The class is polled for every 5 ms.",
        run: class::time_to_class,
    },
    Benchmark {
        name: "memory",
        method: "VmRSS of a new operator, 3 s after it became ready and 25 s after its stack did.",
        run: class::idle_memory,
    },
    Benchmark {
        name: "drift",
        method: "One installed cluster, checked every 250 ms. A sample is the operator's user and \
                 system time over 4 s, divided by its reconciles. Writes are counted in the audit \
                 logs of both API servers.",
        run: drift::check,
    },
    Benchmark {
        name: "package",
        method: "Wall time of `package` and then `validate` of its output, for a source folder \
                 that is unpacked from a real release, dependencies included.",
        run: package::and_validate,
    },
    Benchmark {
        name: "template",
        method: "Wall time of `helm template` over that of `clusterstack template`, in turns, for \
                 each corpus chart that Helm renders with its default values. A chart's ratio is \
                 that of the best of three runs.",
        run: engine::whole_command,
    },
    Benchmark {
        name: "cilium",
        method: "In turns: `helm template`, `clusterstack template`, and a process that loads the \
                 chart and renders it 21 more times with its generated values replayed. Peak \
                 memory is the kernel's ru_maxrss.",
        run: engine::cilium,
    },
    Benchmark {
        name: "scaling",
        method: "Wall time and ru_maxrss of `clusterstack template` on a generated chart, and on \
                 one with ten times the input, in turns.",
        run: scaling::tenfold,
    },
    Benchmark {
        name: "patches",
        method: "One process renders the loaded chart to objects 21 times, with its generated values \
                 replayed. After each it parses and applies ten patches and a mirror. A sample is \
                 the ratio of the two medians.",
        run: tailoring::patches,
    },
    Benchmark {
        name: "image",
        method: "ru_maxrss of `mirror --images` between two registries on loopback, for one layer of \
                 random bytes.",
        run: tailoring::large_image,
    },
];

const LONG_BENCHMARKS: &[Benchmark] = &[
    Benchmark {
        name: "fleet",
        method: "Three times ten new API servers. The plain writes send rendered objects once. The \
                 baseline pipes `helm template` of each chart, with its default values, to \
                 `kubectl apply`. The operator's time runs from initializing ten Clusters to \
                 their being ready, and its CPU from creating them, 10 s earlier.",
        run: fleet::rollout,
    },
    Benchmark {
        name: "thousand",
        method: "Clusters with a four-object addon share one workload API server. The time runs \
                 from the operator's start, with a warm cache, until all are ready.",
        run: thousand::rollouts,
    },
    Benchmark {
        name: "waves",
        method: "1,000 Clusters with a four-object addon move to a release that changes one object. \
                 Once their classes are all edited, 16 at a time, and once a rollout moves them in \
                 waves of 10, 90, 400 and 500 with no limit. Each is timed until all are ready.",
        run: waves::beside_edits,
    },
    Benchmark {
        name: "preview",
        method: "Wall time and ru_maxrss of `rollout plan --diff --skip-preflight` for 1,000 Clusters \
                 that go from openstack-scs-1-32-v1 to v2. The operator installs one, and the others \
                 get copies of its ClusterAddon and its state. All share one workload API server. \
                 Helm renders each chart of v2 once for each of 20 clusters, one after another.",
        run: preview::thousand_clusters,
    },
    Benchmark {
        name: "overview",
        method: "The operator installs the Cilium release on one cluster, rests and restarts. That \
                 Cluster, without its status, and its ClusterAddon are then copied 1,000 and 10,000 \
                 times to an API server with no operator, and every twentieth is marked unhealthy. \
                 Wall time and ru_maxrss of each command, with the server on the same machine.",
        run: overview::ten_thousand,
    },
    Benchmark {
        name: "pods",
        method: "A rollout changes a DaemonSet whose 5,000 pods are objects that no kubelet runs. Its \
                 status changes 100 times, and `stableFor` is a minute. The figure is the operator's \
                 VmHWM afterwards, less its VmRSS before.",
        run: scale::pods::daemon_set,
    },
    Benchmark {
        name: "repair",
        method: "1,000 clusters at 125 ms, with no periodic check due. The 99th percentile of 200 \
                 changes, four at once, polled for every 20 ms. Then all are cut off together.",
        run: scale::repair::among_a_thousand,
    },
    Benchmark {
        name: "trips",
        method: "The Cilium release. Round trips in a row are the seconds at a distance of 1.5 s, \
                 less those at 0.5 s. They include TCP and TLS. Requests are from the audit log.",
        run: scale::cilium::round_trips,
    },
    Benchmark {
        name: "distant",
        method: "2,000 clusters at 125 ms on two API servers, from the operator's start. What the \
                 servers alone need is the CPU that they use meanwhile, divided by the cores.",
        run: scale::rollout::two_thousand,
    },
    Benchmark {
        name: "tenthousand",
        method: "The same with 10,000 on four servers. Then one drift interval at rest, and a \
                 restart without watches. Memory is VmHWM.",
        run: scale::rollout::ten_thousand,
    },
    Benchmark {
        name: "releases",
        method: "The Cilium release, packaged as 100 versions. VmRSS, 25 s after all are ready.",
        run: scale::memory::releases,
    },
    Benchmark {
        name: "renders",
        method: "VmHWM for eight clusters at once whose chart holds 500 MiB while it renders.",
        run: scale::memory::renders,
    },
];

fn main() -> ExitCode {
    scale::wires::serve_if_asked();
    // Cargo adds `--bench`.
    let picked: Vec<_> = (std::env::args().skip(1))
        .filter(|word| !word.starts_with('-'))
        .collect();
    let all = || BENCHMARKS.iter().chain(LONG_BENCHMARKS);
    let names: Vec<_> = all().map(|benchmark| benchmark.name).collect();
    if let Some(unknown) = picked.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!(
            "no benchmark is called {unknown}; there are: {}",
            names.join(", ")
        );
        return ExitCode::from(2);
    }

    println!("binary: {}", support::operator::binary().display());
    let mut all_met = true;
    for Benchmark { name, method, run } in all() {
        let is_long = LONG_BENCHMARKS.iter().any(|long| long.name == *name);
        if (picked.is_empty() && !is_long) || picked.iter().any(|picked| picked == name) {
            println!("\n{name}: {method}");
            for figure in run() {
                println!("  {figure}");
                all_met &= figure.meets_target();
            }
        }
    }
    support::process::shut_down();
    ExitCode::from(u8::from(!all_met))
}
