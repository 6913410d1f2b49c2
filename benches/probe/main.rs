//! Takes the measurements that the benchmarks' harness cannot take itself.
//!
//! The harness is not optimised, so it cannot time the engine. It is also large, and Linux counts
//! a parent's memory towards the peak of its child.

use std::error::Error;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use clusterstack::chart::{Capabilities, Chart, RenderOptions};
use clusterstack::limits::Limits;
use clusterstack::template::Host;
use clusterstack::template::generated::{Generator, Ledger};
use jiff::Timestamp;
use wait4::Wait4;

const REPLAYS: usize = 21;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let words: Vec<_> = env::args().skip(1).collect();
    match &*words {
        [verb, program, arguments @ ..] if verb == "run" => run(program, arguments),
        [verb, chart] if verb == "replay" => replay(chart),
        _ => Err("usage: probe run PROGRAM [ARGUMENT]... | probe replay CHART.tgz".into()),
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
fn replay(path: &str) -> Outcome {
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

    let (first, ledger) = render(Ledger::default())?;
    let mut times = Vec::new();
    for _ in 0..REPLAYS {
        let start = Instant::now();
        let (again, _) = render(ledger.clone())?;
        times.push(start.elapsed());
        if again != first {
            return Err("a replayed render differs from the first".into());
        }
    }
    times.sort();
    println!("{}", times[REPLAYS / 2].as_secs_f64());
    Ok(())
}
