//! The addon charts of all releases, under the one Helm version that a stack can name.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::chart::{Environment, OriginalChart, RecoveredChart, Recovery};
use super::names::unique_name;
use super::secrets::KnownSecrets;
use crate::helm::{Helm, Record};
use crate::key::Key;
use crate::release::{ChartDownloader, ChartRef, Downloads};

/// A release whose chart has a folder.
pub struct Addon {
    pub release: Key,
    pub folder: String,
    pub chart: RecoveredChart,
}

impl Addon {
    /// Whether the stack installs it. Otherwise its folder waits for a person, and Helm keeps it.
    pub fn is_complete(&self) -> bool {
        self.chart.obstacles.is_empty()
    }
}

#[derive(Default)]
pub struct Addons {
    pub helm: Helm,
    /// In the order of their first install.
    pub charts: Vec<Addon>,
    /// The releases of which nothing is written, and why.
    pub unreadable: Vec<(Key, String)>,
}

/// What the addon charts are made from.
pub struct AddonSources<'a> {
    pub records: &'a [Record],
    pub originals: &'a [OriginalChart],
    pub known: &'a KnownSecrets,
}

impl AddonSources<'_> {
    /// Recovers the charts for each of the `environments`, and keeps the result that is closest to
    /// the records.
    pub fn recover(
        &self,
        environments: &[Environment],
        downloader: &mut dyn ChartDownloader,
    ) -> Addons {
        let downloader = &mut Remembering {
            downloader,
            downloads: Downloads::new(),
        };
        let results = environments
            .iter()
            .map(|it| self.recover_in(it, downloader));
        let closest = results.min_by_key(|addons| {
            let complete = addons.charts.iter().filter(|it| it.is_complete());
            let differences = complete.clone().map(|it| it.chart.differences.len());
            (Reverse(complete.count()), differences.sum::<usize>())
        });
        closest.unwrap_or_default()
    }

    fn recover_in(
        &self,
        environment: &Environment,
        downloader: &mut dyn ChartDownloader,
    ) -> Addons {
        let mut addons = Addons {
            helm: environment.helm,
            ..Addons::default()
        };
        let mut taken = BTreeSet::new();
        for record in self.records {
            let release = Key::new(&record.namespace, &record.name);
            let recovery = Recovery {
                record,
                environment,
                known: self.known,
                original: self.originals.iter().find(|it| it.is_of(record)),
            };
            match recovery.run(downloader) {
                Ok(chart) => addons.charts.push(Addon {
                    release,
                    folder: unique_name(&self.folder_for(record), &mut taken),
                    chart,
                }),
                Err(why) => addons.unreadable.push((release, why)),
            }
        }
        addons
    }

    /// The release's name, and its namespace if another release has that name too.
    fn folder_for(
        &self,
        Record {
            name, namespace, ..
        }: &Record,
    ) -> String {
        match self.records.iter().filter(|it| it.name == *name).count() {
            1 => name.clone(),
            _ => format!("{name}-{namespace}"),
        }
    }
}

/// The Helm versions that have written these records, the newer first.
pub fn helm_versions(records: &[Record]) -> Vec<Helm> {
    let helm_of = |record: &Record| record.apply_method.map_or(Helm::V3, |_| Helm::V4);
    let is_used = |helm: &Helm| records.iter().any(|it| helm_of(it) == *helm);
    [Helm::V4, Helm::V3].into_iter().filter(is_used).collect()
}

/// Downloads each chart once. Many releases have the same library chart.
struct Remembering<'a> {
    downloader: &'a mut dyn ChartDownloader,
    downloads: Downloads,
}

impl ChartDownloader for Remembering<'_> {
    fn download_each(&mut self, wanted: &[ChartRef]) -> Downloads {
        let new = wanted.iter().filter(|it| !self.downloads.contains_key(it));
        let new: Vec<_> = new.cloned().collect();
        self.downloads.extend(self.downloader.download_each(&new));
        let known = wanted
            .iter()
            .filter_map(|it| self.downloads.get_key_value(it));
        known
            .map(|(chart, result)| (chart.clone(), result.clone()))
            .collect()
    }
}
