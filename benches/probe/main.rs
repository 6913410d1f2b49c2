//! Takes the measurements that the benchmarks' harness cannot take itself.
//!
//! The harness is not optimised, so it cannot time the engine. It is also large, and Linux counts
//! a parent's memory towards the peak of its child.

use std::error::Error;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use clusterstack::api::Tailoring;
use clusterstack::helm::chart::{Capabilities, Chart, RenderOptions};
use clusterstack::helm::template::Host;
use clusterstack::helm::template::generated::{Generator, Ledger};
use clusterstack::limits::Limits;
use clusterstack::tailor::Changes;
use jiff::Timestamp;
use serde_json::json;
use wait4::Wait4;

const REPLAYS: usize = 21;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let words: Vec<_> = env::args().skip(1).collect();
    match &*words {
        [verb, program, arguments @ ..] if verb == "run" => run(program, arguments),
        [verb, chart] if verb == "replay" => replay(chart, false),
        [verb, chart] if verb == "tailor" => replay(chart, true),
        _ => Err("usage: probe run PROGRAM [ARGUMENT]... | probe replay|tailor CHART.tgz".into()),
    }
}

/// Prints the seconds that a program takes, and its peak memory in bytes.
fn run(program: &str, arguments: &[String]) -> Outcome {
    let mut command = Command::new(program);
    command.args(arguments).stdout(Stdio::null());
    let start = Instant::now();
    let ended = command.spawn()?.wait4()?;
    let seconds = start.elapsed().as_secs_f64();
    if !ended.status.success() {
        return Err(format!("{program}: {}", ended.status).into());
    }
    println!("{seconds} {}", ended.rusage.maxrss);
    Ok(())
}

/// Prints the median seconds of rendering a loaded chart again.
///
/// If it `is_tailored`, a render ends in objects, and the share that changing them adds is printed too.
fn replay(path: &str, is_tailored: bool) -> Outcome {
    let limits = Limits::default();
    let chart = Chart::from_archive(&fs::read(path)?, &limits)?;
    let options = RenderOptions {
        release_name: "demo",
        namespace: "default",
        values: &serde_json::Value::Null,
        capabilities: &Capabilities::default(),
        include_crds: false,
        is_upgrade: false,
        limits: &limits,
    };
    let render = |ledger| -> Outcome<_> {
        let mut generator = Generator::replaying(ledger, Timestamp::now());
        let mut host = Host {
            generator: &mut generator,
            lookup: None,
        };
        let rendered = chart.render(&options, &mut host)?;
        Ok((rendered, generator.into_ledger()))
    };
    let render_objects = |ledger| -> Outcome<_> {
        let generator = &mut Generator::replaying(ledger, Timestamp::now());
        let host = &mut Host {
            generator,
            lookup: None,
        };
        Ok(chart
            .render_revision(1, &options, &serde_json::Value::Null, host)?
            .0)
    };

    let (first, ledger) = render(Ledger::default())?;
    let (mut renders, mut changes, tailoring) = (Vec::new(), Vec::new(), tailoring()?);
    for _ in 0..REPLAYS {
        let start = Instant::now();
        let (again, objects) = if is_tailored {
            (None, Some(render_objects(ledger.clone())?))
        } else {
            (Some(render(ledger.clone())?.0), None)
        };
        renders.push(start.elapsed());
        if again.is_some_and(|it| it != first) {
            return Err("a replayed render differs from the first".into());
        }
        let (start, mut all) = (Instant::now(), Changes::default());
        if let Some(mut objects) = objects {
            all.add("spec", &tailoring);
            if all.apply(&mut objects, "default", &limits)?.matched.len() != 10 {
                return Err("a patch has matched nothing".into());
            }
            changes.push(start.elapsed());
        }
    }
    let [render, change] = [renders, changes].map(|mut times| {
        times.sort();
        times.get(REPLAYS / 2).map_or(0.0, Duration::as_secs_f64)
    });
    println!("{render} {}", change / render);
    Ok(())
}

/// Ten patches, of both kinds and with targets of every kind, and a mirror.
fn tailoring() -> Outcome<Tailoring> {
    let pods = |spec: &str| format!("spec: {{template: {{spec: {{ {spec} }} }} }}");
    let patches = [
        (
            "kind",
            "DaemonSet",
            pods("tolerations: [{key: edge, operator: Exists}]"),
        ),
        (
            "kind",
            "Deployment|DaemonSet",
            pods("imagePullSecrets: [{name: login}]"),
        ),
        (
            "kind",
            "Deployment",
            pods("containers: [{name: log, image: 'log:1'}]"),
        ),
        (
            "kind",
            "DaemonSet",
            pods("volumes: [{name: certs, emptyDir: {}}]"),
        ),
        ("group", "apps", pods("nodeSelector: {pool: system}")),
        ("name", ".*", "metadata: {labels: {team: network}}".into()),
        (
            "labelSelector",
            "app.kubernetes.io/part-of",
            "metadata: {annotations: {a: b}}".into(),
        ),
        ("kind", "ConfigMap", "data: {debug: 'true'}".into()),
        (
            "kind",
            "Deployment",
            "[{op: replace, path: /spec/replicas, value: 3}]".into(),
        ),
        (
            "kind",
            "ClusterRole",
            "[{op: add, path: /rules/-, value: {nonResourceURLs: [/], verbs: [get]}}]".into(),
        ),
    ];
    let patches =
        patches.map(|(field, value, patch)| json!({"target": {field: value}, "patch": patch}));
    let mirror = json!({"from": "quay.io", "to": "registry.example.org/quay"});
    Ok(serde_json::from_value(
        json!({"patches": patches, "imageMirrors": [mirror]}),
    )?)
}
