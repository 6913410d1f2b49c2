//! The chart engine beside real Helm.

mod corpus;
mod model;
mod shape;
mod yaml;

use std::path::Path;
use std::process::Command;
use std::{fs, thread};

use clusterstack::chart::{Capabilities, Chart, Error, RenderOptions};
use clusterstack::limits::Limits;
use clusterstack::template::Host;
use clusterstack::template::generated::Generator;
use clusterstack::yaml::parse_values;

use crate::support::program;

/// The output of a render, or why it was refused.
type Outcome = Result<String, String>;

/// What both programs are asked for.
#[derive(Clone, Copy)]
struct Request<'a> {
    chart: &'a Path,
    values: Option<&'a Path>,
    kube_version: Option<&'a str>,
}

impl Request<'_> {
    fn helm(self) -> Outcome {
        let home = tempfile::tempdir().expect("a folder for Helm");
        let mut helm = Command::new(program("helm"));
        helm.env_clear().env("HOME", home.path());
        helm.args(["template", "demo", "--namespace=space", "--include-crds"])
            .arg(self.chart);
        helm.args(
            self.values
                .map(|path| format!("--values={}", path.display())),
        );
        helm.args(
            self.kube_version
                .map(|version| format!("--kube-version={version}")),
        );
        let output = helm.output().expect("helm runs");
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        if output.status.success() {
            Ok(text(&output.stdout))
        } else {
            Err(text(&output.stderr))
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
        let values = parse_values(&values.unwrap_or_default(), &limits);
        let values = values.map_err(|error| error.to_string())?;
        let rendered = chart.and_then(|chart| {
            let capabilities = match self.kube_version {
                Some(version) => Capabilities::default().with_kube_version(version)?,
                None => Capabilities::default(),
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

/// Checks the cases on all cores, and fails with every difference at once.
fn check_all<T: Sync>(cases: &[T], check: impl Fn(&T) -> Result<(), String> + Sync) {
    assert!(!cases.is_empty(), "no cases");
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let failures: Vec<String> = thread::scope(|scope| {
        let failures_of = |part: &[T]| part.iter().filter_map(|case| check(case).err()).collect();
        let parts = cases.chunks(cases.len().div_ceil(cores));
        let workers: Vec<_> = parts
            .map(|part| scope.spawn(move || failures_of(part)))
            .collect();
        let results = workers
            .into_iter()
            .map(|worker| worker.join().expect("no panic"));
        results.collect::<Vec<Vec<_>>>().concat()
    });
    let (failed, all) = (failures.len(), cases.len());
    assert!(
        failed == 0,
        "{failed} of {all} cases differ:\n\n{}",
        failures.join("\n\n")
    );
}
