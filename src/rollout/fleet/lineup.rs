//! The order in which the due clusters of a wave start, and which of them may do so now.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::Fleet;
use super::member::Member;
use super::state::ClusterState;
use crate::rollout::progress::Progress;
use crate::rollout::route::UpgradeStep;
use crate::rollout::update::state::ClusterUpdate;
use crate::rollout::window::Opening;

/// A cluster that is due.
pub(super) struct DueCluster {
    /// The index of the member.
    pub member: usize,
    pub step: UpgradeStep,
    pub start: Start,
}

/// When a cluster could start, if its wave were open.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Start {
    /// At once, and no later than when its window closes.
    Now { by: Option<Timestamp> },
    /// When its window opens.
    At(Timestamp),
    /// After other clusters.
    Queued,
}

pub(super) struct Lineup<'a> {
    pub fleet: &'a Fleet<'a>,
    pub progress: &'a Progress,
    /// Of each member.
    pub states: &'a [ClusterState],
    /// The updates that earlier waves are about to get.
    pub orders: &'a [(usize, ClusterUpdate)],
}

impl Lineup<'_> {
    /// The due clusters of a wave, in the order in which they start.
    pub fn of_wave(&self, wave: usize, now: Timestamp) -> Vec<DueCluster> {
        let due = self.in_order(wave);
        if due.is_empty() {
            return Vec::new();
        }
        let (mut free, mut on_trial) = (self.free_places(wave), self.unproven_on_trial());
        let mut start = |member: &Member, step: &UpgradeStep| {
            // A revision that no cluster has proven goes to one cluster at a time.
            let is_unproven = !self.progress.proven.contains(&step.revision);
            let is_tried = (on_trial.as_ref()).is_none_or(|it| it.contains(&step.revision));
            if free == 0 || (is_unproven && is_tried) {
                return Start::Queued;
            }
            let by = match member.opening(&self.fleet.policy.waves[wave], now) {
                Some(Opening::From(opens)) => {
                    free -= usize::from(is_late(member));
                    return Start::At(opens);
                }
                Some(Opening::Until(closes)) => Some(closes),
                None => None,
            };
            if let Some(on_trial) = on_trial.as_mut().filter(|_| is_unproven) {
                on_trial.insert(step.revision.clone());
            }
            free -= 1;
            Start::Now { by }
        };
        let lined_up = due.into_iter().map(|(member, step)| DueCluster {
            member,
            start: start(&self.fleet.members[member], step),
            step: step.clone(),
        });
        lined_up.collect()
    }

    /// How many clusters of the wave may move at once.
    pub fn limit(&self, wave: usize) -> usize {
        let size = self.fleet.members.iter().filter(|it| it.wave == wave);
        let limit = &self.fleet.policy.waves[wave].max_concurrent;
        limit.of(size.count()).max(1)
    }

    fn in_order(&self, wave: usize) -> Vec<(usize, &UpgradeStep)> {
        let members = &self.fleet.members;
        let due = (self.states.iter().enumerate()).filter_map(|(index, state)| match state {
            ClusterState::Due(step) if members[index].wave == wave => Some((index, step)),
            _ => None,
        });
        let mut due: Vec<_> = due.collect();
        // A late cluster's machines may still be rolling, so it keeps its place. Of the others,
        // a healthy cluster is the better proof. One that is between two minor versions, or that is
        // being retried, goes on before another begins.
        due.sort_by_key(|(index, _)| {
            let member = &members[*index];
            (
                !is_late(member),
                member.own_fault().is_some(),
                !self.has_begun(member),
            )
        });
        due
    }

    fn has_begun(&self, member: &Member) -> bool {
        (member.update).is_some_and(|it| it.target == self.progress.target)
    }

    /// How many more clusters of the wave may start.
    fn free_places(&self, wave: usize) -> usize {
        let fleet = self.fleet;
        if !fleet.waves_to_stand_in_for(wave, self.progress).is_empty() {
            // One cluster is the canary that the earlier waves lack, up to the end of its soak.
            let is_canary = |(member, state): (&Member, &ClusterState)| match state {
                ClusterState::Moving | ClusterState::Soaking => true,
                ClusterState::Awaited(_) => self.has_begun(member),
                _ => member.update.is_some_and(ClusterUpdate::is_moving),
            };
            return usize::from(!fleet.members.iter().zip(self.states).any(is_canary));
        }
        // A cluster that was relabelled on its way takes a place in both waves.
        let name = &fleet.policy.waves[wave].name;
        let takes_a_place = |member: &&Member| {
            let update = member.update.filter(|it| it.is_moving());
            (member.wave == wave && (member.is_pending || update.is_some()))
                || update.is_some_and(|it| it.wave == *name && it.rollout == fleet.rollout.name())
        };
        let taken = fleet.members.iter().filter(takes_a_place).count();
        self.limit(wave).saturating_sub(taken)
    }

    /// The revisions that clusters are trying or have just been sent. None while an update is on its way whose revision is not known.
    fn unproven_on_trial(&self) -> Option<BTreeSet<String>> {
        let members = &self.fleet.members;
        let revisions = (self.fleet.updates().map(|(_, it)| it))
            .chain(self.orders.iter().map(|(_, it)| it))
            .filter(|it| it.is_moving() && !it.has_proven_addons())
            .map(|it| it.step.revision.clone());
        (!members.iter().any(|it| it.is_pending)).then(|| revisions.collect())
    }
}

fn is_late(member: &Member) -> bool {
    member.update.is_some_and(ClusterUpdate::is_late)
}
