//! The keys that a chart knows, to tell a user which one was meant.

use std::collections::BTreeSet;

use memchr::memmem;

use super::Chart;
use crate::helm::version::Helm;
use crate::limits::Limits;

/// Longer keys are not typed by hand, and are slow to compare.
const MAX_KEY_BYTES: usize = 100;
/// Each subchart costs a search through its templates, and aliases can multiply them.
const MAX_SUBCHARTS: usize = 32;

/// What a chart has in the place of a value that no template has read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Hint {
    /// The very key, in a part of the chart that did not run.
    Known,
    /// The path of a key that is spelt much like it.
    Nearest(String),
}

/// The keys in the `values.yaml` and the templates of a chart and its subcharts.
pub(super) struct KnownKeys<'a> {
    pub chart: &'a Chart,
    pub helm: Helm,
    pub limits: &'a Limits,
}

impl<'a> KnownKeys<'a> {
    pub fn hint(&self, path: &'a [String]) -> Option<Hint> {
        let (key, parent) = path.split_last()?;
        let parent: Vec<_> = parent.iter().map(String::as_str).collect();
        let beside = self.keys(self.chart, &parent);
        if beside.contains(key.as_str()) {
            return Some(Hint::Known);
        }
        let mut places = vec![(parent.clone(), beside)];
        // It is easy to leave out the name of a subchart.
        let owner = (parent.iter()).try_fold(self.chart, |chart, name| subchart(chart, name));
        for name in owner
            .into_iter()
            .flat_map(subchart_names)
            .take(MAX_SUBCHARTS)
        {
            let below = [&parent[..], &[name]].concat();
            let keys = self.keys(self.chart, &below);
            places.push((below, keys));
        }
        let near = places.iter().flat_map(|(place, keys)| {
            (keys.iter()).filter_map(move |it| Some((slips(key, it)?, place.len(), place, it)))
        });
        let (.., place, nearest) = near.min()?;
        Some(Hint::Nearest([&place[..], &[nearest]].concat().join(".")))
    }

    /// The keys of the map at `path` in the values of `chart`.
    fn keys(&self, chart: &'a Chart, path: &[&str]) -> BTreeSet<&'a str> {
        let defaults = chart.values.values(self.helm, self.limits).ok();
        let map = defaults.and_then(|top| path.iter().try_fold(top, |map, key| map.get(key)));
        let entries = map.and_then(|it| it.as_object()).into_iter().flatten();
        let mut keys: BTreeSet<_> = entries.map(|(key, _)| key.as_str()).collect();
        // Charts often have an optional key only as a comment in their values.
        keys.extend(keys_in_templates(chart, path));
        match path.split_first() {
            None => keys.extend(subchart_names(chart)),
            Some((name, rest)) => keys
                .extend(subchart(chart, name).map_or_else(BTreeSet::new, |it| self.keys(it, rest))),
        }
        keys
    }
}

/// The keys that templates spell out in full, as in `.Values.path.key`.
fn keys_in_templates<'a>(chart: &'a Chart, path: &[&str]) -> Vec<&'a str> {
    let prefix = [&["", "Values"], path, &[""]].concat().join(".");
    let finder = memmem::Finder::new(&prefix);
    let mut keys = Vec::new();
    for template in chart.templates.iter().flat_map(|(_, parsed)| parsed) {
        let source = template.source();
        keys.extend(finder.find_iter(source).filter_map(|start| {
            let rest = &source[start + prefix.len()..];
            let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
            str::from_utf8(&rest[..rest.iter().take_while(is_in_name).count()]).ok()
        }));
    }
    keys
}

/// The keys under which the subcharts get their values.
fn subchart_names(chart: &Chart) -> impl Iterator<Item = &str> {
    let declared = chart.metadata.dependencies.iter().flatten();
    let names: BTreeSet<_> = declared.clone().map(|it| it.name.as_str()).collect();
    let bundled = chart.subcharts.iter().map(|it| it.metadata.name.as_str());
    (declared.map(super::Dependency::local_name))
        .chain(bundled.filter(move |name| !names.contains(name)))
}

fn subchart<'a>(chart: &'a Chart, key: &str) -> Option<&'a Chart> {
    let mut declared = chart.metadata.dependencies.iter().flatten();
    let name = (declared.find(|it| it.local_name() == key)).map_or(key, |it| &it.name);
    chart.subcharts.iter().find(|it| it.metadata.name == name)
}

/// How many slips of the hand lead from `known` to `written`, if at most one in three characters
/// does. A difference in case is none.
fn slips(written: &str, known: &str) -> Option<usize> {
    let longer = written.len().max(known.len());
    if longer > MAX_KEY_BYTES {
        return None;
    }
    let slips = strsim::osa_distance(&written.to_lowercase(), &known.to_lowercase());
    (slips * 3 <= longer).then_some(slips)
}
