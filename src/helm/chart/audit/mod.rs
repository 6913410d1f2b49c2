//! Which of a user's values no template has read. Those are often typing errors.

use std::fmt;

use serde_json::Value as Json;

use super::Chart;
use super::known_keys::{Hint, KnownKeys};
use super::values::GLOBAL;
use crate::helm::template::{Map, ReadMark, Value};

/// A hint costs a search through the chart, and a warning shows only the first few values.
const MAX_HINTS: usize = 8;

/// A value of the user's that no template has read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnreadValue {
    path: String,
    hint: Option<Hint>,
}

impl fmt::Display for UnreadValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)?;
        match &self.hint {
            Some(Hint::Nearest(path)) => write!(f, " (did you mean {path}?)"),
            Some(Hint::Known) => f.write_str(" (the chart has this key, but does not use it here)"),
            None => Ok(()),
        }
    }
}

/// Each key of the user's: its path, and whether it has been read.
#[derive(Default)]
pub(super) struct Audit(Vec<(Vec<String>, ReadMark)>);

impl Audit {
    /// Begins once `values` are whole, since merging reads them all.
    pub fn begin(chart: &Chart, values: &Map, given: &Json) -> Self {
        let (mut audit, mut maps) = (Self::default(), Vec::new());
        collect(values, given, &mut Vec::new(), &mut maps);
        let mut switches = Vec::new();
        collect_switches(chart, &mut switches);
        for (path, map) in maps {
            // Helm itself reads these, and copies the globals to each subchart.
            let (text, is_helms) = (
                path.join("."),
                path[0] == "tags" || path.iter().any(|it| it == GLOBAL),
            );
            let leads_to_switch = |switch: &&str| {
                let mut starts = (0..path.len()).map(|skipped| path[skipped..].join("."));
                starts.any(|it| {
                    *switch == it || (it == text && switch.starts_with(&format!("{it}.")))
                })
            };
            if !is_helms && !switches.iter().any(leads_to_switch) {
                let mark = map.mark(&path[path.len() - 1]);
                audit.0.push((path, mark));
            }
        }
        audit
    }

    /// The paths that were not read, without those that lie below another.
    pub fn finish(self, known: &KnownKeys) -> Vec<UnreadValue> {
        let mut unread: Vec<Vec<String>> = Vec::new();
        for (path, mark) in self.0 {
            if !mark.is_read() && !unread.last().is_some_and(|above| path.starts_with(above)) {
                unread.push(path);
            }
        }
        let describe = |(index, path): (usize, &Vec<String>)| UnreadValue {
            path: path.join("."),
            hint: (index < MAX_HINTS).then(|| known.hint(path)).flatten(),
        };
        unread.iter().enumerate().map(describe).collect()
    }
}

/// Each key that is `given`, parents first, with the map that has it now.
fn collect(
    values: &Map,
    given: &Json,
    path: &mut Vec<String>,
    found: &mut Vec<(Vec<String>, Map)>,
) {
    for (key, inner) in given
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, it)| !it.is_null())
    {
        path.push(key.clone());
        found.push((path.clone(), values.clone()));
        if let Some(Value::Map(below)) = values.get(key) {
            collect(&below, inner, path, found);
        }
        path.pop();
    }
}

/// The conditions of dependencies, at any depth.
fn collect_switches<'a>(chart: &'a Chart, found: &mut Vec<&'a str>) {
    let dependencies = chart.metadata.dependencies.iter().flatten();
    found.extend(
        dependencies
            .flat_map(|it| it.condition.split(','))
            .map(str::trim),
    );
    (chart.subcharts.iter()).for_each(|it| collect_switches(it, found));
}

#[cfg(test)]
mod tests;
