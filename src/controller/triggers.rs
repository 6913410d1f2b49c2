//! The watches, and which reconciles each change asks for.

use std::time::Duration;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::api::{ApiResource, DynamicObject, PartialObjectMeta};
use kube::runtime::watcher::Config;
use kube::{Api, ResourceExt};
use serde_json::json;
use tokio::sync::Notify;

use super::addon::{Addons, Terms, cluster_for};
use super::operator::Operator;
use super::release::may_share_across_namespaces;
use super::rollout::{rollouts_in, rollouts_of};
use super::runtime::{Cause, Controller, Dependent, api, typed};
use super::views::{AddonView, CrdView};
use crate::api::{
    ClusterAddon, ClusterAddonStatus, ClusterStack, ClusterStackRelease, ConditionType, annotation,
};
use crate::attention::AddonSigns;
use crate::capi::{self, ClusterView};
use crate::cluster::Kind;
use crate::digest::digest;
use crate::key::Key;
use crate::management::{Bans, Management, cluster_kind};
use crate::reason::Reason;
use crate::{addon, rollout};

/// Runs every watch, for ever.
pub async fn watch(operator: &Operator) {
    let cluster_crd_changed = Notify::new();
    tokio::join!(
        stacks(operator),
        releases(operator),
        addons(operator),
        dependencies(operator),
        crds(operator, &cluster_crd_changed),
        clusters(operator, &cluster_crd_changed),
    );
}

/// Orders the first reconciles after a start, so that clusters that are not ready come first.
pub fn order_first_reconciles(operator: &Operator) {
    operator
        .addon_queue
        .reweigh(|key| match operator.addons.get(key) {
            Some(addon) if addon.conditions.contains(&(ConditionType::Ready, true)) => {
                Cause::Routine
            }
            _ => Cause::Change,
        });
}

/// A running cluster of a stack that has no ClusterAddon at the start may have lost it while no operator ran.
pub fn suspect_missing_addons(operator: &Operator) {
    let has_release = |key: &Key| operator.releases.get(key).is_some();
    let running = (operator.clusters)
        .keys(|_, it| it.initialized && it.release.as_ref().is_some_and(has_release));
    for cluster in running {
        operator.seen_addons.suspect(addon::key_for(&cluster));
    }
}

async fn dependencies(operator: &Operator) {
    let changed = |Dependent { kind, key }, cause| {
        let queue = operator
            .queues()
            .into_iter()
            .find(|(name, _)| *name == kind);
        if let Some((_, queue)) = queue {
            // A stack or a release is waiting for just that status.
            let is_addon = kind == Addons::KIND;
            queue.trigger_for(key, if is_addon { cause } else { Cause::Change });
        }
    };
    (operator.dependencies.watch(&operator.management, changed)).await;
}

async fn stacks(operator: &Operator) {
    let api = api(&operator.management, &Kind::of::<ClusterStack>());
    let changed = |key: &Key, old: Option<&ClusterStack>, new: Option<&ClusterStack>| {
        // Provider objects get the stack's labels and annotations.
        let view = |stack: &ClusterStack| digest(&(intent(&stack.metadata), stack.annotations()));
        if old.map(view) != new.map(view) {
            operator.stack_queue.trigger(key.clone());
        }
        if new.is_none() {
            // Another stack may have been waiting for its releases' names.
            stacks_in(operator, &key.namespace);
        }
        let [before, after] = [old, new].map(|it| it?.spec.cleanup_on_delete.as_ref());
        if before != after {
            // Their finalizers follow the stack, which leaves its releases alone while it is suspended.
            clusters_concerned(operator, &key.namespace, |_| true);
        }
        let [before, after] = [old, new].map(|it| Bans::new(it, None));
        if before != after {
            // Another stack may own the same releases.
            stacks_in(operator, &key.namespace);
            clusters_concerned(operator, &key.namespace, |it| before.of(it) != after.of(it));
        }
        rollouts_in(operator, &key.namespace);
    };
    operator
        .stacks
        .follow(api, Config::default(), typed, changed)
        .await;
}

async fn releases(operator: &Operator) {
    let api = api(&operator.management, &Kind::of::<ClusterStackRelease>());
    let content = |release: &ClusterStackRelease| {
        let conditions = release
            .status
            .as_ref()
            .map_or(&[][..], |status| &status.conditions);
        let downloaded = ConditionType::ClusterStackReleaseDownloaded.find(conditions);
        let downloaded = downloaded.map(|condition| (&condition.status, &condition.message));
        digest(&(
            intent(&release.metadata),
            [annotation::PINS, annotation::CHART_PINS].map(|it| release.annotations().get(it)),
            downloaded,
        ))
    };
    let changed =
        |key: &Key, old: Option<&ClusterStackRelease>, new: Option<&ClusterStackRelease>| {
            // A conflict may have ended before the status told `releases_in_conflict` of it.
            if old.map(|old| intent(&old.metadata)) != new.map(|new| intent(&new.metadata))
                || (new.is_some_and(is_in_conflict) && !old.is_some_and(is_in_conflict))
            {
                operator.release_queue.trigger(key.clone());
            }
            if Bans::new(None, old) != Bans::new(None, new) {
                clusters_concerned(operator, &key.namespace, |it| it == key.name);
            }
            if old.map(content) != new.map(content) {
                for cluster in operator
                    .clusters
                    .keys(|_, cluster| cluster.release.as_ref() == Some(key))
                {
                    operator.addon_queue.trigger(addon::key_for(&cluster));
                }
            }
            let [before, after] =
                [old, new].map(|it| it.and_then(|it| it.annotations().get(annotation::INVENTORY)));
            if before != after {
                releases_in_conflict(operator, &key.namespace, &[old, new]);
            }
            if new.is_none() {
                // The deleted release may have removed an object that another release was just
                // applying.
                for sibling in operator
                    .releases
                    .keys(|other, _| other.namespace == key.namespace)
                {
                    operator.release_queue.trigger(sibling);
                }
            }
            stacks_in(operator, &key.namespace);
            rollouts_in(operator, &key.namespace);
        };
    operator
        .releases
        .follow(api, Config::default(), typed, changed)
        .await;
}

async fn addons(operator: &Operator) {
    let api = api(&operator.management, &Kind::of::<ClusterAddon>());
    let view = |object| {
        let addon = typed(object)?;
        let rollout = rollout::AddonFacts::of(&addon);
        let signs = AddonSigns::of(&addon).abridged();
        let deletion = Terms::of(&addon);
        let owner = (addon.owner_references().iter()).find(|it| it.kind == "Cluster");
        let owner = owner.map(|it| it.uid.clone());
        let ClusterAddon {
            mut metadata,
            mut spec,
            status,
        } = addon;
        (
            metadata.generation,
            spec.cluster_stack,
            spec.version,
            spec.hook,
        ) = (None, None, None, None);
        let ClusterAddonStatus {
            conditions: all,
            shard,
            ..
        } = status.unwrap_or_default();
        let counted = [
            ConditionType::Ready,
            ConditionType::Healthy,
            ConditionType::InSync,
            ConditionType::Stalled,
        ];
        let counted = counted
            .into_iter()
            .filter_map(|type_| Some((type_, type_.find(&all)?)))
            .filter(|(_, condition)| condition.status != "Unknown")
            .map(|(type_, condition)| (type_, condition.is_true()));
        Some(AddonView {
            conditions: counted.collect(),
            signs,
            deletion,
            owner,
            workload: (metadata.annotations.as_ref())
                .and_then(|all| all.get(annotation::WORKLOAD_UID).cloned()),
            intent: digest(&(
                intent(&metadata),
                spec,
                rollout.update.as_ref().map(|it| it.unverified.issued),
                rollout.guard.as_ref().is_some_and(|it| it.held.is_some()),
                // The shard that has the cluster corrects a status that says that none does.
                rollout.unmanaged().is_some(),
            )),
            shard,
            rollout,
        })
    };
    let changed = |key: &Key, old: Option<&AddonView>, new: Option<&AddonView>| {
        note_addon(operator, key, new);
        if old.map(|old| &old.intent) != new.map(|new| &new.intent) {
            let cause = if old.is_none() {
                Cause::Urgent
            } else {
                Cause::Change
            };
            operator.addon_queue.trigger_for(key.clone(), cause);
        }
        rollouts_of(operator, key);
    };
    operator
        .addons
        .follow(api, Config::default(), view, changed)
        .await;
}

/// A ClusterAddon is remembered until both it and its Cluster have gone.
fn note_addon(operator: &Operator, key: &Key, addon: Option<&AddonView>) {
    let has_cluster =
        || cluster_for(&operator.clusters, key).and_then(|it| operator.clusters.get(&it));
    match addon {
        Some(addon) => operator.seen_addons.note(key, addon.owner.clone()),
        None if has_cluster().is_none() => operator.seen_addons.forget(key),
        None => {}
    }
}

/// Follows Clusters in whichever version is served, from the moment that Cluster API is installed.
async fn clusters(operator: &Operator, crd_changed: &Notify) {
    let changed = |key: &Key, old: Option<&ClusterView>, new: Option<&ClusterView>| {
        if old == new {
            return;
        }
        let (before, after) = (
            old.and_then(|old| old.release.as_ref()),
            new.and_then(|new| new.release.as_ref()),
        );
        if old.map(|it| &it.intent) != new.map(|it| &it.intent) {
            for release in before.into_iter().chain(after) {
                rollouts_in(operator, &release.namespace);
            }
        }
        let addon = addon::key_for(key);
        if new.is_none() && operator.addons.get(&addon).is_none() {
            operator.seen_addons.forget(&addon);
        }
        if before.or(after).is_some() || operator.addons.get(&addon).is_some() {
            let cause = match old.zip(new) {
                Some((old, new)) if new.initialized && !old.initialized => Cause::Urgent,
                Some((old, new)) if old.intent == new.intent => Cause::Status,
                _ => Cause::Change,
            };
            operator.addon_queue.trigger_for(addon, cause);
        }
        if let Some(asked) =
            after.filter(|it| before != after && operator.releases.get(it).is_none())
        {
            stacks_in(operator, &asked.namespace);
        }
        if let Some(left) = before.filter(|_| before != after) {
            stacks_in(operator, &left.namespace);
            let release = operator.releases.get(left);
            let is_unused = !(operator.clusters).any(|it| it.release.as_ref() == Some(left));
            if is_unused {
                releases_in_conflict(operator, &left.namespace, &[release.as_deref()]);
            }
            // Its class may now change, and its status need not say yet that it has waited for that.
            if release.is_some_and(|it| is_unused || it.metadata.deletion_timestamp.is_some()) {
                operator.release_queue.trigger(left.clone());
            }
        }
    };
    let mut served = served_cluster_kind(&operator.management).await;
    loop {
        let follow = async {
            if let Some(kind) = &served {
                let api = api(&operator.management, kind);
                let view = |cluster: DynamicObject| Some(ClusterView::of(&json!(cluster)));
                operator
                    .clusters
                    .follow(api, Config::default(), view, changed)
                    .await;
            } else {
                tracing::info!("Cluster API is not installed; addons wait for it");
                operator.clusters.mark_synced();
                std::future::pending::<()>().await;
            }
        };
        let another_kind = async {
            loop {
                crd_changed.notified().await;
                // Discovery trails the CRD by a moment.
                for pause in [100, 1000, 5000] {
                    tokio::time::sleep(Duration::from_millis(pause)).await;
                    let now = served_cluster_kind(&operator.management).await;
                    if now != served {
                        return now;
                    }
                }
            }
        };
        served = tokio::select! {
            () = follow => return,
            kind = another_kind => kind,
        };
    }
}

async fn served_cluster_kind(management: &Management) -> Option<Kind> {
    loop {
        match management.discovery(Duration::ZERO).await {
            Ok(discovery) => return cluster_kind(&discovery, None).cloned(),
            Err(problem) => tracing::warn!(error = problem.message, "waiting for the API server"),
        }
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
}

async fn crds(operator: &Operator, cluster_crd_changed: &Notify) {
    let resource = ApiResource::erase::<CustomResourceDefinition>(&());
    let api =
        Api::<PartialObjectMeta<DynamicObject>>::all_with(operator.management.client(), &resource);
    let view = |crd: PartialObjectMeta<DynamicObject>| {
        let mut labels = crd.metadata.labels.unwrap_or_default();
        labels.retain(|label, _| label.starts_with(capi::GROUP));
        Some(CrdView { labels })
    };
    let changed = |key: &Key, _: Option<&CrdView>, new: Option<&CrdView>| {
        (operator.management).note_crd(&key.name, new.map(|crd| &crd.labels));
        if key.name == capi::CLUSTER_CRD {
            cluster_crd_changed.notify_one();
        }

        let lacks_an_api = |_: &Key, release: &ClusterStackRelease| {
            let applied = release
                .status
                .as_ref()
                .and_then(|status| ConditionType::HelmChartApplied.find(&status.conditions));
            applied.is_some_and(|applied| !applied.is_true())
        };
        operator
            .releases
            .keys(lacks_an_api)
            .into_iter()
            .for_each(|key| operator.release_queue.trigger(key));
    };
    operator
        .crds
        .follow(api, Config::default(), view, changed)
        .await;
}

/// A digest of the metadata that expresses desired state. Status writes do not change it.
fn intent(metadata: &ObjectMeta) -> String {
    let annotations = [
        annotation::REQUESTED_AT,
        annotation::ACCEPT_CONTENT,
        capi::annotation::PAUSED,
        capi::annotation::DELETE_FOR_MOVE,
    ]
    .map(|name| metadata.annotations.as_ref().and_then(|all| all.get(name)));
    digest(&(
        &metadata.uid,
        &metadata.labels,
        metadata.generation,
        metadata.deletion_timestamp.is_some(),
        annotations,
    ))
}

fn is_in_conflict(release: &ClusterStackRelease) -> bool {
    let conditions = release.status.as_ref().map_or(&[][..], |it| &it.conditions);
    let applied = ConditionType::HelmChartApplied.find(conditions);
    let reason = applied.and_then(|it| it.reason.as_deref());
    reason.map(Reason::parse) == Some(Reason::SharedObjectDiffers)
}

/// The releases that wait for another one's class to change, or to be no longer used.
/// That one is in `namespace`, and `versions` are what it was and is.
fn releases_in_conflict(
    operator: &Operator,
    namespace: &str,
    versions: &[Option<&ClusterStackRelease>],
) {
    let mut waiting = operator.releases.keys(|_, it| is_in_conflict(it));
    let policy = &operator.settings.class_policy;
    let mut versions = versions.iter().flatten();
    if waiting.iter().any(|it| it.namespace != namespace)
        && !versions.any(|it| may_share_across_namespaces(policy, it))
    {
        waiting.retain(|it| it.namespace == namespace);
    }
    for key in waiting {
        operator.release_queue.trigger(key);
    }
}

/// The clusters that have one of the namespace's releases that `is_meant` accepts, or are on their way to one.
fn clusters_concerned(operator: &Operator, namespace: &str, is_meant: impl Fn(&str) -> bool) {
    let having = operator.clusters.keys(|_, cluster| {
        (cluster.release.as_ref()).is_some_and(|it| it.namespace == namespace && is_meant(&it.name))
    });
    let moving = operator.addons.keys(|_, addon| {
        let update = addon.rollout.update.as_ref().map(|it| &it.unverified);
        update.is_some_and(|it| !it.has_ended() && is_meant(&it.step.to.release))
    });
    for addon in having.iter().map(addon::key_for).chain(moving) {
        operator.addon_queue.trigger(addon);
    }
}

fn stacks_in(operator: &Operator, namespace: &str) {
    for key in operator.stacks.keys(|key, _| key.namespace == namespace) {
        operator.stack_queue.trigger(key);
    }
}
