//! The contact with one workload cluster, from one reconcile to the next.

use std::time::Duration;

use serde_json::Value as Json;
use tokio::time::Instant;

use crate::addon::{Cache, Kubeconfig, Session, Summary, Workload};
use crate::cluster::{Alarm, Coverage, Watches};
use crate::controller::metrics::counters::Counted;
use crate::controller::operator::Operator;
use crate::controller::runtime::{Cause, Permit};
use crate::management::Reader;
use crate::problem::Problem;

#[derive(Default)]
pub struct Contact {
    session: Option<Session>,
    /// The digest of the kubeconfig that the link was made from.
    kubeconfig: [u8; 32],
    /// Until when a check may stand in for a periodic reconcile.
    rests_until: Option<Instant>,
    counted: Option<Counted>,
}

impl Contact {
    /// Makes the periodic check of a cluster at rest. Returns whether that spares the reconcile.
    pub async fn check(&mut self, cache: &mut Cache, permit: &mut Permit) -> bool {
        let until = self.rests_until.take();
        let is_resting =
            permit.cause() == Cause::Routine && until.is_some_and(|it| Instant::now() < it);
        let Some(session) = self.session.as_mut().filter(|_| is_resting) else {
            return false;
        };
        match permit.while_waiting(Box::pin(session.check(cache))).await {
            Ok(true) => self.rests_until = until,
            Ok(false) => {}
            Err(_) => self.session = None,
        }
        self.rests_until.is_some()
    }

    /// Takes up the link, unless the kubeconfig has changed, and else connects.
    pub async fn reach(
        &mut self,
        operator: &Operator,
        reader: Reader<'_>,
        cluster: &Json,
        permit: &mut Permit,
    ) -> Result<Workload, Problem> {
        let session = self.session.take();
        let kubeconfig = Kubeconfig::read(reader, cluster).await?;
        let is_same =
            std::mem::replace(&mut self.kubeconfig, kubeconfig.digest()) == self.kubeconfig;
        let mut workload = if let Some(session) = session.filter(|_| is_same) {
            permit.while_waiting(Box::pin(session.resume())).await?
        } else {
            let connection = kubeconfig.connect(&operator.settings.addon.limits).await?;
            let connection = connection.fenced(operator.management.fence());
            permit
                .while_waiting(Box::pin(Workload::open(connection)))
                .await?
        };
        if operator.settings.watches_workloads && workload.watches.is_none() {
            let (connection, budget) = (workload.connection.clone(), operator.watch_budget.clone());
            let ring = permit.bell();
            // Many clusters may fail together, and must not hold up the repairs of others.
            let wake = Box::new(move |alarm| match alarm {
                Alarm::Changed => ring(Cause::Urgent),
                Alarm::Broken => ring(Cause::Change),
            });
            workload.watches = Some(Watches::new(connection, budget, wake));
        }
        Ok(workload)
    }

    /// Keeps what a reconcile has left open.
    pub fn keep(&mut self, operator: &Operator, summary: &mut Summary) {
        self.session = summary.session.take();
        self.counted = Some(operator.metrics.count_cluster(match summary.coverage {
            Some(Coverage::Whole) => "watched",
            Some(Coverage::Partial) => "partly_watched",
            Some(Coverage::OutOfSockets) => "out_of_sockets",
            None => "polled",
        }));
    }

    /// Lets checks stand in for periodic reconciles for so long.
    pub fn rest(&mut self, rest: Option<Duration>) {
        self.rests_until = rest.and_then(|it| Instant::now().checked_add(it));
    }

    /// Takes the cluster out of the counts if a failure has left it without a link.
    pub fn doubt(&mut self) {
        self.counted.take_if(|_| self.session.is_none());
    }

    /// Takes a cluster that does not answer out of the counts.
    pub fn lose(&mut self) {
        *self = Self::default();
    }
}
