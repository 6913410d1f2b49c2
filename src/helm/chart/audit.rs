//! Which of a user's values no template has read. Those are often typing errors.

use serde_json::Value as Json;

use super::Chart;
use super::values::GLOBAL;
use crate::helm::template::{Map, Unread, Value};

/// Each key of the user's: its path, and the unread keys of the map that holds it.
#[derive(Default)]
pub(super) struct Audit(Vec<(Vec<String>, Unread)>);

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
                audit.0.push((path, map.audit()));
            }
        }
        audit
    }

    /// The paths that were not read, without those that lie below another.
    pub fn finish(self) -> Vec<String> {
        let mut unread: Vec<Vec<String>> = Vec::new();
        for (path, keys) in self.0 {
            let is_unread = path
                .last()
                .is_some_and(|key| keys.borrow().contains(key.as_bytes()));
            if is_unread && !unread.last().is_some_and(|above| path.starts_with(above)) {
                unread.push(path);
            }
        }
        unread.iter().map(|path| path.join(".")).collect()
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
