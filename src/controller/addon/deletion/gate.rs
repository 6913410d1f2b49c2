//! Whether Cluster API may go on with a Cluster's deletion.
//!
//! The answer comes from fresh reads, so that any replica of any shard can give it. The caches, which
//! only a leader has, stand in for a read that fails.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value as Json;
use tokio::time::{Instant, timeout_at};

use super::decide::{Decision, decide};
use super::inherited;
use super::terms::Terms;
use crate::addon::key_for;
use crate::api::{CleanupOnDelete, ClusterAddon, ConditionType};
use crate::capi::{self, ClusterView};
use crate::controller::operator::Operator;
use crate::controller::pause;
use crate::controller::release::read_release_or_copy;
use crate::key::Key;
use crate::problem::Problem;
use crate::reason::Reason;

/// Cluster API waits ten seconds for the answer.
const READING_TIME: Duration = Duration::from_secs(5);

/// Why Cluster API must wait, and when it is to ask again.
pub struct DeletionHold {
    pub message: String,
    pub retry_after: Duration,
}

/// A Cluster that is not ours is never held. This never fails, since a failure would hold it without a limit.
pub async fn deletion_hold(operator: &Operator, asked: &Json) -> Option<DeletionHold> {
    let (management, scope) = (&operator.management, &operator.settings.scope);
    let (key, view) = (capi::key_of(asked), ClusterView::of(asked));
    let release = view.release.filter(|_| !scope.filters_out(&view.labels))?;
    if !management.watches(&key.namespace) || !management.watches(&release.namespace) {
        return None;
    }
    let (deadline, addon) = (Instant::now() + READING_TIME, key_for(&key));
    let reads = Reads { operator, deadline };
    let (cluster, terms, inherited) = tokio::join!(
        reads.cluster(&key, asked),
        reads.terms(&addon),
        reads.inherited(&release)
    );
    let (mut terms, cause) = terms?;
    // What cannot be known may ask for work, so the short hold of a mere survey is not enough.
    terms.has_stage |= inherited.is_err() && terms.cleanup.is_none();
    let inherited = inherited.unwrap_or_default();
    let (Decision::Work(job) | Decision::Paused(job)) =
        decide(&cluster?, Some(&terms), inherited.as_ref())
    else {
        return None;
    };
    let now = Timestamp::now();
    let left = job.time_to_hold(now);
    (!left.is_zero()).then(|| DeletionHold {
        message: format!(
            "ClusterAddon {} holds the deletion for {:?} at most: {cause}",
            addon.name, job.timeout
        ),
        retry_after: job.poll_interval(now).min(left),
    })
}

/// The reads for one answer.
struct Reads<'a> {
    operator: &'a Operator,
    deadline: Instant,
}

impl Reads<'_> {
    async fn in_time<T>(
        &self,
        read: impl Future<Output = Result<T, Problem>>,
    ) -> Result<T, Problem> {
        let message = "the management cluster has not answered in time";
        (timeout_at(self.deadline, read).await)
            .unwrap_or_else(|_| Err(Problem::retry(Reason::RequestFailed, message)))
    }

    /// None if it is gone or never had a control plane. The Cluster in the request has no status.
    async fn cluster(&self, key: &Key, asked: &Json) -> Option<Json> {
        let read = self.operator.management.read_cluster(key, None);
        if let Ok(cluster) = self.in_time(read).await {
            return cluster.filter(|it| ClusterView::of(it).initialized);
        }
        let cached = self.operator.clusters.get(key);
        (cached.is_none_or(|it| it.initialized)).then(|| asked.clone())
    }

    /// The ClusterAddon's terms, and what the deletion waits for. None if it is gone.
    async fn terms(&self, key: &Key) -> Option<(Terms, String)> {
        let problem = match self.in_time(self.operator.management.read_addon(key)).await {
            Ok(addon) => return addon.map(|it| (Terms::of(&it), cause(&it))),
            Err(problem) => problem,
        };
        let terms = if self.operator.is_synced() {
            self.operator.addons.get(key)?.deletion.clone()
        } else {
            Terms {
                has_stage: true,
                ..Terms::default()
            }
        };
        Some((terms, problem.message))
    }

    /// Fails if neither a read nor a cache has the release.
    async fn inherited(&self, key: &Key) -> Result<Option<CleanupOnDelete>, Problem> {
        let (operator, management) = (self.operator, &self.operator.management);
        match self.in_time(read_release_or_copy(management, key)).await {
            Ok(None) => Ok(None),
            Ok(Some(release)) => {
                let read = self
                    .in_time(inherited::read_for(management, &release))
                    .await;
                Ok(Some(read.unwrap_or_else(|_| {
                    inherited::cached_for(operator, &release)
                })))
            }
            Err(problem) => {
                let release = operator.releases.get(key).ok_or(problem)?;
                Ok(Some(inherited::cached_for(operator, &release)))
            }
        }
    }
}

fn cause(addon: &ClusterAddon) -> String {
    let ready = (addon.status.as_ref()).and_then(|it| ConditionType::Ready.find(&it.conditions));
    (pause::by_annotation(addon).map(|it| it.message))
        .or_else(|| ready?.message.clone())
        .unwrap_or_else(|| "the operator has not seen the deletion yet".into())
}
