//! Recovering a chart's folder from Helm's record, and checking it against that record.

mod compare;
mod dependencies;
mod files;
mod original;
mod render;
mod secret_values;
mod values;

use serde_json::Value as Json;

pub use self::original::OriginalChart;
pub use self::render::Environment;

use self::compare::{Comparison, compare};
use self::dependencies::Subcharts;
use self::render::Renderer;
use self::values::{ChartValues, paths_to_supply};
use super::escape::to_yaml;
use super::leaves::{Leaf, ValuePath};
use super::secrets::{KnownSecrets, guard_template};
use crate::addon::Secrets;
use crate::helm::{Allowance, Chart, ChartError, Files, Manifest, Record, merge_values, unpack};
use crate::release::{ChartDownloader, FOLDER_VALUES};
use crate::text::{enumerate, is_label, shorten};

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

        let chart = self.load(files.clone(), &values).ok();
        let renderer = chart.as_ref().map(|it| self.renderer(it));
        if let Some(renderer) = renderer {
            values.quote_large_numbers(renderer, &recorded);
        }
        let merged = values.merged();
        let searched = secret_values::Values {
            merged: &merged,
            user: &values.user,
        };
        let secrets = searched.find_secrets(&recorded, self.known, renderer);
        let public = values.without(&secrets, renderer);

        let mut recovered = RecoveredChart {
            files,
            left_out: paths_to_supply(&secrets).into_iter().collect(),
            lacks_only_strings: secrets.iter().all(|it| !it.is_number && it.path.is_plain()),
            obstacles: subcharts.missing,
            notes: subcharts.notes,
            ..RecoveredChart::default()
        };
        let concealed = self.finish_files(&mut recovered, &public);
        if !is_label(&record.name, 53) {
            let why = "a stack's releaseName may have only lower-case letters, digits and dashes";
            recovered.obstacles.push(why.into());
        }
        if recovered.obstacles.is_empty() {
            let checked = self.check(&recovered, &public.user, &merged, &recorded);
            recovered.take_in(checked, &concealed);
        }
        self.hide_in_messages(&mut recovered, &secrets);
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
    fn finish_files(&self, recovered: &mut RecoveredChart, public: &ChartValues) -> Vec<String> {
        let RecoveredChart { files, notes, .. } = recovered;
        if (self.record.chart.files.iter()).any(|it| it.name == FOLDER_VALUES) {
            notes.push(format!(
                "its file {FOLDER_VALUES} is left out, because a stack has the values template there"
            ));
        }
        files.extend(public.files());
        let mut concealed = Vec::new();
        for (path, content) in files.iter_mut() {
            if path.starts_with("charts/") {
                let note = format!(
                    "{path} is copied as it is, although it has a value that a Secret has too"
                );
                notes.extend(self.is_secret_in_archive(content).then_some(note));
                continue;
            }
            if self.known.are_in(content) {
                *content = self.known.conceal(content).into();
                concealed.push(path.clone());
            }
            *content = files::without_placeholders(path, content);
        }
        if !recovered.left_out.is_empty() {
            let guard = guard_template("supply it with valuesFrom");
            files.insert(GUARD_FILE.into(), guard.into());
        }
        concealed
    }

    fn is_secret_in_archive(&self, packed: &[u8]) -> bool {
        let files = unpack(packed, &mut Allowance::new(self.environment.limits));
        files.is_ok_and(|files| files.values().any(|it| self.known.are_in(it)))
    }

    /// Renders the finished files as `validate` will, and then with the secrets as the operator will.
    fn check(
        &self,
        recovered: &RecoveredChart,
        public: &Json,
        real: &Json,
        recorded: &[Manifest],
    ) -> Result<Comparison, String> {
        let limits = self.environment.limits;
        let chart = Chart::from_files(recovered.files.clone(), &mut Allowance::new(limits), limits);
        let chart = chart.map_err(|error| format!("its chart does not load: {error}"))?;
        let renderer = self.renderer(&chart);
        renderer.check_offline(public).map_err(|error| {
            format!("its chart does not render without a cluster and its secrets, so `validate` would refuse it: {error}")
        })?;
        let mut supplied = public.clone();
        for path in &recovered.left_out {
            let value = real.pointer(&path.pointer()).cloned().unwrap_or_default();
            merge_values(&mut supplied, &path.wrap(value));
        }
        compare(renderer, &supplied, recorded)
            .map_err(|error| format!("its chart does not render: {error}"))
    }

    /// A chart's error may quote a value.
    fn hide_in_messages(&self, recovered: &mut RecoveredChart, secrets: &[Leaf]) {
        let (mut learned, mut hidden) = (Secrets::default(), Secrets::default());
        learned.learn(&secrets.iter().map(|it| it.text.as_str()).collect());
        hidden.absorb(learned);
        for message in &mut recovered.obstacles {
            hidden.hide(message);
        }
        let RecoveredChart {
            obstacles,
            differences,
            notes,
            ..
        } = recovered;
        for message in obstacles.iter_mut().chain(differences).chain(notes) {
            let concealed = self.known.conceal(message.as_bytes());
            *message = shorten(&String::from_utf8_lossy(&concealed), MAX_MESSAGE_BYTES);
        }
    }
}

impl RecoveredChart {
    /// Sorts the result of the check into obstacles, differences and notes.
    fn take_in(&mut self, checked: Result<Comparison, String>, concealed: &[String]) {
        let is_missed = checked.as_ref().map_or(true, |it| it.shows_stand_in);
        if !concealed.is_empty() {
            let files = enumerate(concealed, ", ");
            if is_missed {
                (self.obstacles).push(format!(
                    "a Secret's value was taken out of {files}; make it a value of the chart"
                ));
            } else {
                self.notes
                    .push(format!("a Secret's value was taken out of {files}"));
            }
        }
        match checked {
            Err(why) => self.obstacles.push(why),
            Ok(comparison) => {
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
}
