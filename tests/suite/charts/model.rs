//! Each rule of the chart model, on a small chart from `testdata/charts`.
//!
//! In those files, `=== TITLE` starts a chart, which Helm has to render, or to refuse if the
//! title starts with `refused:`, or for one Helm with `refused by 3:`.
//! `-- PATH` starts a file, and `-- PATH: TEXT` is a file of one
//! line. `Chart.yaml` has a default. `@values` and `@kube-version` stand for those flags.

use std::collections::BTreeMap;
use std::fs;

use clusterstack::helm::archive::Allowance;
use clusterstack::helm::chart::Chart;
use clusterstack::limits::Limits;
use flate2::Compression;
use flate2::write::GzEncoder;

use super::{BOTH, Major, Outcome, Request, check_all};
use crate::support::package_dir;

const DEFAULT_CHART: &str = "{apiVersion: v2, name: top, version: 1.0.0}";

struct Case {
    title: String,
    files: BTreeMap<String, String>,
    values: Option<String>,
    kube_version: Option<String>,
}

impl Case {
    fn parse(text: &str) -> Self {
        let mut parts = text.split("\n-- ");
        let title = parts.next().expect("a title").trim().to_owned();
        let mut files = BTreeMap::from([("Chart.yaml".to_owned(), DEFAULT_CHART.to_owned())]);
        for part in parts {
            let (head, body) = part.split_once('\n').unwrap_or((part, ""));
            let (path, content) = head.split_once(": ").unwrap_or((head, body));
            let newline = if content.is_empty() { "" } else { "\n" };
            files.insert(path.to_owned(), [content, newline].concat());
        }
        let (values, kube_version) = (files.remove("@values"), files.remove("@kube-version"));
        Self {
            title,
            files,
            values,
            kube_version,
        }
    }

    /// Renders the chart from a folder, from files in memory and from an archive.
    fn check(&self, major: Major) -> std::io::Result<Result<(), String>> {
        let scratch = tempfile::tempdir()?;
        let [folder, packed, values] = ["top", "top.tgz", "values"].map(|n| scratch.path().join(n));
        let gzip = GzEncoder::new(fs::File::create(&packed)?, Compression::fast());
        let mut archive = tar::Builder::new(gzip);
        for (path, content) in &self.files {
            let file = folder.join(path);
            fs::create_dir_all(file.parent().expect("a folder"))?;
            fs::write(&file, content)?;
            archive.append_path_with_name(&file, format!("top/{path}"))?;
        }
        archive.into_inner()?.finish()?;
        fs::write(&values, self.values.as_deref().unwrap_or_default())?;

        let kube_version = self.kube_version.as_deref().map(str::trim);
        let unpacked = Request {
            major,
            chart: &folder,
            values: Some(&values),
            kube_version,
        };
        let packed = Request {
            chart: &packed,
            ..unpacked
        };
        let limits = Limits::default();
        let files = self
            .files
            .clone()
            .into_iter()
            .map(|(path, text)| (path, text.into()));
        let in_memory = Chart::from_files(files.collect(), &mut Allowance::new(&limits), &limits);
        let expected = unpacked.helm();
        Ok(self
            .compare(major, "a folder", &unpacked.ours(), &expected)
            .and_then(|()| self.compare(major, "files", &unpacked.render(in_memory), &expected))
            .and_then(|()| self.compare(major, "an archive", &packed.ours(), &packed.helm())))
    }

    fn compare(
        &self,
        major: Major,
        form: &str,
        ours: &Outcome,
        helm: &Outcome,
    ) -> Result<(), String> {
        let is_refused = ["refused:".into(), format!("refused by {major}:")]
            .iter()
            .any(|it| self.title.starts_with(it));
        let as_titled = helm.is_err() == is_refused;
        if as_titled && ours.as_ref().ok() == helm.as_ref().ok() {
            return Ok(());
        }
        Err(format!(
            "{}, as {form}, Helm {major}:\nours: {ours:?}\nhelm: {helm:?}",
            self.title
        ))
    }
}

fn check_file(name: &str) {
    let path = package_dir().join("testdata/charts").join(name);
    let text = "\n".to_owned() + &fs::read_to_string(path).expect("the cases");
    let cases: Vec<_> = text.split("\n=== ").skip(1).map(Case::parse).collect();
    check_all(&cases, |case| {
        BOTH.into_iter()
            .try_for_each(|it| case.check(it).expect("the chart is written"))
    });
}

#[test]
fn charts_load_as_in_helm() {
    check_file("loading.cases");
}

#[test]
fn dependencies_take_part_as_in_helm() {
    check_file("dependencies.cases");
}

#[test]
fn values_merge_and_validate_as_in_helm() {
    check_file("values.cases");
}

#[test]
fn manifests_split_and_sort_as_in_helm() {
    check_file("manifests.cases");
}

#[test]
fn each_difference_between_the_helms_is_followed() {
    check_file("versions.cases");
}
