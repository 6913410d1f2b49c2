//! Other people's charts, from `CORPUS_DIR`.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clusterstack::helm::archive::{self, Allowance};
use clusterstack::helm::chart::Chart;
use clusterstack::helm::template::generated::Generator;
use clusterstack::helm::template::{Host, Standalone};
use clusterstack::helm::yaml::parse_values;
use clusterstack::limits::Limits;
use serde_json::{Value as Json, json};

use super::shape::{self, Agreement};
use super::{Major, Request, on_all_cores};
use crate::support::required_corpus;

struct Case {
    chart: PathBuf,
    values: Option<PathBuf>,
}

/// The first part of `make parity`.
#[test]
#[ignore = "needs CORPUS_DIR"]
fn the_template_command_prints_what_helm_3_does() {
    compare_with(Major::V3);
}

#[test]
#[ignore = "needs CORPUS_DIR; `make parity` runs it"]
fn the_template_command_prints_what_helm_4_does() {
    compare_with(Major::V4);
}

fn compare_with(major: Major) {
    let corpus = required_corpus();
    let scratch = tempfile::tempdir().unwrap();
    let mut differences = Vec::new();
    // Some public charts refuse their own defaults. No release does.
    for (title, cases, may_be_refused) in [
        ("charts", public_charts(&corpus), true),
        ("releases", release_charts(&corpus, scratch.path()), false),
    ] {
        let results = on_all_cores(&cases, |case| case.compare(major, may_be_refused));
        let count = |wanted| results.iter().filter(|&it| *it == Ok(wanted)).count();
        let counts = format!(
            "parity of {title} with Helm {major}: {} cases, {} equal byte for byte, {} equal by shape of generated \
             values, {} refused by both, {} different\n",
            results.len(),
            count(Agreement::Bytes),
            count(Agreement::Shape),
            count(Agreement::Refusal),
            results.iter().filter(|it| it.is_err()).count(),
        );
        // The test runner hides what `eprintln!` prints.
        io::stderr().write_all(counts.as_bytes()).unwrap();
        differences.extend(results.into_iter().filter_map(Result::err));
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}

impl Case {
    /// A chart on its own, and with each of the values files.
    fn all(chart: &Path, files: impl IntoIterator<Item = PathBuf>) -> Vec<Self> {
        let values = [None].into_iter().chain(files.into_iter().map(Some));
        let case = |values| Self {
            chart: chart.to_owned(),
            values,
        };
        values.map(case).collect()
    }

    fn compare(&self, major: Major, may_be_refused: bool) -> Result<Agreement, String> {
        let request = Request {
            major,
            chart: &self.chart,
            values: self.values.as_deref(),
            kube_version: None,
        };
        let title = self.values.as_ref().unwrap_or(&self.chart).display();
        match shape::compare(|| request.helm(), || request.binary()) {
            Ok(Agreement::Refusal) if !may_be_refused => Err(format!("{title}: both refuse it")),
            other => other.map_err(|difference| format!("{title}, Helm {major}: {difference}")),
        }
    }
}

fn public_charts(corpus: &Path) -> Vec<Case> {
    let cases = entries(&corpus.join("charts")).into_iter().map(|folder| {
        let files = entries(&folder).into_iter();
        let files = files.filter(|path| has_extension(path, "yaml"));
        Case::all(&folder.join("chart.tgz"), files)
    });
    cases.flatten().collect()
}

fn release_charts(corpus: &Path, scratch: &Path) -> Vec<Case> {
    let mut cases = Vec::new();
    for release in entries(&corpus.join("releases")) {
        let asset = |part| {
            let mut assets = entries(&release).into_iter();
            assets
                .find(|path| name(path).contains(part) && has_extension(path, "tgz"))
                .expect("the asset")
        };
        cases.extend(Case::all(&asset("-cluster-class-"), None));
        let addons = unpack(&asset("-cluster-addon-"), &scratch.join(name(&release)));
        assert!(!addons.is_empty(), "{} has no addon", release.display());
        for addon in addons {
            bundle_dependencies(&addon, &corpus.join("chart-mirror"));
            let templates = [
                addon.join("overwrite.yaml"),
                release.join("cluster-addon-values.yaml"),
            ];
            let values = templates.iter().find(|it| it.is_file()).map(|template| {
                let file = addon.with_added_extension("yaml");
                fs::write(&file, sample_values(template)).expect("the values are written");
                file
            });
            cases.extend(Case::all(&addon, values));
        }
    }
    cases
}

/// What a values template reads.
pub(super) fn sample_objects() -> Json {
    json!({
        "Cluster": {
            "metadata": {"name": "prod", "namespace": "team"},
            "spec": {
                "clusterNetwork": {"pods": {"cidrBlocks": ["10.8.0.0/14"]}},
                "controlPlaneEndpoint": {"host": "api.example.org", "port": 6443},
                "topology": {"variables": [{"name": "workload_loadbalancer", "value": "octavia-ovn"}]},
            },
        },
        "InfraCluster": {"status": {"externalNetwork": {"id": "outer"}, "network": {"id": "inner"}}},
    })
}

/// The values file that a values template gives for [`sample_objects`].
fn sample_values(path: &Path) -> String {
    let source = fs::read_to_string(path).expect("the values template");
    let template = Standalone::parse(name(path), &source).expect("it parses");
    let mut host = Host {
        generator: &mut Generator::fresh(jiff::Timestamp::now()),
        lookup: None,
    };
    let limits = Limits::default();
    let printed = template.render(&sample_objects(), &mut host, &limits);
    let text = printed.expect("it renders").text;
    let whole = parse_values(&text, &limits).expect("it prints YAML");
    whole["values"].as_str().map_or(text, str::to_owned)
}

/// Unpacks an addon asset, and returns the folders of its charts.
fn unpack(asset: &Path, target: &Path) -> Vec<PathBuf> {
    let packed = fs::read(asset).expect("the asset");
    let files = archive::unpack(&packed, &mut Allowance::new(&Limits::default()));
    for (path, content) in files.expect("the asset unpacks") {
        let path = target.join(path);
        fs::create_dir_all(path.parent().expect("a folder")).expect("the folder is made");
        fs::write(path, content).expect("the file is written");
    }
    let folders = entries(target).into_iter();
    folders
        .filter(|folder| folder.join("Chart.yaml").is_file())
        .collect()
}

fn bundle_dependencies(folder: &Path, mirror: &Path) {
    let chart = Chart::from_dir(folder, &Limits::default()).expect("the chart loads");
    for dependency in chart.missing_dependencies() {
        let file = format!("{}-{}.tgz", dependency.name, dependency.version);
        fs::create_dir_all(folder.join("charts")).expect("the folder is made");
        fs::copy(mirror.join(&file), folder.join("charts").join(&file)).expect("the mirror has it");
    }
}

pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).expect("a folder");
    let mut paths: Vec<_> = entries
        .map(|entry| entry.expect("an entry").path())
        .collect();
    paths.sort();
    paths
}

pub fn name(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .expect("a name")
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own == extension)
}
