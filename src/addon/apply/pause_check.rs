//! Checks for a pause or suspension just before the first write. Either may have been set while the
//! reconcile waited or rendered.

use serde::Deserialize;
use serde_json::Value as Json;

use crate::addon::{Subject, key_for};
use crate::api::{CleanupOnDelete, ClusterAddon, ClusterAddonSpec};
use crate::capi::annotation::{DELETE_FOR_MOVE, PAUSED};
use crate::capi::{self, ClusterView, has_annotation};
use crate::cluster::Path;
use crate::management::{Context, Management};
use crate::problem::Problem;

/// Whether a reconcile may write to its workload cluster.
pub struct PauseCheck<'a> {
    management: &'a Management,
    cluster: &'a Json,
    /// The ClusterAddon's spec, if the writes are those of the Cluster's deletion.
    deletion: Option<&'a ClusterAddonSpec>,
    /// Whether writing is allowed. None until the first check.
    is_given: Option<bool>,
}

impl<'a> PauseCheck<'a> {
    pub fn new(management: &'a Management, cluster: &'a Json) -> Self {
        Self {
            management,
            cluster,
            deletion: None,
            is_given: None,
        }
    }

    /// A check that passes only while the Cluster is being deleted. Its ClusterAddon may be so too.
    pub fn for_deletion(management: &'a Management, subject: Subject<'a>) -> Self {
        Self {
            deletion: Some(subject.spec),
            ..Self::new(management, subject.cluster)
        }
    }

    /// Fails if the Cluster or the ClusterAddon is paused, suspended or being deleted. After one
    /// success it reads nothing more, except in a deletion, whose writes cannot be undone.
    pub async fn ask(&mut self) -> Result<(), Problem> {
        let is_deletion = self.deletion.is_some();
        if self.is_given == Some(true) && !is_deletion {
            return Ok(());
        }
        let key = capi::key_of(self.cluster);
        let addon = key_for(&key);
        let path = Path::of::<ClusterAddon>(&addon.namespace, &addon.name);
        let addon = async {
            (self.management.get::<Json>(&path).await).context("reading the ClusterAddon")
        };
        let (cluster, addon) = tokio::try_join!(self.management.read_cluster(&key, None), addon)?;
        let is_unchanged = (cluster.as_ref().zip(addon.as_ref()))
            .is_some_and(|(cluster, addon)| self.is_same_deletion(cluster, addon));
        let cluster = cluster.as_ref().map(ClusterView::of);
        let is_given = is_unchanged
            && cluster.is_some_and(|it| !it.paused && it.deleting == is_deletion)
            && addon.is_some_and(|addon| {
                addon["spec"]["suspend"] != true
                    && (is_deletion || addon["metadata"]["deletionTimestamp"].is_null())
                    && !has_annotation(&addon, PAUSED)
                    && !has_annotation(&addon, DELETE_FOR_MOVE)
            });
        self.is_given = Some(is_given);
        is_given.then_some(()).ok_or_else(Problem::reread)
    }

    /// Whether a deletion is still that of the same Cluster, and its ClusterAddon asks for the same.
    fn is_same_deletion(&self, cluster: &Json, addon: &Json) -> bool {
        self.deletion.is_none_or(|spec| {
            let asked = Option::<CleanupOnDelete>::deserialize(&addon["spec"]["cleanupOnDelete"]);
            cluster["metadata"]["uid"] == self.cluster["metadata"]["uid"]
                && !has_annotation(cluster, DELETE_FOR_MOVE)
                && asked.is_ok_and(|it| it == spec.cleanup_on_delete)
        })
    }

    pub fn is_refused(&self) -> bool {
        self.is_given == Some(false)
    }
}
