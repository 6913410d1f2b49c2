//! Settings of our resources that are valid, and do nothing.

use kube::ResourceExt;

use crate::api::{ClusterStack, ClusterStackRelease, annotation};
use crate::release::Release;
use crate::text::enumerate;

pub fn in_stack(stack: &ClusterStack) -> Vec<String> {
    misplaced_acceptance(stack).into_iter().collect()
}

/// The release's settings that have no effect, and the warnings about its content.
pub fn in_release(object: &ClusterStackRelease, release: &Release) -> Vec<String> {
    let charts = object.spec.addon_values.keys();
    let overrides = object.spec.addon_overrides.iter();
    let extras: Vec<_> = overrides
        .flat_map(|it| &it.extra_charts)
        .map(|it| &it.name)
        .collect();
    let unknown = (charts.filter(|chart| !extras.contains(chart)))
        .filter(|chart| release.chart_names().all(|name| name != *chart))
        .map(|chart| {
            let shipped = enumerate(release.chart_names(), ", ");
            format!("addonValues has the chart {chart:?}, which the release lacks (its charts: {shipped})")
        });
    let loaded = release.warnings().iter().map(ToString::to_string);
    unknown.chain(loaded).collect()
}

pub fn misplaced_acceptance(object: &impl ResourceExt) -> Option<String> {
    let name = annotation::ACCEPT_CONTENT;
    (object.annotations().contains_key(name)).then(|| {
        format!("the annotation {name} has no effect here; set it on the ClusterStackRelease")
    })
}
