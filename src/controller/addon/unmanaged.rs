//! Saying so when no shard looks after a Cluster. Its last status would otherwise stand for ever.
//!
//! Shards do not know of each other. So the shard that has the Cluster's release watches for signs
//! that no other shard has the Cluster. If one does after all, it overwrites the status at once.

use std::time::Duration;

use kube::ResourceExt;
use tokio::time::Instant;

use super::{object, status};
use crate::api::ClusterAddon;
use crate::capi::ClusterView;
use crate::controller::operator::Operator;
use crate::controller::runtime::{Report, Requeue};
use crate::controller::views::AddonView;
use crate::key::Key;
use crate::label_selector::LabelSelector;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::rollout::UpdatePhase;

/// How long another shard has to report on a Cluster that it has just got.
const GRACE: Duration = Duration::from_secs(10);

/// A shard that starts has all of its clusters to report on, so a large fleet gets more time.
const GRACE_PER_CLUSTER: Duration = Duration::from_millis(100);

/// The further time for a shard that has reported before, and has not taken up an update. It may be restarting.
const GRACE_FOR_UPDATE: Duration = Duration::from_mins(5);

/// Since when a ClusterAddon outside this shard has been at this resource version, with no sign of its own shard.
#[derive(Default)]
pub struct Suspicion(Option<(Option<String>, Instant)>);

impl Suspicion {
    /// The reconcile of the ClusterAddon `key`, whose Cluster is not in this shard.
    pub async fn check(
        &mut self,
        operator: &Operator,
        key: &Key,
        cluster_key: &Key,
        cluster: &ClusterView,
    ) -> Result<Requeue, Problem> {
        let addon = operator.addons.get(key);
        let Some(grace) = grace(operator, cluster, addon.as_deref()) else {
            return Ok(Requeue::Never);
        };
        let version = addon.map(|it| it.rollout.resource_version.clone());
        self.0.take_if(|(seen, _)| *seen != version);
        let (_, since) = self
            .0
            .get_or_insert_with(|| (version.clone(), Instant::now()));
        if let Some(left) = grace.checked_sub(since.elapsed()) {
            return Ok(Requeue::After(left));
        }
        let management = &operator.management;
        match management.read_addon(key).await? {
            Some(addon) if addon.resource_version() == version => report(operator, &addon).await?,
            Some(_) => return Err(Problem::reread()),
            None => {
                if let Some(cluster) = management.read_cluster(cluster_key, None).await? {
                    object::create(operator, key, &cluster).await?;
                }
            }
        }
        Ok(Requeue::Never)
    }
}

/// How long to wait for a sign of another shard. None if there is nothing to suspect, or to say.
fn grace(
    operator: &Operator,
    cluster: &ClusterView,
    addon: Option<&AddonView>,
) -> Option<Duration> {
    let (scope, release) = (
        &operator.settings.scope,
        operator.releases.get(cluster.release.as_ref()?)?,
    );
    let is_ours = scope.covers(release.labels()) && !scope.filters_out(&cluster.labels);
    let is_settled =
        addon.is_some_and(|it| it.rollout.is_paused || it.rollout.unmanaged().is_some());
    if !is_ours || is_settled || cluster.paused || cluster.deleting {
        return None;
    }
    let clusters = u32::try_from(operator.clusters.count()).unwrap_or(u32::MAX);
    let grace = GRACE + GRACE_PER_CLUSTER * clusters;
    let last_shard = addon.and_then(|it| it.shard.as_ref()?.parse::<LabelSelector>().ok());
    if !last_shard.is_some_and(|it| it.matches(&cluster.labels)) {
        return Some(grace);
    }
    let update = addon?.rollout.update.as_ref()?;
    (update.unverified.phase() == Some(UpdatePhase::Preflight) && !update.unverified.is_taken_up)
        .then_some(grace + GRACE_FOR_UPDATE)
}

async fn report(operator: &Operator, addon: &ClusterAddon) -> Result<(), Problem> {
    let message = "no operator looks after the cluster: its Cluster's labels match the --shard-selector of no running shard";
    let problem = Problem::retry(Reason::NotManaged, message);
    let mut report = Report::begin(addon);
    report.status.shard = None;
    status::doubt_unseen(&mut report.conditions, &problem);
    report
        .finish(
            operator.status_writer(),
            addon,
            Err(problem),
            Duration::ZERO,
        )
        .await
        .map(drop)
}
