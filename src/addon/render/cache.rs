//! The in-memory cache between a cluster's reconciles. Losing it costs a render, but causes no
//! write.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::generated::AuthorityEnd;
use crate::addon::State;
use crate::addon::observe::pod_watch::PodWatch;
use crate::cluster::{Answered, ObjectId};
use crate::release::Outline;

/// By chart. Boxed, because a map reserves room for eleven values and most clusters have a few charts.
type Renders = BTreeMap<String, Box<CachedRender>>;

/// What one reconcile of a cluster leaves in memory for the next.
#[derive(Default)]
pub struct Cache {
    /// The release's outline, with the digest of its content.
    outline: Option<(String, Arc<Outline>)>,
    /// The resource version of the state Secret for which the fields below are valid.
    state_version: Option<String>,
    /// The charts that are fully applied at the target revision.
    pub applied: Renders,
    /// The charts that are held at an earlier revision, and fully applied at it.
    pub held: Renders,
    /// The digest of each live object that others have changed, and that still equals its render.
    pub compared: BTreeMap<ObjectId, String>,
    /// The latest resource version at which each running hook was seen.
    pub hook_versions: BTreeMap<ObjectId, String>,
    /// When drift was last checked, and the digest of what asked for that check.
    pub checked: Option<(Instant, String)>,
    /// The `Request::intent` of the last reconcile, if that reconcile left nothing to do or to wait
    /// for.
    pub settled_on: Option<String>,
    /// Present during an update, and while a workload is unhealthy.
    pub pods: Option<Box<PodWatch>>,
    /// When a reconcile last made progress. The poll interval grows from then on.
    last_activity: Option<Instant>,
}

/// What is cached of a render: enough to tell whether rendering again would give the same result.
pub struct CachedRender {
    /// The digest of what it was rendered from.
    pub inputs: String,
    pub lookups: Vec<Answered>,
    /// When to render it again in any case, to renew its certificates.
    pub until: Timestamp,
    pub warnings: Vec<String>,
    /// The first to expire of the CAs that the chart needs.
    pub first_to_end: Option<AuthorityEnd>,
    /// The paths of `spec.drift.ignore` that name one of its fields.
    pub ignored_paths: BTreeSet<String>,
    /// The patches that have matched one of its objects.
    pub matched_patches: BTreeSet<String>,
}

impl Cache {
    /// The outline of the release with this digest, if that is the cached one.
    pub fn outline(&self, content: &str) -> Option<Arc<Outline>> {
        let (known, outline) = self.outline.as_ref()?;
        (known == content).then(|| outline.clone())
    }

    /// Empties the cache, and keeps the outline of another release.
    pub fn reset(&mut self, content: String, outline: Arc<Outline>) -> Arc<Outline> {
        *self = Self::default();
        self.outline.insert((content, outline)).1.clone()
    }

    /// Drops what is cached if the state Secret changed since the last reconcile, or that one failed.
    pub fn begin(&mut self, state_version: Option<&String>) {
        let last = self.state_version.take();
        if state_version.is_none() || last.as_ref() != state_version {
            *self = Self {
                outline: self.outline.take(),
                pods: self.pods.take(),
                last_activity: self.last_activity,
                ..Self::default()
            };
        }
    }

    pub fn end(&mut self, state_version: Option<String>) {
        self.state_version = state_version;
    }

    /// Drops the renders of all charts but those to keep.
    pub fn retain_charts(&mut self, keep: impl Fn(&str) -> bool) {
        self.applied.retain(|chart, _| keep(chart));
        self.held.retain(|chart, _| keep(chart));
    }

    /// Records in the state the earliest CA expiry of each fully applied chart.
    pub fn note_authorities(&self, state: &mut State) {
        for (chart, render) in &self.applied {
            if let Some(known) = state.charts.get_mut(chart) {
                (known.generated.first_to_end).clone_from(&render.first_to_end);
            }
        }
    }

    pub fn mark_activity(&mut self) {
        self.last_activity = Some(Instant::now());
    }

    pub fn idle_for(&mut self) -> Duration {
        (self.last_activity.get_or_insert_with(Instant::now)).elapsed()
    }
}
