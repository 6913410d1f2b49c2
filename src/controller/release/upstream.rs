//! Noticing that a source no longer offers what a release is pinned to.

use std::time::Duration;

use kube::ResourceExt;
use tokio::time::Instant;

use crate::api::{ClusterStackRelease, ConditionType, Interval, annotation};
use crate::controller::content::{self, Downloader};
use crate::controller::runtime::{Conditions, Reported};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::source::{Pins, Upstream};
use crate::text::enumerate;

/// GitHub gives 60 requests an hour without a token, and each comparison costs one.
const DEFAULT_INTERVAL: Duration = Duration::from_hours(1);

/// When the source was last compared, and for which request.
#[derive(Default)]
pub struct SourceCheck(Option<(Instant, Option<String>)>);

impl SourceCheck {
    pub fn interval(release: &ClusterStackRelease) -> Duration {
        release
            .spec
            .interval
            .as_ref()
            .and_then(Interval::duration)
            .unwrap_or(DEFAULT_INTERVAL)
    }

    /// Notes that the pins have just been taken from the source.
    pub fn pinned_now(&mut self, release: &ClusterStackRelease, conditions: &mut Conditions) {
        self.0 = Some((Instant::now(), request(release)));
        conditions.set(ConditionType::MatchesSource, None);
    }

    /// Sets `MatchesSource`, if a comparison is due. While the source cannot tell, the last answer stands.
    pub async fn update(
        &mut self,
        downloader: Downloader<'_>,
        release: &ClusterStackRelease,
        pins: &Pins,
        conditions: &mut Conditions,
    ) {
        let request = request(release);
        if self
            .0
            .as_ref()
            .is_some_and(|(at, last)| *last == request && at.elapsed() < Self::interval(release))
        {
            return;
        }
        self.0 = Some((Instant::now(), request));
        let upstream = async {
            let (source, _) = downloader
                .open_source(release.namespace_name(), release.spec.source.as_ref())
                .await?;
            Ok::<_, Problem>(
                downloader
                    .sources
                    .compare(&source, &content::name_of(release)?, pins)
                    .await?,
            )
        };
        let difference = match upstream.await {
            Ok(Upstream::Same) => None,
            Ok(Upstream::Changed(assets)) => Some(Problem::retry(
                Reason::ContentChanged,
                format!(
                    "the source now has other content in {}; the pinned content stays in use until you set the annotation {}",
                    enumerate(assets, ", "),
                    annotation::ACCEPT_CONTENT
                ),
            )),
            Ok(Upstream::Withdrawn) => Some(Problem::retry(
                Reason::ReleaseWithdrawn,
                "the source no longer has this release; the pinned content stays in use for as long as it is stored or cached",
            )),
            Err(problem) => {
                return tracing::info!(
                    error = problem.message,
                    "cannot compare the release with its source"
                );
            }
        };
        conditions.set(ConditionType::MatchesSource, difference.as_ref());
    }
}

fn request(release: &ClusterStackRelease) -> Option<String> {
    release.annotations().get(annotation::REQUESTED_AT).cloned()
}
