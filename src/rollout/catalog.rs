//! The stacks and releases of one namespace, and which of them a rollout aims at.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use kube::ResourceExt;

use super::route::{Candidate, Route};
use crate::addon::Revision;
use crate::api::{Channel, ClusterStack, ClusterStackRelease, ConditionType, annotation};
use crate::management::Bans;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::{ReleaseName, Series, Version, newest};
use crate::source::pins_of;
use crate::tailor::StackSettings;
use crate::text::enumerate;

pub struct Catalog {
    /// The valid stacks, by name.
    stacks: BTreeMap<String, (Series, Channel)>,
    /// By the name of the ClusterStackRelease.
    releases: BTreeMap<String, Listed>,
    /// The releases that the operator is deleting and creating again.
    being_replaced: BTreeSet<String>,
    pub bans: Bans,
}

struct Listed {
    name: ReleaseName,
    object: Arc<ClusterStackRelease>,
    /// Computed when first needed, since it hashes all of the stack's settings.
    candidate: OnceLock<Result<Arc<Candidate>, Problem>>,
}

impl Catalog {
    pub fn new(stacks: &[Arc<ClusterStack>], releases: &[Arc<ClusterStackRelease>]) -> Self {
        let stack = |it: &Arc<ClusterStack>| {
            Some((it.name_any(), (it.spec.series().ok()?, it.spec.channel)))
        };
        let listed = |it: &Arc<ClusterStackRelease>| {
            let listed = Listed {
                name: ReleaseName::parse(&it.name_any()).ok()?,
                object: it.clone(),
                candidate: OnceLock::new(),
            };
            Some((it.name_any(), listed))
        };
        let replaced =
            |it: &Arc<ClusterStackRelease>| it.annotations().get(annotation::HANDOVER_OF).cloned();
        Self {
            stacks: stacks.iter().filter_map(stack).collect(),
            releases: releases.iter().filter_map(listed).collect(),
            being_replaced: releases.iter().filter_map(replaced).collect(),
            bans: Bans::new(
                stacks.iter().map(Arc::as_ref),
                releases.iter().map(Arc::as_ref),
            ),
        }
    }

    pub(super) fn series_of(&self, stack: &str) -> Option<&Series> {
        self.stacks.get(stack).map(|(series, _)| series)
    }

    /// The route to the target that a rollout's `stack` and `version` ask for. `current` is its last target.
    pub(super) fn route(
        &self,
        stack: &str,
        version: Option<&Version>,
        current: &str,
    ) -> Result<Route, Problem> {
        let (series, channel) = self.stacks.get(stack).ok_or_else(|| {
            let message = format!("spec.stack: this namespace has no valid ClusterStack {stack}");
            Problem::stall(Reason::StackNotFound, message)
        })?;
        if let Some(version) = version {
            let name = series.release(version.clone()).object_name();
            if let Some(ban) = self.bans.of(&name) {
                let message = format!("spec.version: {ban}; name another version");
                return Err(Problem::stall(ban.reason.clone(), message));
            }
            return self.route_to(&name).unwrap_or_else(|| {
                let message = format!("spec.version: ClusterStack {stack} has no release {version}; add it to the stack's spec.versions");
                Err(Problem::wait(Reason::ReleaseNotFound, message))
            });
        }
        // A target that is gone or not ready for a moment must not give way to an older release.
        if self.being_replaced.contains(current) && !self.bans.has(current) {
            let message = format!("ClusterStackRelease {current} is being replaced");
            return Err(Problem::wait(Reason::ReleaseNotReady, message));
        }
        let is_eligible = |it: &&Listed| {
            let is_followed = match channel {
                Channel::Stable => it.name.version.is_stable(),
                // Only their age orders hashes, and a move or a restore changes that.
                Channel::Custom => it.name.version.is_ordered(),
            };
            it.name.series == *series
                && is_followed
                && !self.bans.has(&it.object.name_any())
                && (it.is_ready() || it.object.name_any() == current)
        };
        let target = newest(self.releases.values().filter(is_eligible), Listed::age).ok_or_else(|| {
            let of_stack = self.releases.iter().filter(|(_, it)| it.name.series == *series);
            let bans: Vec<_> = of_stack.filter_map(|(name, _)| self.bans.of(name)).collect();
            if !bans.is_empty() {
                let message = format!("ClusterStack {stack} has no other ready release to follow: {}", enumerate(bans, "; "));
                return Problem::retry(Reason::NoReleaseReady, message);
            }
            let advice = match channel {
                Channel::Stable => "a version other than a stable one, such as v3,",
                Channel::Custom => "a version that is a hash",
            };
            let message = format!("ClusterStack {stack} has no ready release to follow; {advice} must be named in spec.version");
            // Waiting does not help if there are ready releases that it does not follow.
            let has_others = self.releases.values().any(|it| it.name.series == *series && it.is_ready());
            let problem = if has_others { Problem::retry } else { Problem::wait };
            problem(Reason::NoReleaseReady, message)
        })?;
        self.route_through_stable_releases(target)
    }

    /// The route to this ClusterStackRelease. None if that does not exist.
    pub(super) fn route_to(&self, release: &str) -> Option<Result<Route, Problem>> {
        Some(self.route_through_stable_releases(self.releases.get(release)?))
    }

    fn route_through_stable_releases(&self, target: &Listed) -> Result<Route, Problem> {
        let series = &target.name.series;
        let is_on_the_way = |it: &&Listed| {
            it.name.series.is_same_stack(series)
                && it.name.series < *series
                && it.name.version.is_stable()
                && !self.bans.has(&it.object.name_any())
        };
        let between = self.releases.values().filter(is_on_the_way);
        Ok(Route::new(
            target.candidate()?,
            between.filter_map(|it| it.candidate().ok()),
        ))
    }

    /// The revision of this name, if the release still stands for it. The release need not be ready.
    pub(super) fn revision(&self, release: &str, name: &str) -> Option<Revision> {
        let listed = self.releases.get(release)?;
        match listed.candidate() {
            Ok(it) => (it.revision_name == name).then(|| it.revision.clone()),
            Err(_) => listed.revision().filter(|it| it.name() == name),
        }
    }
}

impl Listed {
    fn is_ready(&self) -> bool {
        self.object.status.as_ref().is_some_and(|it| it.ready)
    }

    fn age(&self) -> (&Version, impl Ord) {
        (&self.name.version, self.object.creation_timestamp())
    }

    fn revision(&self) -> Option<Revision> {
        let pins = pins_of(&self.object).ok()??;
        Some(Revision::of(&self.object, pins))
    }

    /// Fails unless the release is ready, and it and its extra charts are pinned to their content.
    fn candidate(&self) -> Result<Arc<Candidate>, Problem> {
        self.candidate
            .get_or_init(|| self.check().map(Arc::new))
            .clone()
    }

    fn check(&self) -> Result<Candidate, Problem> {
        let (release, name) = (&self.object, &self.name);
        let not_ready = || {
            Problem::wait(
                Reason::ReleaseNotReady,
                format!("ClusterStackRelease {name} is not ready"),
            )
        };
        let is_staying = release.metadata.deletion_timestamp.is_none();
        let status = (release.status.as_ref())
            .filter(|it| it.ready && is_staying)
            .ok_or_else(not_ready)?;
        if let Some(chart) = StackSettings::of(release).unpinned() {
            let message = format!(
                "the extra chart {} has not been fetched; ClusterStackRelease {name} says why in WarningFree",
                chart.name
            );
            let warning = ConditionType::WarningFree.find(&status.conditions);
            let has_failed =
                warning.is_some_and(|it| it.observed_generation == release.metadata.generation);
            let problem = if has_failed {
                Problem::retry
            } else {
                Problem::wait
            };
            return Err(problem(Reason::ReleaseNotReady, message));
        }
        if !release.annotations().contains_key(annotation::PINS) {
            let message = format!(
                "{name} comes from a local folder, which may change at any time; publish it to roll it out"
            );
            return Err(Problem::stall(Reason::InvalidSource, message));
        }
        let revision = self.revision().ok_or_else(not_ready)?;
        Ok(Candidate {
            name: name.clone(),
            kubernetes: status
                .kubernetes_version
                .as_ref()
                .ok_or_else(not_ready)?
                .parse()
                .ok(),
            revision_name: revision.name(),
            revision,
        })
    }
}
