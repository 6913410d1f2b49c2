//! Where one cluster stands in a rollout.

use super::member::{Member, Report};
use super::progress::Progress;
use super::route::{Hop, Route};
use super::turn::{Failure, Step, Turn};
use super::window::Window;
use crate::problem::Problem;
use crate::reason::Reason;

#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    /// It has come to the target in a turn of its wave, has soaked, and is healthy.
    Proven,
    /// It is healthy at the target, and has come there in another way.
    Current,
    /// It has a later release.
    Ahead,
    /// This is its next move.
    Due(Hop),
    Moving(Step),
    Soaking,
    /// It may not be left behind, and cannot go on: it has no status, or has turned unhealthy at the target.
    Awaited(Problem),
    /// It is left out for now.
    Skipped(Problem),
    Failed(Failure),
}

/// What every cluster of a wave is judged by.
#[derive(Clone, Copy)]
pub struct Yardstick<'a> {
    pub rollout: &'a str,
    pub wave: &'a str,
    pub route: &'a Route,
    pub progress: &'a Progress,
}

impl Standing {
    pub(super) fn of(member: &Member, by: Yardstick) -> Self {
        let Yardstick {
            route, progress, ..
        } = by;
        let is_for_target = |it: &&Turn| it.rollout == by.rollout && it.target == progress.target;
        let turn = member.turn().filter(is_for_target);
        let latest = turn.filter(|it| it.attempt >= progress.attempt);
        if let Some(failure) = latest.and_then(|it| it.failure.clone()) {
            return Self::Failed(failure);
        }
        if member.is_pending {
            return Self::Moving(Step::Preflight);
        }
        if let Some(turn) = member.turn().filter(|it| it.step.takes_a_place()) {
            return Self::Moving(turn.step);
        }
        if let Some(other) = member.claimed_by {
            return skipped(
                Reason::ClusterClaimed,
                format!("the older rollout {other} has it"),
            );
        }
        if route.is_passed_by(&member.position) {
            return Self::Ahead;
        }
        if turn.is_some_and(|it| it.step == Step::Soak) {
            return Self::Soaking;
        }
        let is_at_release = member.position.release == progress.release;
        if !is_at_release && latest.is_some_and(|it| it.was_overruled(&member.position)) {
            let message = format!(
                "someone has set its class to {} since its turn, so it is left alone",
                member.position.release
            );
            return skipped(Reason::ClassSetBack, message);
        }
        let Some(report) = member.addon.and_then(|it| it.report.as_ref()) else {
            return match member.obstacle() {
                Some(obstacle) if member.addon.is_none_or(|it| it.is_held) => {
                    Self::Skipped(obstacle)
                }
                _ => unreported(),
            };
        };
        // A turn that has not come to its end leaves something to prove.
        let is_unproven = turn.is_some_and(|it| it.step != Step::Done || !it.hop.is_last);
        let is_damaged = member.turn().is_some_and(|it| it.is_damaged);
        if is_at_release && report.revision == progress.target && !is_unproven && !is_damaged {
            return Self::at_target(member, report, turn.filter(|it| it.wave == by.wave));
        }
        let owes_patch = turn.is_some_and(|it| !it.hop.is_last);
        let hop = if is_at_release && !owes_patch {
            Ok(route.in_place(&member.position))
        } else {
            route.next(
                &member.position,
                member.turn().is_some_and(|it| it.is_unfinished),
            )
        };
        match hop {
            Ok(hop) => Self::behind(member, report, hop),
            Err(why) => skipped(Reason::NoRoute, why),
        }
    }

    fn at_target(member: &Member, report: &Report, turn: Option<&Turn>) -> Self {
        let Some(complaint) = &report.complaint else {
            return if turn.is_some() {
                Self::Proven
            } else {
                Self::Current
            };
        };
        let unhealthy = Problem::wait(Reason::Unhealthy, complaint);
        match member.obstacle() {
            None if turn.is_some() => Self::Awaited(unhealthy),
            obstacle => Self::Skipped(obstacle.unwrap_or(unhealthy)),
        }
    }

    fn behind(member: &Member, report: &Report, hop: Hop) -> Self {
        // What a rollout has broken, a later target may mend.
        let is_damaged = member.turn().is_some_and(|it| it.is_damaged);
        if let Some(obstacle) = member.obstacle() {
            return Self::Skipped(obstacle);
        }
        if member.holds_upgrade && hop.to.kubernetes != member.position.kubernetes {
            return skipped(
                Reason::ClusterHeld,
                "a before-upgrade annotation of the Cluster holds it",
            );
        }
        match &report.complaint {
            Some(complaint) if !report.is_reachable => {
                skipped(Reason::ClusterUnreachable, complaint)
            }
            // The status is written a moment after the turn has ended.
            Some(complaint)
                if member
                    .turn()
                    .is_some_and(|it| it.step == Step::Done && !it.hop.is_last) =>
            {
                Self::Awaited(Problem::wait(Reason::Unhealthy, complaint))
            }
            Some(complaint) if !is_damaged => skipped(Reason::Unhealthy, complaint),
            None if report.release != member.position.release => unreported(),
            _ => Self::Due(hop),
        }
    }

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
            Self::Due(_) | Self::Moving(_) | Self::Soaking | Self::Awaited(_)
        )
    }

    pub fn is_updated(&self) -> bool {
        matches!(self, Self::Proven | Self::Current | Self::Ahead)
    }
}

impl Member<'_> {
    /// What someone has set that keeps a turn from it.
    pub fn obstacle(&self) -> Option<Problem> {
        if self.addon.is_some_and(|it| it.is_held) {
            let message = "its ClusterAddon has spec.holdRollouts";
            return Some(Problem::wait(Reason::ClusterHeld, message));
        }
        if self.is_paused || self.addon.is_some_and(|it| it.is_paused) {
            let message = "it is paused, or its ClusterAddon is suspended";
            return Some(Problem::wait(Reason::ClusterPaused, message));
        }
        let why = Window::read(self.addon?.window.as_ref()?).err()?;
        Some(Problem::wait(
            Reason::InvalidSpec,
            format!("its ClusterAddon's spec.window.{why}"),
        ))
    }
}

fn skipped(reason: Reason, message: impl std::fmt::Display) -> Standing {
    Standing::Skipped(Problem::wait(reason, message))
}

fn unreported() -> Standing {
    let message = "its ClusterAddon has not reported on it as it is now";
    Standing::Awaited(Problem::wait(Reason::NotReported, message))
}
