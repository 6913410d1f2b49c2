//! What a stack's source offers, looked up no more often than the stack asks.

use std::collections::BTreeSet;
use std::time::Duration;

use kube::ResourceExt;
use tokio::time::Instant;

use crate::api::{Channel, ClusterStack, annotation};
use crate::controller::content::Downloader;
use crate::controller::runtime::{Reported, Requeue};
use crate::digest::digest;
use crate::problem::Problem;
use crate::release::{Series, Version};

/// A new or edited stack reuses a listing up to this age, so many stacks created together cause one
/// request.
const RECENT: Duration = Duration::from_secs(10);

/// The versions of one series that a source has published.
#[derive(Clone, Default)]
pub struct Published {
    pub all: BTreeSet<Version>,
    /// Plain versions that are not marked as prereleases.
    pub stable: BTreeSet<Version>,
}

impl Published {
    pub fn on(&self, channel: Channel) -> &BTreeSet<Version> {
        match channel {
            Channel::Stable => &self.stable,
            Channel::Custom => &self.all,
        }
    }
}

/// The last listing of the source.
#[derive(Default)]
pub struct ListingCache(Option<LastListing>);

struct LastListing {
    /// When to list again. Until then the result is reused, even if it is a failure.
    due: Instant,
    failures: u32,
    /// Changes with the stack's spec and credentials.
    inputs: String,
    request: Option<String>,
    found: Result<Published, Problem>,
}

impl ListingCache {
    pub async fn offer(
        &mut self,
        downloader: Downloader<'_>,
        stack: &ClusterStack,
        series: &Series,
        interval: Duration,
    ) -> Result<Published, Problem> {
        let last = self.0.take();
        let (source, credentials) = downloader
            .open_source(stack.namespace_name(), stack.spec.source.as_ref())
            .await?;
        let inputs = digest(&(stack.uid(), stack.metadata.generation, credentials));
        let request = stack.annotations().get(annotation::REQUESTED_AT).cloned();
        let (max_age, failures) = match last {
            Some(last) if last.request != request => (Duration::ZERO, 0),
            Some(last) if last.inputs == inputs && last.due > Instant::now() => {
                return self.0.insert(last).found.clone();
            }
            Some(last) if last.inputs == inputs => (interval / 2, last.failures),
            _ => (RECENT.min(interval / 2), 0),
        };
        let found = source
            .list(max_age)
            .await
            .map_err(Problem::from)
            .map(|listed| {
                let mut offer = Published::default();
                for release in listed.iter() {
                    let Some(version) = series.version_of(&release.tag) else {
                        continue;
                    };
                    if version.is_stable() && !release.prerelease {
                        offer.stable.insert(version.clone());
                    }
                    offer.all.insert(version);
                }
                offer
            });
        let pause = found.as_ref().err().map_or(interval, |problem| {
            Requeue::after_problem(problem, interval).pause(failures)
        });
        let look = LastListing {
            due: Instant::now() + pause,
            failures: if found.is_ok() {
                0
            } else {
                failures.saturating_add(1)
            },
            inputs,
            request,
            found,
        };
        self.0.insert(look).found.clone()
    }

    /// Shortens the requeue so that it is no later than the next listing.
    pub fn in_time(&self, requeue: Requeue) -> Requeue {
        match (requeue, &self.0) {
            (Requeue::Backoff, _) | (_, None) => requeue,
            (_, Some(look)) => Requeue::After(look.due.saturating_duration_since(Instant::now())),
        }
    }
}
