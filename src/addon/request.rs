//! What the engine is given for one cluster.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::Value as Json;

use super::state::State;
use super::state::revision::Revision;
use crate::api::{ClusterAddonSpec, ExtraChart};
use crate::capi;
use crate::digest::digest;
use crate::helm::SpareKeys;
use crate::limits::Limits;
use crate::management::Reader;
use crate::problem::Problem;
use crate::release::{LoadedChart, Outline, Release, Wait};
use crate::render_pool::RenderRoom;
use crate::tailor::EffectiveSettings;

/// What is the same for every cluster.
#[derive(Clone)]
pub struct Settings {
    /// What a render may cost.
    pub limits: Limits,
    /// How often the objects are checked for drift.
    pub drift_interval: Duration,
    /// How long an upgrade waits for a Helm hook before it counts as stalled.
    pub hook_timeout: Duration,
    /// Keys that were made ahead of the certificates that need them.
    pub spare_keys: Arc<SpareKeys>,
}

impl Settings {
    /// With five minutes for a drift check and for a hook.
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            drift_interval: Duration::from_mins(5),
            hook_timeout: Duration::from_mins(5),
            spare_keys: Arc::default(),
        }
    }
}

/// Loads the release of a revision. Most reconciles render nothing, and never ask.
pub trait Releases: Sync {
    /// The release with just the revision's content.
    fn load<'a>(&'a self, revision: &'a Revision) -> BoxFuture<'a, Result<Arc<Release>, Problem>>;

    /// One of the revision's extra charts.
    fn load_extra<'a>(
        &'a self,
        revision: &'a Revision,
        chart: &'a ExtraChart,
    ) -> BoxFuture<'a, Result<Arc<LoadedChart>, Problem>>;
}

/// How far a reconcile goes towards the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncMode<'a> {
    /// All the way.
    Full,
    /// As far as can be taken back, for the Cluster as it will be with the target's class and this version.
    Trial {
        kubernetes: &'a str,
        /// An earlier target has failed here, so the charts that wait for the machines may be unhealthy until their turn.
        is_mending: bool,
    },
    /// The rest, once the machines have arrived.
    Finish,
    /// All the way, back from a trial.
    Revert {
        /// Its rollout has given up waiting for the cluster to be healthy.
        has_failed: bool,
    },
}

/// One cluster, and the revision that it is to have.
pub struct Request<'a> {
    /// The Cluster.
    pub cluster: &'a Json,
    /// Its own settings.
    pub spec: &'a ClusterAddonSpec,
    /// Changes when a person asks for a check, or for another try of a hook.
    pub requested_at: Option<&'a String>,
    /// Whether the Go operator has looked after the cluster.
    pub had_predecessor: bool,
    /// Whether the last reconcile found every object as it is rendered.
    pub was_in_sync: bool,
    /// The revision that is wanted.
    pub target: &'a Revision,
    /// The outline of its release.
    pub outline: &'a Outline,
    /// How far to go.
    pub mode: SyncMode<'a>,
    /// What must hold besides, once all is applied.
    pub checks: &'a [Wait],
    /// Loads that release, and those of earlier revisions.
    pub releases: &'a dyn Releases,
    /// Reads what the Cluster and the spec refer to.
    pub reader: Reader<'a>,
    /// The memory that its renders have.
    pub room: &'a RenderRoom,
    /// What is the same for every cluster.
    pub settings: &'a Settings,
}

impl Request<'_> {
    /// What the revision's settings and the cluster's own come to.
    pub(super) fn effective(
        &self,
        revision: &Revision,
        outline: &Outline,
    ) -> Arc<EffectiveSettings> {
        let labels = capi::labels_of(self.cluster);
        Arc::new(EffectiveSettings::new(
            outline,
            &revision.settings,
            &labels,
            self.spec,
        ))
    }

    /// The charts that are off by the ClusterAddon's own choice: those that it disables, and the
    /// optional ones that the stack has never had a say in.
    pub(super) fn own_removals(&self, state: &State) -> Vec<String> {
        let is_own_choice = |chart: &&String| {
            let installed = state
                .charts
                .get(*chart)
                .and_then(|it| it.installed.as_ref());
            let revisions = installed
                .and_then(|it| state.history.get(&it.revision))
                .into_iter()
                .chain([self.target]);
            let mut overrides = revisions.flat_map(|it| &it.settings.addon_overrides);
            !overrides.any(|it| {
                it.tailoring.enabled_charts.contains(chart) || it.disabled_charts.contains(chart)
            })
        };
        let optional =
            (self.outline.settings.iter()).filter_map(|(chart, it)| it.optional.then_some(chart));
        (optional
            .filter(is_own_choice)
            .chain(&self.spec.disabled_charts))
        .cloned()
        .collect()
    }

    /// Changes when there may be something to remove, which no render would show.
    pub(super) fn intent(&self, effective: &EffectiveSettings) -> String {
        digest(&(self.target.name(), &effective.disabled, &effective.added))
    }
}
