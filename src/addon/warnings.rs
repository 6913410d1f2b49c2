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
    let settings =
        unknown_charts(request).chain(unmatched_rules(DriftPolicy::of(request.spec), state));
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

/// Only once every chart is applied is it known that a rule matches nothing.
fn unmatched_rules(policy: DriftPolicy, state: &State) -> Option<String> {
    let unmatched = (policy.ignore.iter().enumerate())
        .filter(|(_, rule)| !state.inventory.entries().any(|it| matches(rule, &it.id)))
        .map(|(index, _)| format!("spec.drift.ignore[{index}]"));
    let unmatched = enumerate(unmatched, ", ");
    (state.history.is_at_target() && !unmatched.is_empty())
        .then(|| format!("no object of status.resources matches {unmatched}"))
}
