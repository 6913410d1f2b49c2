//! Checks for a pause or suspension just before the first write. Either may have been set while the
//! reconcile waited or rendered.

use serde_json::Value as Json;

use crate::addon::key_for;
use crate::api::ClusterAddon;
use crate::capi::annotation::{DELETE_FOR_MOVE, PAUSED};
use crate::capi::{self, ClusterView, has_annotation};
use crate::cluster::Path;
use crate::management::{Context, Management};
use crate::problem::Problem;

/// Whether a reconcile may write to its workload cluster.
pub struct PauseCheck<'a> {
    management: &'a Management,
    cluster: &'a Json,
    /// Whether the writes are those of the Cluster's deletion.
    is_deletion: bool,
    /// Whether writing is allowed. None until the first check.
    is_given: Option<bool>,
}

impl<'a> PauseCheck<'a> {
    pub fn new(management: &'a Management, cluster: &'a Json) -> Self {
        Self {
            management,
            cluster,
            is_deletion: false,
            is_given: None,
        }
    }

    /// A check that passes only while the Cluster is being deleted. Its ClusterAddon may be so too.
    pub fn for_deletion(management: &'a Management, cluster: &'a Json) -> Self {
        Self {
            is_deletion: true,
            ..Self::new(management, cluster)
        }
    }

    /// Fails if the Cluster or the ClusterAddon is paused, suspended or being deleted. After one
    /// success it reads nothing more.
    pub async fn ask(&mut self) -> Result<(), Problem> {
        if self.is_given == Some(true) {
            return Ok(());
        }
        let key = capi::key_of(self.cluster);
        let addon = key_for(&key);
        let path = Path::of::<ClusterAddon>(&addon.namespace, &addon.name);
        let addon = async {
            (self.management.get::<Json>(&path).await).context("reading the ClusterAddon")
        };
        let (cluster, addon) = tokio::try_join!(self.management.read_cluster(&key, None), addon)?;
        let cluster =
            cluster.filter(|it| !(self.is_deletion && has_annotation(it, DELETE_FOR_MOVE)));
        let cluster = cluster.as_ref().map(ClusterView::of);
        let is_given = cluster.is_some_and(|it| !it.paused && it.deleting == self.is_deletion)
            && addon.is_some_and(|addon| {
                addon["spec"]["suspend"] != true
                    && (self.is_deletion || addon["metadata"]["deletionTimestamp"].is_null())
                    && !has_annotation(&addon, PAUSED)
                    && !has_annotation(&addon, DELETE_FOR_MOVE)
            });
        self.is_given = Some(is_given);
        is_given.then_some(()).ok_or_else(Problem::reread)
    }

    pub fn is_refused(&self) -> bool {
        self.is_given == Some(false)
    }
}
