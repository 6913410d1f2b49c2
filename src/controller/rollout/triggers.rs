//! The watch of rollouts, and which reconciles concern them.

use kube::ResourceExt;
use kube::runtime::watcher::Config;

use crate::addon;
use crate::api::ClusterStackRollout;
use crate::cluster::Kind;
use crate::controller::operator::Operator;
use crate::controller::runtime::{api, typed};
use crate::digest::digest;
use crate::key::Key;

/// Follows the rollouts for ever. No controller starts until they have been listed.
pub async fn watch(operator: &Operator) {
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
                let updating = operator.addons.keys(|_, addon| {
                    (addon.rollout.update.as_ref()).is_some_and(|it| {
                        it.unverified.rollout == key.name && !it.unverified.has_ended()
                    })
                });
                for addon in updating {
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

/// Changes when an update that is under way may have to act otherwise.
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
