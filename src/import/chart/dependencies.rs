//! Getting back a recorded chart's subcharts, which the record only names.
//!
//! Before Helm stores a chart, it drops the disabled dependencies, renames the others to their
//! aliases, and copies their defaults into the chart's own values.

use std::collections::BTreeSet;

use bytes::Bytes;
use serde_json::{Map, Value as Json};
use url::Url;

use super::original::OriginalChart;
use crate::capi::{items, text};
use crate::helm::{Chart, Constraint, Files, Helm, Manifest, Record, Version, yaml};
use crate::limits::Limits;
use crate::release::{ChartDownloader, ChartRef, disk, is_same_value};
use crate::text::enumerate;

/// More than any real chart has. Each costs a download.
const MAX_DEPENDENCIES: usize = 128;
const LONGEST_FILE_NAME: usize = 255;

#[derive(Default)]
pub struct Subcharts {
    /// The entries for `Chart.yaml`, each with its real name and an exact version if that is known.
    pub dependencies: Vec<Json>,
    /// The downloaded charts, by their path under `charts/`.
    pub archives: Files,
    /// The default values of each, by its alias or name.
    defaults: Map<String, Json>,
    /// Why a subchart that the release needs is missing.
    pub missing: Vec<String>,
    pub notes: Vec<String>,
}

impl Subcharts {
    /// `objects` are those that the record has.
    pub fn recover(
        record: &Record,
        objects: &[Manifest],
        downloader: &mut dyn ChartDownloader,
        limits: &Limits,
    ) -> Self {
        let mut subcharts = Self::default();
        let declared = enabled_dependencies(record);
        if declared.len() > MAX_DEPENDENCIES {
            (subcharts.missing).push(format!("it has more than {MAX_DEPENDENCIES} dependencies"));
            return subcharts;
        }
        let mut locked = locked_entries(record, limits);
        for recorded in declared.iter().filter(|it| it.is_object()) {
            let mut entry = resolve(recorded, &mut locked, objects);
            if let Err(why) = subcharts.download(&mut entry, downloader, limits) {
                let name = field(recorded, "name");
                (subcharts.missing).push(format!("the record lacks the subchart {name}, {why}"));
            }
            hide_login(&mut entry);
            subcharts.dependencies.push(entry);
        }
        subcharts.note_undeclared(record, declared);
        subcharts.note_disabled(&locked);
        if !subcharts.missing.is_empty() {
            subcharts
                .missing
                .push("run the import again with --chart and the chart that was installed".into());
        }
        subcharts
    }

    /// Takes the subcharts that the original chart bundles.
    pub fn of_original(original: &OriginalChart, record: &Record, limits: &Limits) -> Self {
        let mut subcharts = Self {
            dependencies: original.dependencies.clone(),
            ..Self::default()
        };
        subcharts.dependencies.iter_mut().for_each(hide_login);
        for packed in &original.subcharts {
            // It has been loaded as part of the original.
            let Ok(chart) = Chart::from_archive(packed, limits) else {
                continue;
            };
            let name = chart.metadata().name.as_str();
            let uses = original.dependencies.iter().filter(|it| it["name"] == name);
            let mut local_names: Vec<_> = uses.map(local_name).collect();
            if local_names.is_empty() {
                local_names.push(name);
            } else {
                // The defaults of a disabled subchart are neither in the record nor in a render.
                local_names.retain(|name| {
                    enabled_dependencies(record)
                        .iter()
                        .any(|it| it["name"] == *name)
                });
            }
            subcharts.add(&chart, packed.clone(), &local_names, limits);
        }
        subcharts
    }

    fn add(&mut self, chart: &Chart, packed: Bytes, local_names: &[&str], limits: &Limits) {
        // Helm 3 keeps null defaults, as the record does.
        if let Ok(defaults) = chart.default_values(Helm::V3, limits) {
            (self.defaults).extend(
                local_names
                    .iter()
                    .map(|it| ((*it).to_owned(), defaults.clone())),
            );
        }
        let file = format!("{}-{}.tgz", chart.metadata().name, chart.metadata().version);
        if disk::is_plain_name(&file) && !file.starts_with('_') && file.len() <= LONGEST_FILE_NAME {
            self.archives.insert(format!("charts/{file}"), packed);
        } else {
            self.missing
                .push(format!("a subchart cannot be written as {file:?}"));
        }
    }

    fn download(
        &mut self,
        entry: &mut Json,
        downloader: &mut dyn ChartDownloader,
        limits: &Limits,
    ) -> Result<(), String> {
        let [repository, name, version] =
            ["repository", "name", "version"].map(|it| field(entry, it));
        let wanted =
            ChartRef::parse(repository, name, version).map_err(|why| format!("which {why}"))?;
        let failed = |why: String| match text(&entry["alias"]) {
            Some(alias) if alias == name => {
                "and its real name, since that is an alias and there is no Chart.lock".into()
            }
            _ => format!("and its download failed: {why}"),
        };
        let downloaded = downloader
            .download_each(std::slice::from_ref(&wanted))
            .remove(&wanted);
        let packed = downloaded
            .unwrap_or_else(|| Err("no answer".into()))
            .map_err(failed)?;
        let chart = Chart::from_archive(&packed, limits).map_err(|it| failed(it.to_string()))?;
        let (found_name, found) = (&chart.metadata().name, &chart.metadata().version);
        if !wanted.is_met_by(found_name, found) {
            return Err(failed(format!(
                "the repository served {found_name} {found}"
            )));
        }
        if Version::parse(version).is_err() {
            self.notes.push(format!(
                "the record does not say which version of the subchart {name} runs; the stack has {found}, the newest in {version}"
            ));
        }
        self.add(&chart, packed, &[local_name(entry)], limits);
        entry["version"] = found.as_str().into();
        Ok(())
    }

    /// A chart may have subcharts in `charts/` that it does not declare. Only their output shows them.
    fn note_undeclared(&mut self, record: &Record, declared: &[Json]) {
        let sources = (record.manifest.lines()).filter_map(|it| it.strip_prefix("# Source: "));
        let sources = sources.chain(record.hooks.iter().map(|it| it.path.as_str()));
        let subcharts = sources.filter_map(|source| {
            let (_, path) = source.split_once('/')?;
            path.strip_prefix("charts/")?.split('/').next()
        });
        let undeclared: BTreeSet<_> =
            (subcharts.filter(|name| declared.iter().all(|it| it["name"] != *name))).collect();
        if !undeclared.is_empty() {
            self.missing.push(format!(
                "the record lacks the subcharts that Chart.yaml does not declare: {}",
                enumerate(undeclared, ", ")
            ));
        }
    }

    fn note_disabled(&mut self, unused: &[Json]) {
        let is_used = |name: &str| self.dependencies.iter().any(|it| it["name"] == name);
        let names = unused.iter().map(|it| field(it, "name"));
        let disabled: BTreeSet<_> = names.filter(|it| !is_used(it)).collect();
        if !disabled.is_empty() {
            self.notes.push(format!(
                "Helm does not record disabled subcharts, so the stack cannot turn these on: {}",
                enumerate(disabled, ", ")
            ));
        }
    }

    /// Takes the subcharts' defaults out of the chart's values again. Left there, they would
    /// override the defaults of a later version, such as its image tag.
    pub fn remove_defaults(&self, values: &mut Map<String, Json>) {
        let global = values.get("global").cloned().unwrap_or(Map::new().into());
        for (name, defaults) in &self.defaults {
            if let Some(Json::Object(own)) = values.get_mut(name) {
                subtract(own, &Json::from_iter([("global", global.clone())]));
                subtract(own, defaults);
                if own.is_empty() {
                    values.remove(name);
                }
            }
        }
    }
}

fn subtract(values: &mut Map<String, Json>, defaults: &Json) {
    values.retain(|key, value| match (value, defaults.get(key)) {
        (Json::Object(inner), Some(default @ Json::Object(_))) => {
            subtract(inner, default);
            !inner.is_empty()
        }
        (value, Some(default)) => !is_same_value(value, default),
        (_, None) => true,
    });
}

fn enabled_dependencies(record: &Record) -> &[Json] {
    (record.chart.metadata.get("dependencies")).map_or(&[], items)
}

/// The key of a dependency's values.
fn local_name(entry: &Json) -> &str {
    text(&entry["alias"]).unwrap_or(field(entry, "name"))
}

fn field<'a>(entry: &'a Json, key: &str) -> &'a str {
    entry[key].as_str().unwrap_or_default()
}

/// The dependencies under their real names, in the order of their declaration.
fn locked_entries(record: &Record, limits: &Limits) -> Vec<Json> {
    let requirements = || {
        let mut files = record.chart.files.iter();
        let file = files.find(|it| it.name == "requirements.yaml")?;
        yaml::parse(&yaml::decode(&file.data.0).ok()?, limits).ok()
    };
    let listing = (record.chart.lock.clone().map(Json::Object)).or_else(requirements);
    items(&listing.unwrap_or_default()["dependencies"]).to_vec()
}

/// The entry as its author wrote it, with the version that runs. Takes its line out of `locked`.
fn resolve(recorded: &Json, locked: &mut Vec<Json>, objects: &[Manifest]) -> Json {
    let mut entry = recorded.clone();
    if let Some(fields) = entry.as_object_mut() {
        fields.remove("enabled");
    }
    let [name, range, repository] = ["name", "version", "repository"].map(|it| field(recorded, it));
    let is_in_range = |version: &str| {
        let parsed = Constraint::parse(range)
            .ok()
            .zip(Version::parse(version).ok());
        version == range || parsed.is_some_and(|(range, version)| range.matches(&version))
    };
    // A lock has the URL in place of a name such as `@stable`.
    let is_named = repository.starts_with('@') || repository.starts_with("alias:");
    let fits = |line: &Json| {
        (line["name"] == name || text(&recorded["alias"]).is_some())
            && text(&line["alias"]).is_none_or(|it| it == name)
            && (is_named || field(line, "repository") == repository)
            && is_in_range(field(line, "version"))
    };
    let exact = (locked.iter()).position(|it| fits(it) && it["name"] == name);
    if let Some(index) = exact.or_else(|| locked.iter().position(fits)) {
        let line = locked.remove(index);
        for key in ["name", "version", "repository"] {
            entry[key] = field(&line, key).into();
        }
    }
    if Version::parse(field(&entry, "version")).is_err()
        && let Some(version) = labelled_versions(name, objects).find(|it| is_in_range(it))
    {
        entry["version"] = version.into();
    }
    entry
}

/// Most charts label their objects with `<name>-<version>`, with `_` for a `+`.
fn labelled_versions(name: &str, objects: &[Manifest]) -> impl Iterator<Item = String> {
    let labels = objects.iter().map(|it| &it.object["metadata"]["labels"]);
    let labels = labels.flat_map(|it| [&it["helm.sh/chart"], &it["chart"]]);
    labels.filter_map(move |it| {
        Some(
            it.as_str()?
                .strip_prefix(name)?
                .strip_prefix('-')?
                .replace('_', "+"),
        )
    })
}

fn hide_login(entry: &mut Json) {
    if let Ok(mut url) = Url::parse(field(entry, "repository"))
        && (url.password().is_some() || !url.username().is_empty())
        && url.set_password(None).and(url.set_username("")).is_ok()
    {
        entry["repository"] = url.as_str().into();
    }
}
