//! Where one cluster stands in a rollout.

use super::Fleet;
use super::member::{AddonReport, Member};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::rollout::progress::Progress;
use crate::rollout::route::UpgradeStep;
use crate::rollout::update::state::{ClusterUpdate, Damage, Failure, UpdatePhase};

#[derive(Clone, Debug, PartialEq)]
pub enum ClusterState {
    /// It has come to the target in an update of its wave, has soaked, and is healthy.
    Proven,
    /// It is healthy at the target, and has come there in another way.
    Current,
    /// It has a later release, and keeps it.
    Ahead,
    /// It waits to take this step.
    Due(UpgradeStep),
    Moving,
    Soaking,
    /// It cannot go on, and its wave waits for it: it has no status, or has turned unhealthy after its update.
    Awaited(Problem),
    /// It is left out for now.
    Skipped(Problem),
    Failed(Failure),
}

impl ClusterState {
    /// What is wrong with the cluster, if anything is.
    pub fn problem(&self) -> Option<Problem> {
        match self {
            Self::Awaited(problem) | Self::Skipped(problem) => Some(problem.clone()),
            Self::Failed(failure) => Some(Problem::stall(Reason::ClusterFailed, failure)),
            _ => None,
        }
    }

    /// Whether its wave waits for it.
    pub fn is_outstanding(&self) -> bool {
        matches!(
            self,
            Self::Due(_) | Self::Moving | Self::Soaking | Self::Awaited(_)
        )
    }

    pub fn is_at_target(&self) -> bool {
        matches!(self, Self::Proven | Self::Current)
    }

    /// Whether the rollout has nothing left to do for it.
    pub fn is_settled(&self) -> bool {
        self.is_at_target() || *self == Self::Ahead
    }

    pub(super) fn is_due(&self) -> bool {
        matches!(self, Self::Due(_))
    }

    /// Whether only a new approval keeps a chart on it.
    pub(super) fn needs_approval(&self) -> bool {
        matches!(self, Self::Skipped(problem) if problem.reason == Reason::AwaitingApproval)
    }
}

pub(super) fn determine_state(member: &Member, fleet: &Fleet, progress: &Progress) -> ClusterState {
    let is_for_target =
        |it: &&ClusterUpdate| it.rollout == fleet.rollout.name() && progress.is_aim_of(it);
    let judged = Judged {
        member,
        fleet,
        progress,
        update: member.update.filter(is_for_target),
    };
    judged.by_update().unwrap_or_else(|| judged.by_status())
}

struct Judged<'a> {
    member: &'a Member<'a>,
    fleet: &'a Fleet<'a>,
    progress: &'a Progress,
    /// The member's update, if that is for the present target.
    update: Option<&'a ClusterUpdate>,
}

impl Judged<'_> {
    /// The state, if that does not depend on the cluster's health.
    fn by_update(&self) -> Option<ClusterState> {
        let member = self.member;
        let since_retry = self.update.filter(|it| it.attempt >= self.progress.attempt);
        if let Some((update, failure)) = since_retry.and_then(|it| Some((it, it.failure()?))) {
            if self.progress.failure_in(update).is_some() {
                return Some(ClusterState::Failed(failure.clone()));
            }
            if update.has_ended() && member.own_fault().is_some() {
                let message = format!(
                    "it was not healthy before its update, which has not cured that; fix it, or retry: {failure}"
                );
                return Some(skipped(Reason::Unhealthy, message));
            }
        }
        if member.is_pending || member.update.is_some_and(ClusterUpdate::is_moving) {
            return Some(ClusterState::Moving);
        }
        if let Some(other) = member.claimed_by {
            return Some(skipped(
                Reason::ClusterClaimed,
                format!("the older rollout {other} has it"),
            ));
        }
        if self.fleet.route.is_passed_by(&member.position) {
            return Some(self.ahead());
        }
        if self
            .update
            .is_some_and(|it| it.phase() == Some(UpdatePhase::Soak))
        {
            return Some(ClusterState::Soaking);
        }
        if !member.is_selected {
            return Some(skipped(Reason::LeftRollout, "no wave selects it any more"));
        }
        let was_set_back = !self.has_target_release()
            && since_retry.is_some_and(|it| it.was_overruled(&member.position));
        was_set_back.then(|| {
            let message = format!(
                "someone has set its class to {} since its update, so it is left alone",
                member.position.release
            );
            skipped(Reason::ClassSetBack, message)
        })
    }

    fn by_status(&self) -> ClusterState {
        let Self {
            member,
            fleet,
            update,
            ..
        } = *self;
        let Some(report) = member.report() else {
            return match member.obstacle() {
                Some(obstacle) if member.addon.is_none_or(|it| it.is_held) => {
                    ClusterState::Skipped(obstacle)
                }
                _ => unreported(),
            };
        };
        let needs_only_addons = self.has_target_release()
            && !member.position.lags_behind_its_class()
            && update.is_none_or(|it| it.step.is_last);
        // An update that has not come to its end leaves something to prove, as does a write without one.
        let is_settled = update.is_none_or(ClusterUpdate::is_done)
            && member.damage() == Damage::None
            && fleet.ahead_of_wave(member, self.progress).is_none();
        if needs_only_addons && is_settled && report.revision == self.progress.target {
            return self.at_target(report);
        }
        let step = if needs_only_addons {
            Ok(fleet.route.in_place(&member.position))
        } else {
            (fleet.route).next(
                &member.position,
                member.damage() == Damage::UnfinishedUpgrade,
            )
        };
        match step {
            Ok(step) => self.behind(report, step),
            Err(why) => skipped(Reason::NoRoute, why),
        }
    }

    fn at_target(&self, report: &AddonReport) -> ClusterState {
        let Self { member, fleet, .. } = *self;
        let wave = &fleet.policy.waves[member.wave];
        let was_updated = self.update.is_some_and(|it| it.wave == wave.name);
        if let Some(fault) = &report.unhealthy_reason {
            let unhealthy = Problem::wait(Reason::Unhealthy, fault);
            return match member.obstacle() {
                None if was_updated => ClusterState::Awaited(unhealthy),
                obstacle => ClusterState::Skipped(obstacle.unwrap_or(unhealthy)),
            };
        }
        match &report.held_removal {
            None if was_updated => ClusterState::Proven,
            None => ClusterState::Current,
            Some(held)
                if fleet.is_approved(wave, self.progress)
                    && fleet.approved_removal(member).is_none() =>
            {
                let message = format!(
                    "a change of its labels would remove {}; correct the labels, or run `clusterstack rollout approve {} {}`",
                    held.describe(),
                    fleet.rollout.name(),
                    wave.name
                );
                skipped(Reason::AwaitingApproval, message)
            }
            Some(_) => self.behind(report, fleet.route.in_place(&member.position)),
        }
    }

    fn behind(&self, report: &AddonReport, step: UpgradeStep) -> ClusterState {
        let member = self.member;
        if let Some(obstacle) = member.obstacle() {
            return ClusterState::Skipped(obstacle);
        }
        let is_upgrade = step.to.kubernetes != member.position.kubernetes;
        if let Some(hold) = member.upgrade_hold.filter(|_| is_upgrade) {
            return skipped(Reason::ClusterHeld, hold);
        }
        // The cluster's own shard looks again, and ends this once the way is clear.
        let since_retry = self.update.filter(|it| it.attempt >= self.progress.attempt);
        if let Some(obstacle) = since_retry.and_then(ClusterUpdate::obstacle) {
            return ClusterState::Skipped(obstacle.clone());
        }
        let is_between_steps = member
            .update
            .is_some_and(|it| it.is_done() && !it.step.is_last);
        match &report.unhealthy_reason {
            Some(fault) if !report.is_reachable => skipped(Reason::ClusterUnreachable, fault),
            Some(_) if self.could_be_cured(report) => ClusterState::Due(step),
            // The status is written a moment after the update has ended.
            Some(fault) if is_between_steps => {
                ClusterState::Awaited(Problem::wait(Reason::Unhealthy, fault))
            }
            Some(fault) => skipped(Reason::Unhealthy, fault),
            None if report.release != member.position.release => unreported(),
            None => ClusterState::Due(step),
        }
    }

    /// Whether the cluster's fault may come from the revision that the update would replace.
    fn could_be_cured(&self, report: &AddonReport) -> bool {
        let (member, release) = (self.member, &self.progress.release);
        // Someone else has given it the target's release, which it runs with the settings of an earlier one.
        let lacks_its_settings = self.has_target_release()
            && member
                .update
                .is_none_or(|it| it.step.to.release != *release)
            && report.arrival.is_some()
            && !(self.progress)
                .has_settings_for(&self.fleet.policy.waves[member.wave].name, release);
        member.damage() != Damage::None || report.has_curable_fault() || lacks_its_settings
    }

    fn has_target_release(&self) -> bool {
        self.member.position.release == self.progress.release
    }

    /// The state of a cluster that has a later release than the target, and keeps it.
    fn ahead(&self) -> ClusterState {
        let Self { member, fleet, .. } = *self;
        if let Some(ban) = fleet.namespace.catalog.bans.of(&member.position.release) {
            let message = format!(
                "{ban}; publish a fixed release, or go back with `clusterstack rollout undo {}`",
                fleet.rollout.name()
            );
            return skipped(ban.reason.clone(), message);
        }
        if let Some(problem) = fleet.ahead_of_wave(member, self.progress) {
            return ClusterState::Skipped(problem);
        }
        let Some(held) = member.held_removal() else {
            return ClusterState::Ahead;
        };
        let advice = if held.has_only_charts() {
            ", or add the chart to spec.disabledCharts"
        } else {
            ""
        };
        let message = format!(
            "it has a later release, so no update removes {}; correct its labels{advice}",
            held.describe()
        );
        skipped(Reason::WaitingForRollout, message)
    }
}

fn skipped(reason: Reason, message: impl std::fmt::Display) -> ClusterState {
    ClusterState::Skipped(Problem::wait(reason, message))
}

fn unreported() -> ClusterState {
    let message = "its ClusterAddon has no status for its present spec yet";
    ClusterState::Awaited(Problem::wait(Reason::NotReported, message))
}
