//! Clusters that someone else writes, under a rollout with `clusterWrites: External`.

use super::fleet::member::AddonFacts;
use super::namespace::Namespace;
use super::route::Position;
use super::update::policy::UpdatePolicy;
use super::update::state::ClusterUpdate;
use crate::api::ClusterWrites;
use crate::capi::ClusterView;
use crate::release::ReleaseName;

/// The cluster's update, if that waits for the write of its Cluster, and its rollout allows the write now.
pub fn awaiting_commit<'a>(
    namespace: &Namespace,
    cluster: &ClusterView,
    addon: &'a AddonFacts,
) -> Option<&'a ClusterUpdate> {
    let stored = addon.update.as_deref()?;
    let update = &stored.unverified;
    let is_at_rest =
        cluster.paused || cluster.deleting || addon.is_paused || addon.unmanaged().is_some();
    if is_at_rest || !update.is_ready_for_write(&Position::of(cluster)) {
        return None;
    }
    // A tenant must not be able to make a pipeline commit a class of their choice.
    let rules = UpdatePolicy::of(namespace, cluster, addon.is_held, Some(stored)).rules?;
    let is_external = rules.cluster_writes == ClusterWrites::External;
    (is_external && rules.is_signed && rules.is_open()).then_some(update)
}

/// Why a Cluster must not change from `before` to `after` now, if it must not.
///
/// A return to an earlier release is allowed, unless the rollout stages just that.
pub fn refuse_write(
    namespace: &Namespace,
    (before, after): (&ClusterView, &ClusterView),
    addon: &AddonFacts,
) -> Option<String> {
    let (rollout, _) = namespace.owner_of(before)?;
    if rollout.object.spec.cluster_writes != ClusterWrites::External || addon.is_held {
        return None;
    }
    let (from, to) = (Position::of(before), Position::of(after));
    let awaited = awaiting_commit(namespace, before, addon).map(|it| &it.step.to);
    let [old, new] = [&from, &to].map(|it| ReleaseName::parse(&it.release).ok());
    let (old, new) = old.zip(new)?;
    let is_staged_return = rollout.object.spec.allow_rollback
        && (rollout.progress.as_ref()).is_some_and(|it| it.release == to.release);
    let is_staged = match awaited {
        Some(awaited) if *awaited == to => false,
        // Half of the awaited change would call the update off.
        Some(_) if old == new => from != to,
        _ => {
            old != new
                && old.series.is_same_stack(&new.series)
                && (is_staged_return || !old.is_later_than(&new))
        }
    };
    let name = rollout.name();
    is_staged.then(|| match awaited {
        Some(awaited) => format!(
            "rollout {name} awaits the release {} with the version {} for this Cluster",
            awaited.release, awaited.kubernetes
        ),
        None => format!(
            "AheadOfWave: rollout {name} has not cleared this Cluster for {}; write only what `clusterstack rollout next {name}` lists, \
             or first set spec.holdRollouts on its ClusterAddon",
            to.release
        ),
    })
}
