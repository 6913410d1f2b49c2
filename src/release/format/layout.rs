//! Where the charts lie in a tarball. Tools differ in whether they add a folder around them.

use std::collections::{BTreeMap, BTreeSet};

use crate::helm::Files;
use crate::release::fault::enumerate;

pub(crate) const CHART_FILE: &str = "Chart.yaml";

/// The files of one chart, with `Chart.yaml` at the root.
pub(crate) struct Folder {
    /// Where it lies in the tarball, with a final slash unless it is the root.
    pub prefix: String,
    pub files: Files,
}

/// A tarball whose charts are not where its role needs them.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("holds no chart: there is no Chart.yaml at its root or in a folder there")]
    NoChart,
    #[error("should hold one chart, but holds these: {0}")]
    SeveralCharts(String),
    #[error("holds several charts ({0}), but the release has no clusteraddon.yaml to order them")]
    NoStages(String),
    #[error(
        "holds one chart at its root, but with clusteraddon.yaml it needs a folder for each chart"
    )]
    NoFolders,
    #[error("should hold its chart folders side by side, but holds these: {0}")]
    Scattered(String),
}

/// The one chart of a class asset or a dependency.
pub(crate) fn single_chart(files: &Files) -> Result<Folder, Error> {
    let prefixes = shallowest_charts(files, 0..=2);
    match prefixes.as_slice() {
        [] => Err(Error::NoChart),
        [prefix] => {
            let mut folder = extract(files, prefix);
            // Its rules were for packaging. Helm does not apply them to a package again.
            folder.files.remove(".helmignore");
            Ok(folder)
        }
        several => Err(Error::SeveralCharts(enumerate(several))),
    }
}

/// The one chart of a single-chart addon asset.
pub(crate) fn single_addon(files: &Files) -> Result<Folder, Error> {
    single_chart(files).map_err(|error| match error {
        Error::SeveralCharts(charts) => Error::NoStages(charts),
        other => other,
    })
}

/// The charts of a multi-stage addon asset, by the names of their folders.
pub(crate) fn chart_folders(files: &Files) -> Result<BTreeMap<String, Folder>, Error> {
    let prefixes = shallowest_charts(files, 1..=2);
    if files.contains_key(CHART_FILE) && prefixes.iter().all(|p| p.starts_with("charts/")) {
        return Err(Error::NoFolders);
    }
    let parents: BTreeSet<&str> = prefixes.iter().map(|prefix| split(prefix).0).collect();
    if parents.len() > 1 {
        return Err(Error::Scattered(enumerate(&prefixes)));
    }
    let folders = prefixes.iter();
    Ok(folders
        .map(|prefix| (split(prefix).1.to_owned(), extract(files, prefix)))
        .collect())
}

/// The parent and the name of the folder that `prefix` stands for.
fn split(prefix: &str) -> (&str, &str) {
    let path = prefix.trim_end_matches('/');
    path.rsplit_once('/').unwrap_or(("", path))
}

/// The folders that hold a `Chart.yaml`, at the first of `depths` that has any.
fn shallowest_charts(files: &Files, depths: std::ops::RangeInclusive<usize>) -> Vec<String> {
    let at_depth = |depth| {
        (files.keys())
            .filter_map(|path| path.strip_suffix(CHART_FILE))
            .filter(|prefix| prefix.is_empty() || prefix.ends_with('/'))
            .filter(|prefix| prefix.matches('/').count() == depth)
            .map(str::to_owned)
            .collect::<Vec<_>>()
    };
    let mut candidates = depths.map(at_depth);
    candidates
        .find(|found| !found.is_empty())
        .unwrap_or_default()
}

fn extract(files: &Files, prefix: &str) -> Folder {
    let inside = (files.range(prefix.to_owned()..))
        .map_while(|(path, bytes)| Some((path.strip_prefix(prefix)?.to_owned(), bytes.clone())));
    Folder {
        prefix: prefix.to_owned(),
        files: inside.collect(),
    }
}
