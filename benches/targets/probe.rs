//! Measurements that the program in `benches/probe` takes.

use std::path::Path;
use std::process::Command;

use crate::support::path_from;

/// What one run of a command took.
#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub peak_mib: f64,
}

/// Runs `PROGRAM template demo CHART`. The error is what the program said.
pub fn template(program: &Path, chart: &Path) -> Result<Cost, String> {
    run(program, &["template", "demo", &chart.to_string_lossy()])
}

/// The same with any arguments.
pub fn run(program: &Path, arguments: &[&str]) -> Result<Cost, String> {
    let mut command = probe("run");
    command.arg(program).args(arguments);
    let [seconds, peak_bytes] = numbers(command)?;
    Ok(Cost {
        seconds,
        peak_mib: peak_bytes / f64::from(1 << 20),
    })
}

/// The seconds that it takes to render a loaded chart again.
pub fn replay(chart: &Path) -> f64 {
    let mut command = probe("replay");
    command.arg(chart);
    let [seconds] = numbers(command).expect("the chart renders");
    seconds
}

/// The time that patches and a mirror take, as a share of that.
pub fn tailor(chart: &Path) -> f64 {
    let mut command = probe("tailor");
    command.arg(chart);
    let [_, share] = numbers(command).expect("the chart renders");
    share
}

fn probe(verb: &str) -> Command {
    let mut command = Command::new(path_from("PROBE_BIN").expect("`make bench` sets PROBE_BIN"));
    command.arg(verb);
    command
}

fn numbers<const N: usize>(mut command: Command) -> Result<[f64; N], String> {
    // Helm must not find the user's plugins or clusters.
    let home = tempfile::tempdir().expect("a home folder");
    let output = command.env_clear().env("HOME", home.path()).output();
    let output = output.expect("the probe runs");
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into_owned());
    }
    let text = String::from_utf8_lossy(&output.stdout);
    let mut numbers = text.split_whitespace().flat_map(str::parse);
    Ok([(); N].map(|()| numbers.next().expect("a number from the probe")))
}
