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
    /// The limit on how long a soak bears with a cluster that cannot be judged.
    Inconclusive,
    /// Nothing, as while the rollout's spec is invalid.
    Ignored,
}

/// It lives in memory. After a restart or a pause, counting goes on from the time that the update has stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stopwatch {
    /// When the update entered the state that `observed` is for.
    since: Timestamp,
    observed: Duration,
    /// How long the looks have been inconclusive without a break.
    pub(super) inconclusive: Duration,
    last: Option<(Duration, Look)>,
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

    /// Counts the time since the last look, if that one was of the same kind.
    pub(super) fn count(&mut self, look: Look, clock: Clock, update: &mut ClusterUpdate) {
        let last = self
            .last
            .replace((clock.uptime, look))
            .filter(|(_, last)| *last == look);
        let gap = last.map_or(Duration::ZERO, |(at, _)| {
            clock.uptime.saturating_sub(at).min(LONGEST_GAP)
        });
        match look {
            Look::Counts => {
                (update.observed, self.inconclusive) =
                    (update.observed.saturating_add(gap), Duration::ZERO)
            }
            Look::Inconclusive => self.inconclusive += gap,
            Look::Ignored => {}
        }
    }
}
