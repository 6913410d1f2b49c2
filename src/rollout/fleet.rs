//! From the objects of a management cluster to what the planner is given.

use std::collections::BTreeMap;

use kube::ResourceExt;

use super::member::{Addon, Member};
use super::policy::Policy;
use super::progress::Progress;
use super::route::{Position, Route, newest};
use super::selection::{Selections, series_of};
use crate::api::{ClusterStack, ClusterStackRelease, ClusterStackRollout, annotation};
use crate::capi::ClusterView;
use crate::key::Key;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::release::Version;
use crate::tailor::StackSettings;

/// Our objects in a rollout's namespace.
pub struct Namespace<'a> {
    pub stacks: Vec<&'a ClusterStack>,
    pub releases: Vec<&'a ClusterStackRelease>,
    pub rollouts: Vec<&'a ClusterStackRollout>,
}

/// A rollout and its clusters.
pub struct Fleet<'a> {
    pub name: &'a str,
    pub policy: Policy,
    pub route: Route,
    pub members: Vec<Member<'a>>,
    pub is_suspended: bool,
    pub(super) retry: Option<&'a String>,
    pub(super) annotations: &'a BTreeMap<String, String>,
}

impl<'a> Fleet<'a> {
    /// `rollout` takes the place of its namesake in the namespace.
    pub fn gather(
        rollout: &'a ClusterStackRollout,
        policy: Policy,
        progress: &Progress,
        namespace: &Namespace<'a>,
        clusters: impl Iterator<Item = (&'a Key, &'a ClusterView, Option<&'a Addon>)>,
    ) -> Result<Self, Problem> {
        let route = namespace.route(rollout, &policy, progress)?;
        let name = rollout.metadata.name.as_deref().unwrap_or_default();
        let mut rollouts = namespace.rollouts.clone();
        rollouts.retain(|it| it.metadata.name != rollout.metadata.name);
        rollouts.push(rollout);
        let selections = Selections::new(&rollouts, &namespace.stacks);
        let member = |(key, cluster, addon): (&'a Key, &'a ClusterView, Option<&'a Addon>)| {
            let selected = selections.named(name)?.wave_of(cluster);
            let is_here = cluster.release.as_ref().map(|it| &it.namespace)
                == rollout.metadata.namespace.as_ref();
            let by_turn = || {
                let turn = addon?
                    .turn
                    .as_ref()
                    .filter(|it| is_here && it.rollout == name)?;
                let has_failed = turn.failure.is_some()
                    && turn.target == route.target.revision
                    && turn.attempt >= progress.attempt;
                let place = policy.waves.iter().position(|it| it.name == turn.wave);
                (!turn.step.is_over() || has_failed).then(|| place.unwrap_or_default())
            };
            let wave = selected.or_else(by_turn).filter(|_| !cluster.deleting)?;
            let owner = selections
                .owner_of(cluster)
                .and_then(|(it, _)| it.rollout.metadata.name.as_deref());
            Some(Member {
                key,
                wave,
                claimed_by: owner.filter(|owner| *owner != name),
                position: Position::of(cluster),
                is_paused: cluster.paused,
                holds_upgrade: cluster.upgrade_hold.is_some(),
                addon,
                is_pending: false,
            })
        };
        Ok(Self {
            name,
            members: clusters.filter_map(member).collect(),
            policy,
            route,
            is_suspended: rollout.spec.suspend,
            retry: rollout.annotations().get(annotation::RETRY),
            annotations: rollout.annotations(),
        })
    }

    /// Whether someone has approved the target for the wave.
    pub fn approves(&self, wave: &str) -> bool {
        let approved = self
            .annotations
            .get(&format!("{}{wave}", annotation::APPROVE));
        approved == Some(&self.route.target.revision)
    }
}

impl Namespace<'_> {
    fn is_being_replaced(&self, release: &String) -> bool {
        let mut all = self.releases.iter();
        all.any(|it| it.annotations().get(annotation::HANDOVER_OF) == Some(release))
    }

    fn route(
        &self,
        rollout: &ClusterStackRollout,
        policy: &Policy,
        progress: &Progress,
    ) -> Result<Route, Problem> {
        let name = &rollout.spec.stack;
        let stack = self.stacks.iter().find(|it| it.name_any() == *name);
        let series = stack.and_then(|it| series_of(it)).ok_or_else(|| {
            let message = format!("spec.stack: this namespace has no valid ClusterStack {name}");
            Problem::stall(Reason::StackNotFound, message)
        })?;
        // A target that is not ready for a moment must not give way to an older one.
        if policy.version.is_none() && self.is_being_replaced(&progress.release) {
            let message = format!("ClusterStackRelease {} is being replaced", progress.release);
            return Err(Problem::wait(Reason::ReleaseNotReady, message));
        }
        let is_candidate = |release: &&ClusterStackRelease| {
            let version = series.version_of(&release.name_any());
            let is_target = release.name_any() == progress.release;
            let is_ready = release.status.as_ref().is_some_and(|it| it.ready);
            // Only their age orders hashes, and a move or a restore changes that.
            let is_ordered = version.as_ref().is_some_and(Version::is_ordered);
            version.is_some()
                && policy
                    .version
                    .as_ref()
                    .map_or(is_ordered && (is_ready || is_target), |it| {
                        version.as_ref() == Some(it)
                    })
        };
        let target = newest(self.releases.iter().copied().filter(is_candidate)).ok_or_else(|| {
            match &policy.version {
                Some(version) => Problem::wait(
                    Reason::ReleaseNotFound,
                    format!("spec.version: ClusterStack {name} has no release {version}; add it to the stack's spec.versions"),
                ),
                None => Problem::wait(Reason::NoReleaseReady, format!("ClusterStack {name} has no ready release; one whose version is a hash must be named in spec.version")),
            }
        })?;
        Route::to(target, &self.releases).ok_or_else(|| why_not(target))
    }
}

fn why_not(release: &ClusterStackRelease) -> Problem {
    let (name, is_ready) = (
        release.name_any(),
        release.status.as_ref().is_some_and(|it| it.ready),
    );
    if let Some(chart) = StackSettings::of(release).unpinned().filter(|_| is_ready) {
        let message = format!(
            "the extra chart {} has not been fetched; ClusterStackRelease {name} says why in WarningFree",
            chart.name
        );
        return Problem::wait(Reason::ReleaseNotReady, message);
    }
    if is_ready && !release.annotations().contains_key(annotation::PINS) {
        let message = format!(
            "{name} comes from a local folder, which may change at any time; publish it to roll it out"
        );
        return Problem::stall(Reason::InvalidSource, message);
    }
    Problem::wait(
        Reason::ReleaseNotReady,
        format!("ClusterStackRelease {name} is not ready"),
    )
}
