//! Tells from the sources of a render's objects which subcharts have printed them.

use std::collections::BTreeSet;

use super::metadata::is_in_range;
use super::{Chart, Manifest, Metadata};

impl Chart {
    /// The subcharts that have printed these objects, and those in between. One may come several times.
    pub fn subcharts_of(&self, objects: &[Manifest]) -> Vec<&Metadata> {
        let paths: BTreeSet<_> = objects.iter().map(|it| local_names(&it.source)).collect();
        let mut found = Vec::new();
        for path in paths {
            let below = path.into_iter().scan(self, |chart, name| {
                *chart = chart.subchart(name)?;
                Some(&chart.metadata)
            });
            found.extend(below);
        }
        found
    }

    /// The subchart that has this alias, or else this name.
    fn subchart(&self, local_name: &str) -> Option<&Self> {
        let mut declared = self.metadata.dependencies.iter().flatten();
        let entry = declared.find(|it| it.local_name() == local_name);
        let by_entry = entry.and_then(|entry| {
            self.subcharts.iter().find(|it| {
                it.metadata.name == entry.name && is_in_range(&it.metadata.version, &entry.version)
            })
        });
        by_entry.or_else(|| (self.subcharts.iter()).find(|it| it.metadata.name == local_name))
    }
}

/// `a` and `b`, for `top/charts/a/charts/b/templates/pod.yaml`.
fn local_names(source: &str) -> Vec<&str> {
    let mut parts = source.split('/').skip(1);
    std::iter::from_fn(|| parts.next().filter(|it| *it == "charts").and(parts.next())).collect()
}
