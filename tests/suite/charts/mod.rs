//! The chart engine beside real Helm.

mod corpus;
mod generated;
mod model;
mod patches;
mod probe;
mod replay;
mod shape;
mod tables;
mod yaml;

use std::path::Path;
use std::process::Command;
use std::{fs, thread};

use clusterstack::helm::chart::{Capabilities, Chart, Error, RenderOptions, read_values};
use clusterstack::helm::template::Host;
use clusterstack::helm::template::generated::Generator;
use clusterstack::limits::Limits;

pub use self::corpus::{entries, has_extension, name};
pub use self::shape::same_shape;
use crate::support::helm::{BOTH, Major, helm_program};
use crate::support::operator::binary;

/// The output of a render, or why it was refused.
type Outcome = Result<String, String>;

/// What both programs are asked for.
#[derive(Clone, Copy)]
struct Request<'a> {
    major: Major,
    chart: &'a Path,
    values: Option<&'a Path>,
    kube_version: Option<&'a str>,
}

impl Request<'_> {
    fn helm(self) -> Outcome {
        self.template_by(&helm_program(self.major), None)
    }

    fn binary(self) -> Outcome {
        self.template_by(&binary(), Some(format!("--helm={}", self.major)))
    }

    fn template_by(self, program: &Path, flag: Option<String>) -> Outcome {
        let home = tempfile::tempdir().expect("a home folder");
        let values = self.values.map(|it| format!("--values={}", it.display()));
        let output = Command::new(program)
            .env_clear()
            .env("HOME", home.path())
            .env("TZ", "UTC")
            .args(["template", "demo", "--namespace=space", "--include-crds"])
            .arg(self.chart)
            .args(values)
            .args(flag)
            .args(self.kube_version.map(|it| format!("--kube-version={it}")))
            .output()
            .expect("the program runs");
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        match output.status.code() {
            Some(0) => Ok(text(&output.stdout)),
            Some(1) => Err(text(&output.stderr)),
            // A crash is no refusal.
            _ => panic!("{}: {}", output.status, text(&output.stderr)),
        }
    }

    fn ours(self) -> Outcome {
        let limits = Limits::default();
        self.render(if self.chart.is_dir() {
            Chart::from_dir(self.chart, &limits)
        } else {
            Chart::from_archive(&fs::read(self.chart).expect("the chart"), &limits)
        })
    }

    fn render(self, chart: Result<Chart, Error>) -> Outcome {
        let limits = Limits::default();
        let values = self
            .values
            .map(|path| fs::read_to_string(path).expect("the values"));
        let values = read_values(&values.unwrap_or_default(), self.major, &limits)?;
        let rendered = chart.and_then(|chart| {
            let capabilities = match self.kube_version {
                Some(version) => Capabilities::assumed_by(self.major).with_kube_version(version)?,
                None => Capabilities::assumed_by(self.major),
            };
            let options = RenderOptions {
                release_name: "demo",
                namespace: "space",
                values: &values,
                capabilities: &capabilities,
                include_crds: true,
                is_upgrade: false,
                limits: &limits,
            };
            let generator = &mut Generator::fresh(jiff::Timestamp::now());
            chart.render(
                &options,
                &mut Host {
                    generator,
                    lookup: None,
                },
            )
        });
        rendered
            .map(|rendered| rendered.to_string())
            .map_err(|error| error.to_string())
    }
}

/// The result of each case, in no order.
fn on_all_cores<T: Sync, R: Send>(cases: &[T], run: impl Fn(&T) -> R + Sync) -> Vec<R> {
    assert!(!cases.is_empty(), "no cases");
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let share = |core| cases.iter().skip(core).step_by(cores).map(&run).collect();
    thread::scope(|scope| {
        let start = |core| scope.spawn(move || -> Vec<R> { share(core) });
        let workers: Vec<_> = (0..cores).map(start).collect();
        let results = workers.into_iter().map(|it| it.join().expect("no panic"));
        results.flatten().collect()
    })
}

/// Checks the cases on all cores, and fails with every difference at once.
fn check_all<T: Sync>(cases: &[T], check: impl Fn(&T) -> Result<(), String> + Sync) {
    let results = on_all_cores(cases, check).into_iter();
    let failures: Vec<_> = results.filter_map(Result::err).collect();
    let (failed, all) = (failures.len(), cases.len());
    assert!(
        failed == 0,
        "{failed} of {all} cases differ:\n\n{}",
        failures.join("\n\n")
    );
}
