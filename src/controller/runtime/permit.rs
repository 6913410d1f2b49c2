//! A reconcile's place among those that may work at once, and what decides who gets the next one.
//!
//! `kube`'s own controller keeps a reconcile's permit for as long as the reconcile lasts, so a few dead
//! clusters would take all permits. Here a reconcile gives its permit up while it waits for one.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::gate::{Gate, Place};

/// How long a reconcile waits for a source or a cluster before it lets another reconcile go ahead.
const PATIENCE: Duration = Duration::from_millis(500);

/// Why a reconcile is wanted. A later one outweighs an earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// Nothing is known to have changed.
    Routine,
    /// A status that it may depend on has been written. That ends no backoff.
    Status,
    /// Someone wants something else.
    Change,
    /// A cluster lacks its addons, or needs a repair.
    Urgent,
}

impl Cause {
    /// How far back in the line it puts a reconcile. One that has waited so long is overtaken no more.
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
    /// The weightiest of the requests that this reconcile serves.
    pub fn cause(&self) -> Cause {
        self.cause
    }

    /// Asks for a reconcile of the same object, at any later time.
    pub fn bell(&self) -> impl Fn(Cause) + use<> {
        let bell = self.bell.clone();
        move |cause| bell.ring(cause)
    }

    /// Waits in line with this handicap, and moves up if a weightier request comes.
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
        // What is begun goes first, or a slow spell would let all work begin at once.
        self.place = self.gate.enter(Instant::now()).await;
        late
    }

    /// Awaits work, and lets another reconcile go ahead once it `is_stalled`. It takes no permit again.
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
