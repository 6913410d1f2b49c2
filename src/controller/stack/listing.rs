//! What a stack's source offers, looked up no more often than the stack asks.

use std::collections::BTreeSet;
use std::time::Duration;

use kube::ResourceExt;
use tokio::time::Instant;

use crate::api::{Channel, ClusterStack, annotation};
use crate::cluster::digest;
use crate::controller::Operator;
use crate::controller::content::open_source;
use crate::controller::problem::Problem;
use crate::controller::queue::Requeue;
use crate::controller::report::Reported;
use crate::release::{Series, Version};

/// A stack that is new or edited shares a listing this young, so that many made at once cost one.
const RECENT: Duration = Duration::from_secs(10);

/// The versions of one series that a source has published.
#[derive(Clone, Default)]
pub struct Offer {
    pub all: BTreeSet<Version>,
    /// Plain versions that are not marked as prereleases.
    pub stable: BTreeSet<Version>,
}

impl Offer {
    pub fn on(&self, channel: Channel) -> &BTreeSet<Version> {
        match channel {
            Channel::Stable => &self.stable,
            Channel::Custom => &self.all,
        }
    }
}

/// The last look at the source.
#[derive(Default)]
pub struct Listing(Option<Look>);

struct Look {
    at: Instant,
    /// Changes with the stack's spec and credentials.
    inputs: String,
    request: Option<String>,
    found: Result<Offer, Problem>,
}

impl Listing {
    pub async fn offer(
        &mut self,
        operator: &Operator,
        stack: &ClusterStack,
        series: &Series,
        interval: Duration,
    ) -> Result<Offer, Problem> {
        let last = self.0.take();
        let (source, credentials) =
            open_source(operator, stack.home(), stack.spec.source.as_ref()).await?;
        let inputs = digest(&(stack.uid(), stack.metadata.generation, credentials));
        let request = stack.annotations().get(annotation::REQUESTED_AT).cloned();
        let max_age = match last {
            Some(last) if last.request != request => Duration::ZERO,
            Some(last) if last.inputs == inputs && last.at.elapsed() >= interval => interval / 2,
            Some(last) if last.inputs == inputs && last.found.is_ok() => {
                return self.0.insert(last).found.clone();
            }
            _ => RECENT.min(interval / 2),
        };
        let found = source
            .list(max_age)
            .await
            .map_err(Problem::from)
            .map(|listed| {
                let mut offer = Offer::default();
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
        self.0
            .insert(Look {
                at: Instant::now(),
                inputs,
                request,
                found,
            })
            .found
            .clone()
    }

    pub fn next_look(&self, interval: Duration) -> Requeue {
        match &self.0 {
            Some(Look {
                found: Err(problem),
                ..
            }) => problem.requeue(interval),
            Some(look) => Requeue::After(interval.saturating_sub(look.at.elapsed())),
            None => Requeue::After(interval),
        }
    }
}
