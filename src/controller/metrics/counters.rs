//! The metrics that are counted as things happen.

use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};

use crate::controller::runtime::Requeue;

type Labels<const N: usize> = [(&'static str, &'static str); N];

/// What the operator counts.
pub struct Metrics {
    pub(super) registry: Registry,
    reconciles: Family<Labels<2>, Counter>,
    reconcile_duration: Family<Labels<1>, Histogram, fn() -> Histogram>,
    leader: Gauge,
    drifted: Family<Labels<1>, Counter>,
    repair_duration: Histogram,
    workloads: Family<Labels<1>, Gauge>,
}

/// Adds one to a gauge until it is dropped.
pub struct Counted(Gauge);

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}

impl Metrics {
    pub fn new(shard: Option<&str>) -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("clusterstack"),
            reconciles: Family::default(),
            reconcile_duration: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.005, 3.0, 9))
            }),
            leader: Gauge::default(),
            drifted: Family::default(),
            repair_duration: Histogram::new([0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 120.0]),
            workloads: Family::default(),
        };
        let registry = &mut metrics.registry;
        registry.register(
            "passes",
            "Reconciles, by kind and by whether they must be retried",
            metrics.reconciles.clone(),
        );
        registry.register_with_unit(
            "pass_duration",
            "How long reconciles take",
            Unit::Seconds,
            metrics.reconcile_duration.clone(),
        );
        let shard = ("shard".into(), shard.unwrap_or("all").to_owned().into());
        registry.sub_registry_with_label(shard).register(
            "leader",
            "Whether this process runs the controllers",
            metrics.leader.clone(),
        );
        registry.register(
            "drifted_objects",
            "Objects that someone had changed or deleted, by what was done about it",
            metrics.drifted.clone(),
        );
        registry.register_with_unit(
            "repair_duration",
            "From a change that a watch has seen to its repair",
            Unit::Seconds,
            metrics.repair_duration.clone(),
        );
        registry.register(
            "workload_clusters",
            "Clusters that answer, by how their objects are followed",
            metrics.workloads.clone(),
        );
        // Start at zero: Prometheus sees no increase in a counter that first appears with a count.
        metrics.drifted("repaired", 0);
        metrics
    }

    pub fn drifted(&self, action: &'static str, objects: usize) {
        self.drifted
            .get_or_create(&[("action", action)])
            .inc_by(objects as u64);
    }

    /// Counts the repairs of one reconcile, and the time since a watch has `noticed` the change.
    pub fn repaired(&self, objects: usize, noticed: Option<Instant>) {
        self.drifted("repaired", objects);
        if let Some(noticed) = noticed.filter(|_| objects > 0) {
            self.repair_duration
                .observe(noticed.elapsed().as_secs_f64());
        }
    }

    /// Counts a cluster among those that are followed in this way.
    pub fn count_cluster(&self, mode: &'static str) -> Counted {
        let gauge = self.workloads.get_or_create(&[("mode", mode)]).clone();
        gauge.inc();
        Counted(gauge)
    }

    /// Notes that this process now runs the controllers.
    pub fn lead(&self) {
        self.leader.set(1);
    }

    pub fn reconciled(&self, kind: &'static str, requeue: Requeue, took: Duration) {
        let result = if matches!(requeue, Requeue::Backoff | Requeue::SlowBackoff) {
            "error"
        } else {
            "success"
        };
        self.reconciles
            .get_or_create(&[("kind", kind), ("result", result)])
            .inc();
        self.reconcile_duration
            .get_or_create(&[("kind", kind)])
            .observe(took.as_secs_f64());
    }
}
