//! Who moves next: the `planner` judges the `state` of each `member` of a rollout, and issues updates.

pub mod forecast;
mod lineup;
pub mod member;
pub mod planner;
pub mod state;

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use self::member::{AddonFacts, Member};
use super::namespace::{Namespace, Rollout};
use super::policy::{Policy, Wave};
use super::progress::Progress;
use super::route::{Position, Route, UpgradeStep};
use super::update::state::{ClusterUpdate, Damage, UpdatePhase, UpdateState};
use crate::api::ClusterWrites;
use crate::capi::ClusterView;
use crate::key::Key;
use crate::problem::Problem;
use crate::reason::Reason;

/// A rollout and its clusters.
pub struct Fleet<'a> {
    namespace: &'a Namespace,
    pub rollout: &'a Rollout,
    pub policy: Policy,
    pub route: Route,
    pub members: Vec<Member<'a>>,
    pub is_suspended: bool,
    /// The clusters that have stalled the target, and no longer exist.
    gone: BTreeSet<String>,
}

impl<'a> Fleet<'a> {
    /// Finds the target and the members of the namespace's rollout `name`, which has this policy and progress.
    pub fn gather(
        namespace: &'a Namespace,
        name: &str,
        policy: Policy,
        progress: &Progress,
        clusters: impl Iterator<Item = (&'a Key, &'a ClusterView, Option<&'a AddonFacts>)>,
    ) -> Result<Self, Problem> {
        let rollout = namespace.named(name).ok_or_else(Problem::reread)?;
        let (spec, home) = (
            &rollout.object.spec,
            rollout.object.metadata.namespace.as_ref(),
        );
        let route =
            (namespace.catalog).route(&spec.stack, policy.version.as_ref(), &progress.release)?;
        let route = route.with_rollback(spec.allow_rollback);
        let mut gone: BTreeSet<_> = progress.stalling_clusters().cloned().collect();
        let member = |(key, cluster, addon): (&'a Key, &'a ClusterView, Option<&'a AddonFacts>)| {
            if cluster.deleting || cluster.release.as_ref().map(|it| &it.namespace) != home {
                return None;
            }
            if !gone.is_empty() {
                gone.remove(&key.to_string());
            }
            let update = addon
                .and_then(|it| it.update.as_deref())
                .and_then(|stored| {
                    let issuer = namespace.named(&stored.unverified.rollout)?;
                    stored.verified(if issuer.name() == name {
                        Some(progress)
                    } else {
                        issuer.progress.as_ref()
                    })
                });
            // A cluster that no wave selects any more stays a member while its update runs or counts as a failure.
            let by_update = || {
                let update = update.filter(|it| it.rollout == name)?;
                let has_failed = progress.failure_in(update).is_some()
                    && update.target == route.target.revision_name
                    && update.attempt >= progress.attempt;
                let wave = policy.waves.iter().position(|it| it.name == update.wave);
                (!update.has_ended() || has_failed).then(|| wave.unwrap_or_default())
            };
            let wave = rollout
                .wave_of(cluster, &namespace.catalog)
                .or_else(by_update)?;
            let owner = namespace.owner_of(cluster).map(|(it, _)| it.name());
            Some(Member {
                key,
                wave,
                is_selected: owner == Some(name),
                claimed_by: owner.filter(|owner| *owner != name),
                position: Position::of(cluster),
                is_paused: cluster.paused,
                upgrade_hold: cluster.upgrade_hold.as_deref(),
                addon,
                update,
                is_pending: false,
            })
        };
        Ok(Self {
            members: clusters.filter_map(member).collect(),
            gone,
            is_suspended: spec.suspend,
            namespace,
            rollout,
            policy,
            route,
        })
    }

    /// The updates that this rollout has issued, each with the index of its member.
    fn updates(&self) -> impl Iterator<Item = (usize, &'a ClusterUpdate)> {
        let members = self.members.iter().enumerate();
        (members.filter_map(|(index, it)| Some((index, it.update?))))
            .filter(|(_, it)| it.rollout == self.rollout.name())
    }

    /// Whether someone else writes the Clusters.
    pub fn is_external(&self) -> bool {
        self.rollout.object.spec.cluster_writes == ClusterWrites::External
    }

    /// Whether the member has proven its addons, and waits for someone else to write its Cluster.
    pub fn awaits_commit(&self, member: &Member) -> bool {
        let is_ready = |it: &ClusterUpdate| {
            it.target == self.route.target.revision_name && it.is_ready_for_write(&member.position)
        };
        self.is_external() && member.obstacle().is_none() && member.update.is_some_and(is_ready)
    }

    /// Present if someone has given the member its release before its wave had cleared that.
    pub fn ahead_of_wave(&self, member: &Member, progress: &Progress) -> Option<Problem> {
        if !self.is_external() || !member.is_selected || member.addon?.is_held {
            return None;
        }
        let (release, report) = (&member.position.release, member.report()?);
        let arrival = report.arrival.filter(|_| report.release == *release)?;
        let is_cleared = member.update.is_some_and(|it| it.accounts_for(release));
        let is_staged = !arrival.is_return || *release == progress.release;
        // The arrival is in whole seconds.
        let is_recent = arrival.at.as_second() >= progress.external_since?.as_second();
        (is_recent && is_staged && !is_cleared).then(|| {
            let message = format!(
                "someone has given it {release} before wave {} had cleared that; write only what `clusterstack rollout next {}` lists",
                self.policy.waves[member.wave].name,
                self.rollout.name()
            );
            Problem::wait(Reason::AheadOfWave, message)
        })
    }

    /// Whether the wave may move to the target, as far as approvals go.
    pub fn is_approved(&self, wave: &Wave, progress: &Progress) -> bool {
        let approval = self.rollout.approval(&wave.name);
        !wave.requires_approval || approval.is_some_and(|it| progress.is_approval(&wave.name, it))
    }

    /// The charts that a change of the member's labels waits to remove, unless that needs a new approval.
    fn approved_removal(&self, member: &Member<'a>) -> Option<&'a [String]> {
        let (wave, held) = (&self.policy.waves[member.wave], member.held_removal()?);
        let has_new_approval = held.wave.as_ref() == Some(&wave.name)
            && self.rollout.approval(&wave.name) != held.earlier_approval.as_ref();
        (!wave.requires_approval || has_new_approval).then_some(&held.charts)
    }

    /// The earlier waves whose soak and checks the first cluster of this wave has to take over, because they are all empty.
    fn waves_to_stand_in_for(&self, wave: usize, progress: &Progress) -> Vec<String> {
        if progress.has_soaked || self.members.iter().any(|it| it.wave < wave) {
            return Vec::new();
        }
        let earlier = self.policy.waves[..wave].iter();
        (earlier.filter(|it| it.asks_for_proof()))
            .map(|it| it.name.clone())
            .collect()
    }

    fn new_update(
        &self,
        member: &Member<'a>,
        step: UpgradeStep,
        progress: &Progress,
        now: Timestamp,
    ) -> ClusterUpdate {
        let is_there = member.damage() == Damage::None
            && member
                .report()
                .is_some_and(|it| it.revision == step.revision);
        ClusterUpdate {
            rollout: self.rollout.name().into(),
            wave: self.policy.waves[member.wave].name.clone(),
            target: progress.target.clone(),
            attempt: progress.attempt,
            from: member.position.clone(),
            has_arrived: false,
            is_first: !is_there && !progress.proven.contains(&step.revision),
            step,
            issued: now,
            start_by: None,
            stands_in_for: self.waves_to_stand_in_for(member.wave, progress),
            removes: self.approved_removal(member).unwrap_or_default().to_vec(),
            prior_fault: member.own_fault(),
            is_taken_up: false,
            state: UpdateState::Running(UpdatePhase::Preflight),
            since: now,
            observed: Duration::ZERO,
            damage: member.damage(),
            halted_in: member.update.and_then(|it| it.halted_in.clone()),
        }
    }
}
