//! Other people's charts, from `CORPUS_DIR`.

use std::fs;
use std::path::{Path, PathBuf};

use clusterstack::archive::{self, Allowance};
use clusterstack::chart::Chart;
use clusterstack::limits::Limits;

use super::{Request, check_all, shape};
use crate::support::corpus;

#[test]
fn the_charts_of_every_release_render_as_in_helm() {
    let Some(corpus) = corpus() else { return };
    let scratch = tempfile::tempdir().unwrap();
    let mut charts = Vec::new();
    for release in entries(&corpus.join("releases")) {
        let asset = |part| {
            let mut assets = entries(&release).into_iter();
            assets
                .find(|path| name(path).contains(part) && has_extension(path, "tgz"))
                .unwrap()
        };
        charts.push(asset("-cluster-class-"));
        let addons = unpack(
            &asset("-cluster-addon-"),
            &scratch.path().join(name(&release)),
        );
        assert!(
            !addons.is_empty(),
            "{} has no addon chart",
            release.display()
        );
        for addon in addons {
            bundle_dependencies(&addon, &corpus.join("chart-mirror"));
            charts.push(addon);
        }
    }
    check_all(&charts, |chart| {
        let request = Request {
            chart,
            values: None,
            kube_version: None,
        };
        shape::compare(request)
            .and_then(|rendered| rendered.then_some(()).ok_or("both refuse it".to_owned()))
            .map_err(|difference| format!("{}: {difference}", chart.display()))
    });
}

#[test]
fn public_charts_render_or_are_refused_as_in_helm() {
    let Some(corpus) = corpus() else { return };
    let mut cases = Vec::new();
    for folder in entries(&corpus.join("charts")) {
        let files = entries(&folder)
            .into_iter()
            .filter(|path| has_extension(path, "yaml"));
        let values = [None].into_iter().chain(files.map(Some));
        cases.extend(values.map(|values| (folder.join("chart.tgz"), values)));
    }
    check_all(&cases, |(chart, values)| {
        let request = Request {
            chart,
            values: values.as_deref(),
            kube_version: None,
        };
        let case = values.as_ref().unwrap_or(chart).display();
        shape::compare(request)
            .map(drop)
            .map_err(|difference| format!("{case}: {difference}"))
    });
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

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).expect("a folder");
    let mut paths: Vec<_> = entries
        .map(|entry| entry.expect("an entry").path())
        .collect();
    paths.sort();
    paths
}

fn name(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .expect("a name")
}

fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own == extension)
}
