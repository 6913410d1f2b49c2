//! Permits that limit concurrent reconciles, and the priorities that decide who gets the next
//! permit.
//!
//! `kube`'s own controller holds a permit for the full reconcile, so a few dead clusters would take
//! all permits. Here a reconcile gives up its permit while it waits for a slow cluster or source.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::gate::{Gate, Place};

/// How long a reconcile waits for a source or a cluster before it lets another reconcile go ahead.
const PATIENCE: Duration = Duration::from_millis(500);

/// Why a reconcile is requested, from the lowest priority to the highest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// Nothing is known to have changed.
    Routine,
    /// A status that the object may depend on was written. This does not end a backoff.
    Status,
    /// The desired state has changed.
    Change,
    /// A cluster lacks its addons, or needs a repair.
    Urgent,
}

impl Cause {
    /// The delay that is added to a reconcile's rank in the queue. Since it is finite, a reconcile
    /// of low priority cannot starve.
    pub(super) fn handicap(self) -> Duration {
        Duration::from_mins(match self {
            Self::Urgent => 5,
            Self::Status | Self::Change => 10,
            Self::Routine => 15,
        })
    }
}

/// The requests for one object's next reconcile.
#[derive(Default)]
pub(super) struct Bell {
    pub cause: Mutex<Option<Cause>>,
    rung: Notify,
}

impl Bell {
    pub fn ring(&self, cause: Cause) {
        let mut weightiest = self.cause.lock();
        *weightiest = (*weightiest).max(Some(cause));
        self.rung.notify_one();
    }

    /// Takes the requests, once there are any.
    pub async fn answer(&self) -> Cause {
        loop {
            if let Some(cause) = self.cause.lock().take() {
                return cause;
            }
            self.rung.notified().await;
        }
    }
}

/// A reconcile's permit to work.
pub struct Permit {
    pub(super) gate: Arc<Gate>,
    pub(super) bell: Arc<Bell>,
    pub(super) place: Option<Place>,
    pub(super) cause: Cause,
}

impl Permit {
    /// The cause with the highest priority among the requests that this reconcile serves.
    pub fn cause(&self) -> Cause {
        self.cause
    }

    /// Returns a function that requests another reconcile of the same object.
    pub fn bell(&self) -> impl Fn(Cause) + use<> {
        let bell = self.bell.clone();
        move |cause| bell.ring(cause)
    }

    /// Waits for a permit with this handicap, and moves up if a request of higher priority arrives.
    pub(super) async fn take(&mut self, handicap: Duration) {
        let mut rank = Instant::now() + handicap;
        while self.place.is_none() {
            let mut entering = pin!(self.gate.enter(rank));
            loop {
                tokio::select! {
                    biased;
                    cause = self.bell.answer() => {
                        self.cause = self.cause.max(cause);
                        let earlier = Instant::now() + cause.handicap();
                        if earlier < rank {
                            rank = earlier;
                            break;
                        }
                    }
                    place = &mut entering => {
                        self.place = place;
                        break;
                    }
                }
            }
        }
    }

    /// Awaits a source or a workload cluster, without holding up other reconciles if it is slow.
    pub async fn while_waiting<T>(&mut self, answer: impl Future<Output = T>) -> T {
        let mut answer = pin!(answer);
        if let Ok(prompt) = timeout(PATIENCE, &mut answer).await {
            return prompt;
        }
        self.place = None;
        let late = answer.await;
        // Started reconciles go first, or a slow period would let all reconciles start at once.
        self.place = self.gate.enter(Instant::now()).await;
        late
    }

    /// Awaits work, and gives up the permit once the work `is_stalled`. The permit is not taken
    /// again.
    pub async fn yield_if<T>(
        &mut self,
        is_stalled: impl Fn() -> bool,
        work: impl Future<Output = T>,
    ) -> T {
        let mut work = pin!(work);
        while !is_stalled() {
            if let Ok(done) = timeout(PATIENCE, &mut work).await {
                return done;
            }
        }
        self.place = None;
        work.await
    }
}
