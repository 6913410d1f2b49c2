//! A chart as it was before Helm installed it. A user gives it for the subcharts that it bundles.

use std::collections::BTreeMap;
use std::path::Path;

use bytes::Bytes;
use serde_json::Value as Json;

use crate::capi::items;
use crate::helm::{Allowance, Chart, Files, Record, pack, read_chart_folder, unpack, yaml};
use crate::limits::Limits;
use crate::release::disk;

pub struct OriginalChart {
    pub name: String,
    pub version: String,
    /// As it declares them, disabled ones included.
    pub dependencies: Vec<Json>,
    /// Each chart in its `charts/` folder, packed.
    pub subcharts: Vec<Bytes>,
}

impl OriginalChart {
    /// Reads a chart's folder or its `.tgz`.
    pub fn read(path: &Path, limits: &Limits) -> Result<Self, String> {
        let files = read_files(path, limits)?;
        let chart = Chart::from_files(files.clone(), &mut Allowance::new(limits), limits);
        let chart = chart.map_err(|error| error.to_string())?;
        let declared = ["requirements.yaml", "Chart.yaml"].iter().find_map(|name| {
            let document = yaml::parse(&yaml::decode(files.get(*name)?).ok()?, limits).ok()?;
            Some(items(document.get("dependencies")?).to_vec())
        });
        Ok(Self {
            name: chart.metadata().name.clone(),
            version: chart.metadata().version.clone(),
            dependencies: declared.unwrap_or_default(),
            subcharts: packed_subcharts(files),
        })
    }

    /// Whether the release was installed from this chart.
    pub fn is_of(&self, record: &Record) -> bool {
        let field = |key| record.chart.metadata.get(key).and_then(Json::as_str);
        field("name") == Some(&self.name) && field("version") == Some(&self.version)
    }
}

fn read_files(path: &Path, limits: &Limits) -> Result<Files, String> {
    let allowance = &mut Allowance::new(limits);
    if path.is_dir() {
        return read_chart_folder(path, allowance, limits).map_err(|error| error.to_string());
    }
    let packed = disk::read_file(path, limits).map_err(|error| error.to_string())?;
    let files = unpack(&packed, allowance).map_err(|error| error.to_string())?;
    let inner =
        (files.into_iter()).filter_map(|(path, it)| Some((path.split_once('/')?.1.to_owned(), it)));
    // Its rules were for packaging.
    Ok(inner.filter(|(path, _)| path != ".helmignore").collect())
}

fn packed_subcharts(files: Files) -> Vec<Bytes> {
    let (mut packed, mut folders) = (Vec::new(), BTreeMap::<String, Files>::new());
    for (path, content) in files {
        let inner = path
            .strip_prefix("charts/")
            .filter(|it| !it.starts_with(['_', '.']));
        match inner.map(|it| (it, it.split_once('/'))) {
            Some((inner, Some((folder, _)))) => {
                (folders.entry(folder.into()).or_default()).insert(inner.into(), content);
            }
            Some((file, None)) if Path::new(file).extension().is_some_and(|it| it == "tgz") => {
                packed.push(content)
            }
            _ => {}
        }
    }
    packed.extend(folders.values().map(pack));
    packed
}
