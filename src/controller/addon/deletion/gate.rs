//! Whether Cluster API may go on with a Cluster's deletion.
//!
//! The answer comes from fresh reads, so that any replica of any shard can give it.

use std::time::Duration;

use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::Value as Json;

use super::decide::{DEFAULT_TIMEOUT, Decision, age, decide, deleted_at};
use crate::addon::key_for;
use crate::api::{ClusterAddon, ConditionType};
use crate::capi::{self, ClusterView};
use crate::controller::pause;
use crate::controller::release::read_release_or_copy;
use crate::controller::scope::Scope;
use crate::key::Key;
use crate::management::Management;
use crate::problem::Problem;

const RETRY_AFTER_FAILURE: Duration = Duration::from_secs(5);

/// Why Cluster API must wait, and when it is to ask again.
pub struct DeletionHold {
    pub message: String,
    pub retry_after: Duration,
}

/// A Cluster that is not ours is never held. This never fails, since a failure would hold it without a limit.
pub async fn deletion_hold(
    management: &Management,
    scope: &Scope,
    cluster: &Json,
) -> Option<DeletionHold> {
    let (key, view) = (capi::key_of(cluster), ClusterView::of(cluster));
    let release = view.release.filter(|_| !scope.filters_out(&view.labels))?;
    if !management.watches(&key.namespace) || !management.watches(&release.namespace) {
        return None;
    }
    match read_hold(management, &key, &release).await {
        Ok(hold) => hold,
        Err(problem) => {
            let is_early = age(deleted_at(cluster)?, Timestamp::now()) < DEFAULT_TIMEOUT;
            is_early.then_some(DeletionHold {
                message: problem.message,
                retry_after: RETRY_AFTER_FAILURE,
            })
        }
    }
}

async fn read_hold(
    management: &Management,
    cluster: &Key,
    release: &Key,
) -> Result<Option<DeletionHold>, Problem> {
    let addon = key_for(cluster);
    // The Cluster in the request has no status.
    let (cluster, addon, release) = tokio::try_join!(
        management.read_cluster(cluster, None),
        management.read_addon(&addon),
        read_release_or_copy(management, release),
    )?;
    let cluster = cluster.filter(|it| ClusterView::of(it).initialized);
    let Some((cluster, addon)) = cluster.zip(addon) else {
        return Ok(None);
    };
    let (Decision::Work(job) | Decision::Paused(job)) =
        decide(&cluster, Some(&addon), release.as_ref())
    else {
        return Ok(None);
    };
    let now = Timestamp::now();
    let left = job.time_to_hold(now);
    Ok((!left.is_zero()).then(|| DeletionHold {
        message: format!(
            "ClusterAddon {} holds the deletion for {:?} at most: {}",
            addon.name_any(),
            job.timeout,
            cause(&addon)
        ),
        retry_after: job.poll_interval(now).min(left),
    }))
}

fn cause(addon: &ClusterAddon) -> String {
    let ready = (addon.status.as_ref()).and_then(|it| ConditionType::Ready.find(&it.conditions));
    (pause::by_annotation(addon).map(|it| it.message))
        .or_else(|| ready?.message.clone())
        .unwrap_or_else(|| "the operator has not seen the deletion yet".into())
}
