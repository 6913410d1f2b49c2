//! The watch of rollouts, and which reconciles concern them.

use std::time::Duration;

use kube::ResourceExt;
use kube::runtime::watcher::Config;

use crate::addon;
use crate::api::ClusterStackRollout;
use crate::cluster::{Kind, Path};
use crate::controller::operator::Operator;
use crate::controller::runtime::{api, typed};
use crate::digest::digest;
use crate::key::Key;

/// Follows the rollouts for ever, from the moment that their CRD is installed and may be read.
pub async fn watch(operator: &Operator) {
    await_kind(operator).await;
    let api = api(&operator.management, &Kind::of::<ClusterStackRollout>());
    let changed =
        |key: &Key, old: Option<&ClusterStackRollout>, new: Option<&ClusterStackRollout>| {
            let differs = |part: fn(&ClusterStackRollout) -> String| old.map(part) != new.map(part);
            if differs(|it| digest(&(it.uid(), &it.spec, it.annotations()))) {
                // The others may gain or lose clusters.
                rollouts_in(operator, &key.namespace);
                operator.rollout_queue.trigger(key.clone());
            }
            if differs(|it| digest(&(&it.spec.stack, &it.spec.version))) {
                for stack in operator.stacks.keys(|it, _| it.namespace == key.namespace) {
                    operator.stack_queue.trigger(stack);
                }
            }
            if old.is_some() && differs(selection) {
                let clusters = (operator.clusters).keys(|_, it| {
                    it.release
                        .as_ref()
                        .is_some_and(|it| it.namespace == key.namespace)
                });
                for cluster in clusters {
                    operator.addon_queue.trigger(addon::key_for(&cluster));
                }
            } else if differs(gate) {
                let in_turn = operator.addons.keys(|_, addon| {
                    (addon.rollout.turn.as_ref())
                        .is_some_and(|it| it.rollout == key.name && !it.step.is_over())
                });
                for addon in in_turn {
                    operator.addon_queue.trigger(addon);
                }
            }
        };
    (operator
        .rollouts
        .follow(api, Config::default(), typed, changed))
    .await;
}

/// Changes when the rollout may have let clusters go.
fn selection(rollout: &ClusterStackRollout) -> String {
    let selectors: Vec<_> = rollout.spec.waves.iter().map(|it| &it.selector).collect();
    let is_going = rollout.metadata.deletion_timestamp.is_some();
    digest(&(&rollout.spec.stack, selectors, is_going))
}

/// Changes when a turn that is under way may have to act otherwise.
fn gate(rollout: &ClusterStackRollout) -> String {
    let status = rollout.status.as_ref().map(|status| {
        let conditions = status
            .conditions
            .iter()
            .map(|it| (&it.type_, it.observed_generation));
        (&status.target, conditions.collect::<Vec<_>>())
    });
    digest(&(rollout.metadata.generation, status))
}

async fn await_kind(operator: &Operator) {
    // An API server that is starting refuses everything, until it has read its roles.
    operator.crds.synced().await;
    let management = &operator.management;
    let path = Path::all::<ClusterStackRollout>(management.namespace());
    let mut has_told = false;
    loop {
        let Err(error) = management.list(&path, |_| None::<()>).await else {
            return;
        };
        if matches!(error.status().map(u16::from), Some(403 | 404)) {
            if !std::mem::replace(&mut has_told, true) {
                tracing::info!(%error, "ClusterStackRollouts cannot be listed, so changes reach every cluster at once");
            }
            operator.rollouts.mark_synced();
            let changed = operator.rollout_crd_changed.notified();
            let _ = tokio::time::timeout(Duration::from_mins(1), changed).await;
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

pub fn rollouts_in(operator: &Operator, namespace: &str) {
    for key in operator.rollouts.keys(|key, _| key.namespace == namespace) {
        operator.rollout_queue.trigger(key);
    }
}

/// Those that a ClusterAddon may belong to.
pub fn rollouts_of(operator: &Operator, addon: &Key) {
    let cluster = addon::cluster_for(addon).and_then(|it| operator.clusters.get(&it));
    // A shortened name does not lead to its Cluster.
    let home = cluster
        .as_ref()
        .map(|it| it.release.as_ref().map(|it| &it.namespace));
    for key in (operator.rollouts).keys(|key, _| home.is_none_or(|it| it == Some(&key.namespace))) {
        operator.rollout_queue.trigger(key);
    }
}
