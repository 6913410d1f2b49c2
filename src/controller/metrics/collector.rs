//! The metrics that are read off the operator's state at each scrape.

use kube::ResourceExt;
use prometheus_client::encoding::text::{encode_eof, encode_registry};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use crate::addon;
use crate::api::{Condition, ConditionType};
use crate::attention::{self, Blockers};
use crate::capi::ClusterView;
use crate::cluster::WatchBudget;
use crate::controller::operator::Operator;

type Labels<const N: usize> = [(&'static str, String); N];

/// Every metric, in the `OpenMetrics` text format.
pub fn scrape(operator: &Operator) -> Result<String, std::fmt::Error> {
    let mut text = String::new();
    encode_registry(&mut text, &operator.metrics.registry)?;
    encode_registry(&mut text, &collect(operator))?;
    encode_eof(&mut text).map(|()| text)
}

/// No label is free text: releases, clusters and hosts have DNS names.
fn collect(operator: &Operator) -> Registry {
    let mut registry = Registry::with_prefix("clusterstack");
    count_objects(operator, &mut registry);
    count_rollouts(operator, &mut registry);
    name_troubled_clusters(operator, &mut registry);
    count_watches(&operator.watch_budget, &mut registry);

    let depth = Family::<Labels<1>, Gauge>::default();
    for (kind, queue) in operator.queues() {
        let waiting = queue.waiting().try_into().unwrap_or(i64::MAX);
        depth.get_or_create(&[("kind", kind.into())]).set(waiting);
    }
    registry.register("queue_depth", "Reconciles that wait for their turn", depth);

    let traffic = operator.sources.traffic();
    let requests = Family::<Labels<2>, Counter>::default();
    for (host, status, count) in traffic.requests() {
        let status = status.map_or("none".into(), |status| status.as_str().into());
        requests
            .get_or_create(&[("host", host.into()), ("status", status)])
            .inc_by(count);
    }
    registry.register(
        "source_requests",
        "Requests to sources and chart repositories",
        requests,
    );
    let quotas = Family::<Labels<1>, Gauge>::default();
    for (host, left) in traffic.quotas() {
        quotas.get_or_create(&[("host", host.into())]).set(left);
    }
    registry.register(
        "source_quota_remaining",
        "The lowest quota that a host reports",
        quotas,
    );
    registry
}

fn count_rollouts(operator: &Operator, registry: &mut Registry) {
    let (clusters, stalled) = (
        Family::<Labels<3>, Gauge>::default(),
        Family::<Labels<1>, Gauge>::default(),
    );
    for (key, rollout) in operator.rollouts.filter(|_, it| operator.leads(it)) {
        let Some(status) = &rollout.status else {
            continue;
        };
        // Prometheus would rename a label `namespace`, which it sets itself.
        let name = || ("rollout", key.to_string());
        let is_stalled = ConditionType::Stalled.find(&status.conditions).is_some();
        stalled.get_or_create(&[name()]).set(is_stalled.into());
        for wave in &status.waves {
            let counts = [
                ("updated", wave.updated),
                ("ahead", wave.ahead),
                ("moving", wave.moving),
                ("soaking", wave.soaking),
                ("failed", wave.failed),
                ("skipped", wave.skipped),
            ];
            let waiting = counts
                .iter()
                .fold(wave.clusters, |left, (_, it)| left.saturating_sub(*it));
            for (state, count) in counts.into_iter().chain([("waiting", waiting)]) {
                let labels = [name(), ("wave", wave.name.clone()), ("state", state.into())];
                clusters.get_or_create(&labels).set(count.into());
            }
        }
    }
    registry.register(
        "rollout_clusters",
        "The clusters of each wave, by how far they have come",
        clusters,
    );
    registry.register(
        "rollout_stalled",
        "Whether a rollout needs a person",
        stalled,
    );
}

/// One series for each cluster that needs attention, and none for the others.
fn name_troubled_clusters(operator: &Operator, registry: &mut Registry) {
    let mut blockers = Blockers::default();
    for (_, rollout) in operator.rollouts.filter(|_, _| true) {
        blockers.add(&rollout, None);
    }
    let (scope, troubled) = (
        &operator.settings.scope,
        Family::<Labels<2>, Gauge>::default(),
    );
    for (key, cluster) in operator.clusters.filter(|_, _| true) {
        let addon = operator.addons.get(&addon::key_for(&key));
        // A cluster that no shard looks after is named by the shard that has its release.
        let is_stray = || {
            let release = cluster
                .release
                .as_ref()
                .and_then(|it| operator.releases.get(it));
            addon
                .as_ref()
                .is_some_and(|it| it.rollout.unmanaged().is_some())
                && release.is_some_and(|it| scope.covers(it.labels()))
        };
        let is_ours = cluster.release.is_some() || addon.is_some();
        if !is_ours || !(scope.covers(&cluster.labels) || is_stray()) {
            continue;
        }
        let signs = addon.as_ref().map(|it| &it.signs);
        if let Some(cause) = attention::of_cluster(&cluster, signs, blockers.of(&key)).first() {
            // Many setups of Prometheus set a label `cluster` themselves.
            let labels = [
                ("workload_cluster", key.to_string()),
                ("reason", cause.label().into()),
            ];
            troubled.get_or_create(&labels).set(1);
        }
    }
    registry.register(
        "cluster_needs_attention",
        "The clusters that `clusterstack status --problems` shows, with the first reason",
        troubled,
    );
}

fn count_watches(budget: &WatchBudget, registry: &mut Registry) {
    let gauge = |count: usize| ConstGauge::new(i64::try_from(count).unwrap_or(i64::MAX));
    let (open, limit) = budget.sockets();
    registry.register(
        "workload_connections",
        "Connections that are kept open for watches",
        gauge(open),
    );
    registry.register(
        "workload_connection_limit",
        "How many of those the limit of open files allows",
        gauge(limit),
    );
    let restarts = Family::<Labels<1>, Counter>::default();
    for (cause, count) in budget.restarts() {
        restarts
            .get_or_create(&[("cause", cause.into())])
            .inc_by(count);
    }
    registry.register(
        "watch_restarts",
        "Watches that had to begin again with a list, by cause",
        restarts,
    );
}

fn count_objects(operator: &Operator, registry: &mut Registry) {
    let scope = &operator.settings.scope;
    let (clusters, drifted) = (
        Family::<Labels<3>, Gauge>::default(),
        Gauge::<i64>::default(),
    );
    let stalled = Family::<Labels<1>, Gauge>::default();
    let note = |kind: &str, is_stalled: bool| {
        stalled
            .get_or_create(&[("kind", kind.into())])
            .inc_by(is_stalled.into());
    };
    let is_stalled = |conditions: &[Condition]| ConditionType::Stalled.find(conditions).is_some();

    for (_, stack) in operator.stacks.filter(|_, it| scope.covers(it.labels())) {
        note(
            "ClusterStack",
            stack
                .status
                .as_ref()
                .is_some_and(|it| is_stalled(&it.conditions)),
        );
    }
    for (_, release) in operator.releases.filter(|_, it| scope.covers(it.labels())) {
        note(
            "ClusterStackRelease",
            release
                .status
                .as_ref()
                .is_some_and(|it| is_stalled(&it.conditions)),
        );
    }
    // A Cluster that is being deleted is never ready, and must not set off an alert.
    let is_counted = |it: &ClusterView| scope.covers(&it.labels) && !it.deleting;
    for (key, cluster) in operator.clusters.filter(|_, it| is_counted(it)) {
        let (Some(release), Some(addon)) =
            (&cluster.release, operator.addons.get(&addon::key_for(&key)))
        else {
            continue;
        };
        let is = |type_, status| addon.conditions.contains(&(type_, status));
        clusters
            .get_or_create(&[
                ("release", release.name.clone()),
                ("ready", is(ConditionType::Ready, true).to_string()),
                ("healthy", is(ConditionType::Healthy, true).to_string()),
            ])
            .inc();
        drifted.inc_by(is(ConditionType::InSync, false).into());
        note("ClusterAddon", is(ConditionType::Stalled, true));
    }
    registry.register(
        "clusters",
        "Clusters, by release and the state of their addons",
        clusters,
    );
    registry.register(
        "drifted_clusters",
        "Clusters with drift that is left as it is",
        drifted,
    );
    registry.register(
        "stalled_objects",
        "Objects that only a person can help",
        stalled,
    );
}
