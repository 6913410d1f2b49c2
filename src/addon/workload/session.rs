//! What stays open to a watched cluster between its reconciles.

use tokio::time::Instant;

use super::Workload;
use crate::addon::Cache;
use crate::cluster::{self, Connection, DiscoveryMark, Watches};
use crate::problem::Problem;

/// A connection with its watches. Dropping it closes them.
pub struct Session {
    connection: Connection,
    identity: String,
    discovery: DiscoveryMark,
    watches: Watches,
}

impl Session {
    /// None for a cluster that is polled.
    pub fn keep(workload: Workload) -> Option<Self> {
        Some(Self {
            watches: workload.watches?,
            discovery: workload.discovery.mark(),
            connection: workload.connection,
            identity: workload.identity,
        })
    }

    /// Begins a reconcile. While the watches are unbroken, the cluster need not be asked anything.
    pub async fn resume(self) -> Result<Workload, Problem> {
        let Self {
            connection,
            identity,
            discovery,
            watches,
        } = self;
        if let Some(discovery) = discovery.recall().filter(|_| watches.are_unbroken()) {
            let watches = Some(watches);
            return Ok(Workload {
                connection,
                discovery,
                identity,
                watches,
                is_fresh: false,
            });
        }
        let mut workload = Workload::open(connection).await?;
        if workload.identity == identity {
            watches.reconnect();
            workload.watches = Some(watches);
        }
        Ok(workload)
    }

    /// Checks an idle cluster without a reconcile. Returns false if a reconcile is needed.
    ///
    /// It checks what watches cannot see: whether the APIs and the charts' lookups are unchanged.
    /// It also compares one watch with a fresh list.
    pub async fn check(&mut self, cache: &mut Cache) -> Result<bool, cluster::Error> {
        if !self.watches.are_unbroken() {
            return Ok(false);
        }
        let began = Instant::now();
        let lookups = cache.applied.values().flat_map(|it| &it.lookups);
        let lookups: Vec<_> = lookups.collect();
        let holds = tokio::try_join!(
            self.discovery.still_holds(&self.connection),
            cluster::still_hold(&self.connection, lookups.into_iter()),
            self.watches.check_one(),
        )? == (true, true, true);
        if let Some((at, _)) = cache.checked.as_mut().filter(|_| holds) {
            *at = began;
        }
        Ok(holds)
    }
}
