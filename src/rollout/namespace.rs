//! The rollouts of one namespace, and which of them a Cluster belongs to.

use std::sync::{Arc, OnceLock};

use jiff::Timestamp;

use super::catalog::Catalog;
use super::policy::Policy;
use super::progress::Progress;
use crate::api::{ClusterStackRollout, Condition, ConditionType, annotation};
use crate::capi::ClusterView;
use crate::reason::Reason;
use crate::release::{ReleaseName, Series};

/// Our objects in one namespace.
#[derive(Clone)]
pub struct Namespace {
    pub catalog: Arc<Catalog>,
    /// The oldest first.
    rollouts: Vec<Arc<Rollout>>,
}

/// A ClusterStackRollout with its annotations and its spec parsed.
pub struct Rollout {
    pub object: Arc<ClusterStackRollout>,
    /// None until it has had a target, and if that annotation cannot be read.
    pub progress: Option<Progress>,
    /// For each wave. A wave with an invalid selector holds every Cluster, since it might mean any.
    has_valid_selector: Vec<bool>,
    policy: OnceLock<Option<Policy>>,
}

impl Namespace {
    pub fn new(
        catalog: Arc<Catalog>,
        rollouts: impl IntoIterator<Item = Arc<ClusterStackRollout>>,
    ) -> Self {
        let mut namespace = Self {
            catalog,
            rollouts: Vec::new(),
        };
        rollouts.into_iter().for_each(|it| namespace.insert(it));
        namespace
    }

    /// Adds a rollout, in place of the one of its name.
    pub fn insert(&mut self, object: Arc<ClusterStackRollout>) {
        let rollout = Rollout::new(object);
        self.remove(rollout.name());
        if rollout.object.metadata.deletion_timestamp.is_none() {
            let place = (self.rollouts).partition_point(|it| it.seniority() < rollout.seniority());
            self.rollouts.insert(place, Arc::new(rollout));
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.rollouts.retain(|it| it.name() != name);
    }

    pub(super) fn named(&self, name: &str) -> Option<&Rollout> {
        self.rollouts
            .iter()
            .find(|it| it.name() == name)
            .map(|it| &**it)
    }

    /// Whether the Cluster belongs to the rollout of this name.
    pub fn has_member(&self, rollout: &str, cluster: &ClusterView) -> bool {
        (self.owner_of(cluster)).is_some_and(|(it, _)| it.name() == rollout)
    }

    /// The oldest rollout that selects the Cluster, and the index of its wave there.
    pub(super) fn owner_of(&self, cluster: &ClusterView) -> Option<(&Rollout, usize)> {
        (self.rollouts.iter()).find_map(|it| Some((&**it, it.wave_of(cluster, &self.catalog)?)))
    }
}

impl Rollout {
    fn new(object: Arc<ClusterStackRollout>) -> Self {
        Self {
            progress: Progress::of(&object).ok().flatten(),
            has_valid_selector: (object.spec.waves.iter())
                .map(|it| it.selector.check().is_ok())
                .collect(),
            policy: OnceLock::new(),
            object,
        }
    }

    pub fn name(&self) -> &str {
        self.object.metadata.name.as_deref().unwrap_or_default()
    }

    fn seniority(&self) -> (Timestamp, &str) {
        let stored = self.progress.as_ref().map(|it| it.created);
        let created = stored.or(self
            .object
            .metadata
            .creation_timestamp
            .as_ref()
            .map(|it| it.0));
        (created.unwrap_or(Timestamp::MAX), self.name())
    }

    /// The index of the first wave that selects the Cluster.
    pub(super) fn wave_of(&self, cluster: &ClusterView, catalog: &Catalog) -> Option<usize> {
        let release = cluster.release.as_ref()?;
        if self.object.metadata.namespace.as_ref() != Some(&release.namespace) {
            return None;
        }
        let (own, series) = (
            ReleaseName::parse(&release.name).ok()?.series,
            self.series(catalog)?,
        );
        let mut waves = self.object.spec.waves.iter().zip(&self.has_valid_selector);
        (own.is_same_stack(&series) && own <= series).then(|| {
            waves.position(|(wave, is_valid)| !is_valid || wave.selector.matches(&cluster.labels))
        })?
    }

    /// That of its stack, or of its last target if the stack is gone.
    fn series(&self, catalog: &Catalog) -> Option<Series> {
        let of_last_target = || {
            Some(
                ReleaseName::parse(&self.progress.as_ref()?.release)
                    .ok()?
                    .series,
            )
        };
        (catalog.series_of(&self.object.spec.stack).cloned()).or_else(of_last_target)
    }

    /// None until the rollout's own controller has accepted the spec as it is now.
    pub(super) fn accepted_policy(&self) -> Option<&Policy> {
        let ready = self.condition(ConditionType::Ready)?;
        let is_accepted = ready.observed_generation == self.object.metadata.generation
            && ready.reason.as_deref() != Some(Reason::InvalidSpec.as_str());
        is_accepted.then(|| {
            self.policy
                .get_or_init(|| Policy::read(&self.object.spec).ok())
                .as_ref()
        })?
    }

    /// Whether it is suspended, paused or stalled.
    pub(super) fn is_stopped(&self) -> bool {
        self.object.spec.suspend
            || self.condition(ConditionType::Stalled).is_some()
            || self.condition(ConditionType::Paused).is_some()
            || self
                .progress
                .as_ref()
                .is_some_and(|it| it.failure().is_some())
    }

    /// The value of the wave's approval annotation.
    pub(super) fn approval(&self, wave: &str) -> Option<&String> {
        self.annotation(&format!("{}{wave}", annotation::APPROVE))
    }

    fn annotation(&self, name: &str) -> Option<&String> {
        self.object.metadata.annotations.as_ref()?.get(name)
    }

    fn condition(&self, type_: ConditionType) -> Option<&Condition> {
        type_.find(&self.object.status.as_ref()?.conditions)
    }
}
