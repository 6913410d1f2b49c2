//! Counting only the time in which the operator has watched a cluster.

use std::time::Duration;

use jiff::Timestamp;

use super::state::ClusterUpdate;

/// The most that counts between two looks. A longer gap means that the operator was busy, cut off or frozen.
pub const LONGEST_GAP: Duration = Duration::from_secs(30);

/// The present time.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    /// For windows and timestamps. It may jump.
    pub wall: Timestamp,
    /// Since the process started, for soaks and deadlines.
    pub uptime: Duration,
}

/// What one look at a cluster counts towards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Look {
    /// The phase's deadline, or the soak.
    Counts,
    /// `stableFor`, which is outside the deadline.
    Stable,
    /// The `gracePeriod` of a soak.
    Inconclusive,
    /// Nothing, as while the rollout's spec is invalid.
    Ignored,
}

/// How long the looks in the update's present state have found the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Spans {
    /// That the cluster is healthy, with no setback of a pod.
    pub stable: Duration,
    /// That something is failing and trying again.
    pub degraded: Duration,
    /// That a soak cannot go on.
    pub inconclusive: Duration,
}

/// It lives in memory. After a restart or a pause, counting goes on from the time that the update
/// has stored, and the [`Spans`] begin anew.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stopwatch {
    /// When the update entered the state that `observed` is for.
    since: Timestamp,
    observed: Duration,
    pub(super) spans: Spans,
    /// The number of the pods' streak that `spans.stable` is for.
    streak: Option<u64>,
    last: Option<LastLook>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct LastLook {
    at: Duration,
    look: Look,
    is_degraded: bool,
}

impl Stopwatch {
    /// Gives an update that was just read its exact time, which is stored rounded down.
    pub(super) fn restore(&mut self, update: &mut ClusterUpdate) {
        if self.since == update.since {
            update.observed = update.observed.max(self.observed);
        } else {
            *self = Self::default();
        }
    }

    pub(super) fn remember(&mut self, update: &ClusterUpdate) {
        (self.since, self.observed) = (update.since, update.observed);
    }

    /// Begins the spans anew, for another state.
    pub(super) fn lap(&mut self) {
        self.spans = Spans::default();
    }

    /// Whether the last look was of this kind.
    pub(super) fn is_at(&self, look: Look) -> bool {
        self.last.is_some_and(|it| it.look == look)
    }

    /// Takes in the pods' present streak. Returns whether it has replaced another.
    pub(super) fn follow(&mut self, streak: u64, update: &mut ClusterUpdate) -> bool {
        let before = self.streak.replace(streak);
        if before != Some(streak) {
            self.lose_stability(update);
        }
        before.is_some_and(|it| it != streak)
    }

    /// The time that was stable in vain counts towards the deadline, or a pod that falters would hold the update for ever.
    fn lose_stability(&mut self, update: &mut ClusterUpdate) {
        update.observed = (update.observed).saturating_add(std::mem::take(&mut self.spans.stable));
        if let Some(last) = self.last.as_mut().filter(|it| it.look == Look::Stable) {
            last.look = Look::Counts;
        }
    }

    /// Counts the time since the last look. It is stable, or part of a soak, only if both looks say so.
    pub(super) fn count(
        &mut self,
        look: Look,
        is_degraded: bool,
        clock: Clock,
        update: &mut ClusterUpdate,
    ) {
        if is_degraded {
            self.lose_stability(update);
        }
        let at = clock.uptime;
        let Some(last) = self.last.replace(LastLook {
            at,
            look,
            is_degraded,
        }) else {
            return;
        };
        let (gap, spans) = (at.saturating_sub(last.at).min(LONGEST_GAP), &mut self.spans);
        spans.degraded = if last.is_degraded && is_degraded {
            spans.degraded + gap
        } else {
            Duration::ZERO
        };
        match (last.look, look) {
            (Look::Stable, Look::Stable) => spans.stable += gap,
            (Look::Counts | Look::Stable, Look::Counts | Look::Stable) => {
                update.observed = update.observed.saturating_add(gap);
                spans.inconclusive = Duration::ZERO;
            }
            (Look::Inconclusive, Look::Inconclusive | Look::Counts) => spans.inconclusive += gap,
            _ => {}
        }
    }
}
