//! What looks wrong in a cluster's addons, and stops nothing.

use std::collections::BTreeSet;

use super::cache::Cache;
use super::drift_policy::{DriftPolicy, matches};
use super::request::Request;
use super::state::State;
use crate::text::enumerate;

const MAX_WARNINGS: usize = 50;

/// `status.warnings`, for the `wanted` charts.
pub fn warnings(request: &Request, wanted: &[&str], state: &State, cache: &Cache) -> Vec<String> {
    let rendered = wanted.iter().filter_map(|chart| cache.applied.get(*chart));
    let rendered = rendered.flat_map(|it| it.warnings.iter().cloned());
    let dropped = (state.inventory.entries()).flat_map(|entry| {
        entry
            .warnings
            .iter()
            .map(|warning| format!("{}: {warning}", entry.id))
    });
    // Only once every chart is applied is it known that a rule does nothing.
    let is_whole = wanted
        .iter()
        .all(|chart| cache.applied.contains_key(*chart));
    let idle = is_whole.then(|| idle_rules(DriftPolicy::of(request.spec), state, cache));
    let settings = unknown_charts(request).chain(idle.into_iter().flatten());
    settings
        .chain(rendered)
        .chain(dropped)
        .take(MAX_WARNINGS)
        .collect()
}

fn unknown_charts(request: &Request) -> impl Iterator<Item = String> {
    let (spec, outline) = (request.spec, request.outline);
    let mut with_values: BTreeSet<_> = request.target.addon_values.keys().collect();
    with_values.extend((spec.values.keys()).chain(spec.values_from.iter().map(|it| &it.chart)));
    let named = (with_values
        .into_iter()
        .map(|chart| ("values are set for", chart)))
    .chain((spec.disabled_charts.iter()).map(|chart| ("spec.disabledCharts names", chart)));
    let unknown = named.filter(|(_, chart)| !outline.charts.contains(*chart));
    unknown.map(|(what, chart)| {
        let (release, shipped) = (&outline.name, enumerate(&outline.charts, ", "));
        format!("{what} the chart {chart:?}, which {release} lacks; its charts: {shipped}")
    })
}

/// The rules that match no object, and the paths that name no field that a chart sets.
fn idle_rules(policy: DriftPolicy, state: &State, cache: &Cache) -> Vec<String> {
    let (mut unmatched, mut unset) = (Vec::new(), Vec::new());
    for (index, rule) in policy.ignore.iter().enumerate() {
        if state.inventory.entries().any(|it| matches(rule, &it.id)) {
            let is_set = |path: &String| {
                cache
                    .applied
                    .values()
                    .any(|it| it.ignored_paths.contains(path))
            };
            unset.extend(rule.paths.iter().filter(|path| !is_set(path)));
        } else {
            unmatched.push(format!("spec.drift.ignore[{index}]"));
        }
    }
    let (unmatched, unset) = (enumerate(unmatched, ", "), enumerate(unset, ", "));
    let warnings = [
        (!unmatched.is_empty())
            .then(|| format!("no object of status.resources matches {unmatched}")),
        (!unset.is_empty()).then(|| {
            format!("spec.drift.ignore has {unset}, which no chart sets in a matching object")
        }),
    ];
    warnings.into_iter().flatten().collect()
}
