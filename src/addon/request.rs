//! What the engine is given for one cluster.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::Value as Json;

use super::goal::Goal;
use super::plan::Plan;
use super::plan::keep::{Chooser, LabelChoice};
use super::state::State;
use super::state::revision::Revision;
use crate::api::{ClusterAddonSpec, ExtraChart};
use crate::capi;
use crate::digest::digest;
use crate::helm::SpareKeys;
use crate::limits::Limits;
use crate::management::Reader;
use crate::problem::Problem;
use crate::release::{LoadedChart, Outline, Release};
use crate::render_pool::RenderRoom;
use crate::tailor::{EffectiveSettings, GivenValues};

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

    /// Whether the revision's stack has `adoptHelmReleases` now. That is no part of a revision.
    fn adopts_helm_releases(&self, revision: &Revision) -> bool;
}

/// One cluster, and what its addons are to become.
pub struct Request<'a> {
    pub subject: Subject<'a>,
    pub goal: &'a Goal,
    /// The outline of the goal's release.
    pub outline: &'a Outline,
    /// The outline of the goal's destination, if it has one.
    pub destination: Option<&'a Outline>,
    pub services: Services<'a>,
}

/// The cluster that a request is for.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// The Cluster.
    pub cluster: &'a Json,
    /// The spec of its ClusterAddon.
    pub spec: &'a ClusterAddonSpec,
    /// Changes when a person asks for a check, or for another try of a hook.
    pub requested_at: Option<&'a String>,
    /// Whether the Go operator has looked after the cluster.
    pub had_predecessor: bool,
    /// Whether the last reconcile found every object as it is rendered.
    pub was_in_sync: bool,
}

/// What the engine works with.
#[derive(Clone, Copy)]
pub struct Services<'a> {
    /// Loads the goal's release, and those of earlier revisions.
    pub releases: &'a dyn Releases,
    /// Reads what the Cluster and the spec refer to.
    pub reader: Reader<'a>,
    /// The memory that the renders have.
    pub room: &'a RenderRoom,
    pub settings: &'a Settings,
}

impl<'a> Subject<'a> {
    /// A cluster of which nothing else is known.
    pub fn new(cluster: &'a Json, spec: &'a ClusterAddonSpec) -> Self {
        Self {
            cluster,
            spec,
            requested_at: None,
            had_predecessor: false,
            was_in_sync: false,
        }
    }
}

impl Request<'_> {
    /// What the goal's settings and the cluster's own come to. It notes in the state which Secrets are to be copied, and which charts are to stay whatever the settings say later.
    pub(super) fn prepare(&self, state: &mut State) -> LabelChoice {
        let choice = (self.chooser()).prepare(self.outline, self.destination, state);
        let cluster = capi::key_of(self.subject.cluster);
        state.want_copies(choice.settings.given.copies(&cluster));
        // Nothing says which chart mounts which copy.
        let keeps_a_chart = || {
            let plan = Plan::for_cluster(self.outline, &choice.settings, state, None);
            !plan.kept().is_empty()
        };
        if state.outgoing_copies().next().is_some() && keeps_a_chart() {
            state.keep_outgoing_copies();
        }
        choice
    }

    /// The values and Secrets that a revision's settings and the ClusterAddon give the cluster.
    pub(super) fn given_by(&self, revision: &Revision) -> GivenValues {
        let labels = capi::labels_of(self.subject.cluster);
        GivenValues::new(&revision.settings, &labels, self.subject.spec)
            .of_stack_in(&revision.origin.namespace)
    }

    /// Whether the charts take over the Helm releases of their names.
    pub(super) fn adopts_helm_releases(&self) -> bool {
        let of_stack = || (self.services.releases).adopts_helm_releases(&self.goal.revision);
        (self.subject.spec.adopt_helm_releases).unwrap_or_else(of_stack)
    }

    pub(super) fn chooser(&self) -> Chooser<'_> {
        Chooser {
            goal: self.goal,
            cluster: capi::key_of(self.subject.cluster),
            labels: capi::labels_of(self.subject.cluster),
            spec: self.subject.spec,
        }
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
                .chain([&self.goal.revision]);
            let mut overrides = revisions.flat_map(|it| &it.settings.addon_overrides);
            !overrides.any(|it| {
                it.tailoring.enabled_charts.contains(chart) || it.disabled_charts.contains(chart)
            })
        };
        let optional =
            (self.outline.settings.iter()).filter_map(|(chart, it)| it.optional.then_some(chart));
        (optional
            .filter(is_own_choice)
            .chain(&self.subject.spec.disabled_charts))
        .cloned()
        .collect()
    }

    /// Changes when there may be something to remove, which no render would show.
    pub(super) fn intent(&self, effective: &EffectiveSettings) -> String {
        digest(&(
            self.goal.revision.name(),
            &effective.disabled,
            &effective.added,
        ))
    }
}
