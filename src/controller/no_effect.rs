//! Settings of our resources that are valid, and do nothing.

use kube::ResourceExt;

use super::problem::enumerate;
use super::report::MAX_RESOURCES;
use crate::api::{
    ClusterAddon, ClusterStack, ClusterStackRelease, DriftIgnore, ResourceStatus, annotation,
};
use crate::release::Release;

pub fn in_stack(stack: &ClusterStack) -> Vec<String> {
    misplaced_acceptance(stack).into_iter().collect()
}

/// With the warnings of its content.
pub fn in_release(object: &ClusterStackRelease, release: &Release) -> Vec<String> {
    let charts = object.spec.addon_values.keys();
    let unknown = charts
        .filter(|chart| release.chart_names().all(|name| name != *chart))
        .map(|chart| {
            let shipped = enumerate(release.chart_names(), ", ");
            format!("addonValues has the chart {chart:?}, which the release lacks (its charts: {shipped})")
        });
    let loaded = release.warnings().iter().map(ToString::to_string);
    unknown.chain(loaded).collect()
}

/// `resources` is the list in its status, once every chart is applied.
pub fn in_addon(addon: &ClusterAddon, resources: &[ResourceStatus]) -> Vec<String> {
    let is_whole = resources.len() < MAX_RESOURCES;
    let rules = addon.spec.drift.iter().flat_map(|drift| &drift.ignore);
    let unmatched = (rules.enumerate())
        .filter(|(_, rule)| is_whole && !resources.iter().any(|line| matches(rule, line)))
        .map(|(index, _)| index);
    let unmatched = enumerate(
        unmatched.map(|index| format!("spec.drift.ignore[{index}]")),
        ", ",
    );
    let unmatched = (!unmatched.is_empty())
        .then(|| format!("no object of status.resources matches {unmatched}"));
    unmatched
        .into_iter()
        .chain(misplaced_acceptance(addon))
        .collect()
}

fn matches(rule: &DriftIgnore, line: &ResourceStatus) -> bool {
    [
        (&rule.group, &line.group),
        (&rule.kind, &line.kind),
        (&rule.namespace, &line.namespace),
        (&rule.name, &line.name),
    ]
    .into_iter()
    .all(|(wanted, found)| {
        let found = found.as_deref().unwrap_or_default();
        wanted.as_deref().is_none_or(|wanted| wanted == found)
    })
}

fn misplaced_acceptance(object: &impl ResourceExt) -> Option<String> {
    let name = annotation::ACCEPT_CONTENT;
    (object.annotations().contains_key(name)).then(|| {
        format!("the annotation {name} has no effect here; set it on the ClusterStackRelease")
    })
}
