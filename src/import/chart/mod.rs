//! Recovering a chart's folder from Helm's record, and checking it against that record.

mod compare;
mod crds;
mod dependencies;
mod files;
mod original;
mod render;
mod secret_values;
mod values;

use std::collections::BTreeSet;

use serde_json::Value as Json;

pub use self::original::OriginalChart;
pub use self::render::Environment;

use self::compare::{Comparison, compare};
use self::crds::missing_crds;
use self::dependencies::Subcharts;
use self::render::Renderer;
use self::values::{ChartValues, paths_to_supply};
use super::escape::to_yaml;
use super::file_search::FileSearch;
use super::leaves::{Leaf, ValuePath, check_paths};
use super::secrets::{KnownSecrets, guard_template};
use crate::addon::Secrets;
use crate::helm::{Allowance, Chart, ChartError, Files, Manifest, Record, merge_values, unpack};
use crate::release::{ChartDownloader, FOLDER_VALUES};
use crate::text::{enumerate, shorten};

const GUARD_FILE: &str = "templates/left-out-by-import.yaml";
/// A chart's error may have any length.
const MAX_MESSAGE_BYTES: usize = 600;

/// A chart's folder, without secrets.
#[derive(Default)]
pub struct RecoveredChart {
    pub files: Files,
    /// The values that the user has to supply.
    pub left_out: Vec<ValuePath>,
    /// Whether each of those is a string, as opposed to a number or a list.
    pub lacks_only_strings: bool,
    /// Why the stack cannot have the chart as it is. Empty if it can.
    pub obstacles: Vec<String>,
    /// How its objects differ from those in the record.
    pub differences: Vec<String>,
    /// What else could not be recovered.
    pub notes: Vec<String>,
}

/// A file from which the values of Secrets were taken out.
struct Concealed {
    path: String,
    /// The keys and Secrets that have those values.
    places: String,
}

/// One release, and what its import depends on.
pub struct Recovery<'a> {
    pub record: &'a Record,
    pub environment: &'a Environment<'a>,
    pub known: &'a KnownSecrets,
    /// Without it, the subcharts are downloaded.
    pub original: Option<&'a OriginalChart>,
}

impl Recovery<'_> {
    /// Fails if the record is so damaged that nothing of it should be written.
    pub fn run(&self, downloader: &mut dyn ChartDownloader) -> Result<RecoveredChart, String> {
        let (record, limits) = (self.record, self.environment.limits);
        let recorded = record
            .objects(limits)
            .map_err(|why| format!("its record {why}"))?
            .concat();
        let subcharts = match self.original {
            Some(original) => Subcharts::of_original(original, record, limits),
            None => Subcharts::recover(record, &recorded, downloader, limits),
        };
        let (files, mut values) = self.as_recorded(&subcharts)?;
        let objects = recorded.iter().map(|it| &it.object);
        check_paths(objects.chain([&values.user, &values.merged()]))
            .map_err(|why| format!("its record is too large: {why}"))?;

        let chart = self.load(files.clone(), &values).ok();
        let renderer = chart.as_ref().map(|it| self.renderer(it));
        if let Some(renderer) = renderer {
            values.quote_large_numbers(renderer, &recorded);
        }
        let merged = values.merged();
        let search = &FileSearch::new(self.known, &recorded);
        let searched = secret_values::Values {
            merged: &merged,
            user: &values.user,
            search,
        };
        // A render without a subchart does not show what that subchart does with a value.
        let whole = renderer.filter(|_| subcharts.missing.is_empty());
        let secrets = searched.find_secrets(&recorded, self.known, whole);
        let public = values.without(&secrets, renderer);

        let mut recovered = RecoveredChart {
            files,
            left_out: paths_to_supply(&secrets).into_iter().collect(),
            lacks_only_strings: secrets.iter().all(|it| !it.is_number && it.path.is_plain()),
            obstacles: subcharts.missing,
            notes: subcharts.notes,
            ..RecoveredChart::default()
        };
        let concealed = self.finish_files(&mut recovered, &public, search);
        let checked = (recovered.obstacles.is_empty())
            .then(|| self.check(&mut recovered, &public.user, &merged, &recorded));
        recovered.take_in(checked, &concealed);
        recovered.hide_in_messages(&secrets, search);
        Ok(recovered)
    }

    /// The chart's files but for the values, and the values.
    fn as_recorded(&self, subcharts: &Subcharts) -> Result<(Files, ChartValues), String> {
        let chart = &self.record.chart;
        let mut files = files::recorded_files(chart)?;
        let mut metadata = chart.metadata.clone();
        if metadata.remove("dependencies").is_some() || !subcharts.dependencies.is_empty() {
            metadata.insert("dependencies".into(), subcharts.dependencies.clone().into());
        }
        files.insert("Chart.yaml".into(), to_yaml(&metadata.into()).into());
        files.extend(subcharts.archives.clone());
        let mut defaults = chart.values.clone();
        subcharts.remove_defaults(&mut defaults);
        let values = ChartValues {
            defaults: defaults.into(),
            user: self.record.config.clone().into(),
        };
        Ok((files, values))
    }

    fn load(&self, mut files: Files, values: &ChartValues) -> Result<Chart, ChartError> {
        files.extend(values.files());
        let limits = self.environment.limits;
        Chart::from_files(files, &mut Allowance::new(limits), limits)
    }

    fn renderer<'a>(&'a self, chart: &'a Chart) -> Renderer<'a> {
        Renderer {
            chart,
            record: self.record,
            environment: self.environment,
        }
    }

    /// Adds the values, and makes every file fit to be published. Returns those that had a secret.
    fn finish_files(
        &self,
        recovered: &mut RecoveredChart,
        public: &ChartValues,
        search: &FileSearch,
    ) -> Vec<Concealed> {
        let RecoveredChart {
            files,
            notes,
            obstacles,
            ..
        } = recovered;
        if (self.record.chart.files.iter()).any(|it| it.name == FOLDER_VALUES) {
            notes.push(format!(
                "its file {FOLDER_VALUES} is left out, because a stack has the values template there"
            ));
        }
        files.extend(public.files());
        let mut concealed = Vec::new();
        for (path, content) in files.iter_mut() {
            if path.starts_with("charts/") {
                notes.extend(self.archive_note(path, content, search));
                continue;
            }
            let places = search.places_in(content);
            if !places.is_empty() {
                *content = search.conceal(content).into();
                let (path, places) = (path.clone(), enumerate(places, ", "));
                concealed.push(Concealed { path, places });
            }
            let escaped = files::without_placeholders(path, content);
            if is_crd_file(path) && escaped != *content {
                obstacles.push(format!(
                    "{path} had text that `package` takes for a placeholder, and now has `< <` for its `<<`; check that the CRD allows that"
                ));
            }
            *content = escaped;
        }
        if !recovered.left_out.is_empty() {
            let guard = guard_template("supply it with valuesFrom");
            files.insert(GUARD_FILE.into(), guard.into());
        }
        concealed
    }

    fn archive_note(&self, path: &str, packed: &[u8], search: &FileSearch) -> Option<String> {
        let files = unpack(packed, &mut Allowance::new(self.environment.limits)).ok()?;
        let places: BTreeSet<_> = files.values().flat_map(|it| search.places_in(it)).collect();
        (!places.is_empty()).then(|| {
            let places = enumerate(places, ", ");
            format!("{path} is copied as it is, although it has the value of {places}")
        })
    }

    /// Renders the finished files as `validate` will, and then with the secrets as the operator will.
    fn check(
        &self,
        recovered: &mut RecoveredChart,
        public: &Json,
        real: &Json,
        recorded: &[Manifest],
    ) -> Result<Comparison, String> {
        let limits = self.environment.limits;
        let chart = Chart::from_files(recovered.files.clone(), &mut Allowance::new(limits), limits);
        let chart = chart.map_err(|error| format!("its chart does not load: {error}"))?;
        let renderer = self.renderer(&chart);
        let offline = renderer.check_offline(public).map_err(|error| {
            format!("its chart does not render without a cluster and its secrets, so `validate` would refuse it: {error}")
        })?;
        (recovered.notes).extend(missing_crds(&offline, self.environment.lookup));
        let mut supplied = public.clone();
        for path in &recovered.left_out {
            let value = real.pointer(&path.pointer()).cloned().unwrap_or_default();
            merge_values(&mut supplied, &path.wrap(value));
        }
        compare(renderer, &supplied, recorded)
            .map_err(|error| format!("its chart does not render: {error}"))
    }
}

/// No render is compared with such a file, so a change in it would reach the cluster unseen.
fn is_crd_file(path: &str) -> bool {
    path.starts_with("crds/")
}

impl RecoveredChart {
    /// Sorts the result of the check, if there was one, into obstacles, differences and notes.
    fn take_in(&mut self, checked: Option<Result<Comparison, String>>, concealed: &[Concealed]) {
        let is_missed = !matches!(&checked, Some(Ok(it)) if !it.shows_stand_in);
        for Concealed { path, places } in concealed {
            let message = format!("the value of {places} was taken out of {path}");
            if is_crd_file(path) {
                (self.obstacles).push(format!(
                    "{message}, which changes a CRD; put it back if it is no secret"
                ));
            } else if is_missed {
                (self.obstacles).push(format!("{message}; make it a value of the chart"));
            } else {
                self.notes.push(message);
            }
        }
        match checked {
            None => {}
            Some(Err(why)) => self.obstacles.push(why),
            Some(Ok(comparison)) => {
                if !comparison.lost.is_empty() {
                    self.obstacles.push(format!(
                        "its chart does not render {}, which an adoption would delete",
                        enumerate(comparison.lost, ", ")
                    ));
                }
                self.differences = comparison.changes;
            }
        }
    }

    /// A chart's error may quote a value.
    fn hide_in_messages(&mut self, secrets: &[Leaf], search: &FileSearch) {
        let (mut learned, mut hidden) = (Secrets::default(), Secrets::default());
        learned.learn(&secrets.iter().map(|it| it.text.as_str()).collect());
        hidden.absorb(learned);
        for message in &mut self.obstacles {
            hidden.hide(message);
        }
        let lists = [&mut self.obstacles, &mut self.differences, &mut self.notes];
        for message in lists.into_iter().flatten() {
            let concealed = search.conceal(message.as_bytes());
            *message = shorten(&String::from_utf8_lossy(&concealed), MAX_MESSAGE_BYTES);
        }
    }
}
