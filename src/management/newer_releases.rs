//! The releases that a cluster could move to.

use kube::ResourceExt;

use super::Bans;
use crate::api::ClusterStackRelease;
use crate::release::{ReleaseName, newest};

/// The names of the newest ready releases of one stack.
pub struct NewerReleases {
    /// Of the cluster's minor version. It may be the release that the cluster has, and an earlier one if that is banned.
    pub of_minor: String,
    /// Of any minor version.
    pub of_stack: String,
}

impl NewerReleases {
    /// None if `release` is the newest of its stack among `releases`. A banned release is never the newest.
    pub fn than(release: &str, releases: &[ClusterStackRelease], bans: &Bans) -> Option<Self> {
        let own = ReleaseName::parse(release).ok()?.series;
        let candidate = |it: &ClusterStackRelease| {
            let counts = !bans.has(&it.name_any())
                && (it.name_any() == release || it.status.as_ref()?.ready);
            let name = ReleaseName::parse(&it.name_any()).ok()?;
            (counts && name.series.is_same_stack(&own) && name.series >= own)
                .then(|| (name, it.creation_timestamp()))
        };
        let candidates: Vec<_> = releases.iter().filter_map(candidate).collect();
        let newest_of = |series| {
            let of_series = candidates.iter().filter(|(name, _)| name.series == series);
            newest(of_series, |(name, created)| (&name.version, created))
                .map(|(name, _)| name.object_name())
        };
        let last = candidates
            .iter()
            .map(|(name, _)| name.series.clone())
            .max()?;
        Some(Self {
            of_stack: newest_of(last).filter(|it| it != release)?,
            of_minor: newest_of(own).unwrap_or_default(),
        })
    }
}
