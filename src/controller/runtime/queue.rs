//! When each object gets its next reconcile.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::gate::Gate;
use super::permit::{Bell, Cause, Permit};
use crate::key::Key;
use crate::problem::{Next, Problem};

/// A requeue within this time continues work in progress, so it does not get routine priority.
const SHORT_PAUSE: Duration = Duration::from_secs(30);
/// After more consecutive failures than this, a retry gets routine priority.
const FRESH_FAILURES: u32 = 3;
/// Backoffs of at least this length are spread, so objects that failed together retry at different
/// times.
const SPREAD_FROM: Duration = Duration::from_secs(4);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_mins(1);
const LAST_SLOW_RETRY: Duration = Duration::from_mins(15);
/// An object gets this many reconciles in a burst, and then one per `RECONCILE_INTERVAL`.
const BURST: u32 = 20;
const RECONCILE_INTERVAL: Duration = Duration::from_millis(500);

/// When to make the next reconcile if nothing asks for one sooner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Requeue {
    /// The object is gone, or is none of ours.
    Never,
    After(Duration),
    /// After a pause that doubles each time, up to a minute.
    Backoff,
    /// After a pause that grows faster and further, because each try spends a source's quota.
    SlowBackoff,
}

impl Requeue {
    /// When to make the next reconcile, for an object that is looked at every `period` anyway.
    pub fn after_problem(problem: &Problem, period: Duration) -> Self {
        match problem.next {
            Next::Wait | Next::Stall => Self::After(period),
            Next::Retry | Next::Reread => Self::Backoff,
            Next::RetrySlowly if period < Duration::from_mins(1) => Self::After(period),
            Next::RetrySlowly => Self::SlowBackoff,
            Next::RetryAt(time) => Self::at(time),
        }
    }

    pub fn at(time: Timestamp) -> Self {
        let left = Duration::try_from(Timestamp::now().duration_until(time)).unwrap_or_default();
        Self::After(left + Duration::from_secs(1))
    }

    /// The delay before the next reconcile, after `failures` consecutive failures.
    pub fn pause(self, failures: u32) -> Duration {
        let grown = |factor: u32| FIRST_RETRY.saturating_mul(factor.saturating_pow(failures));
        match self {
            Self::Never => Duration::MAX,
            Self::After(pause) => pause.max(FIRST_RETRY),
            Self::Backoff => grown(2).min(LAST_RETRY),
            Self::SlowBackoff => grown(4).min(LAST_SLOW_RETRY),
        }
    }
}

/// Makes the reconciles of one object. Its value is what it remembers between them, and may be lost at any time.
pub trait Controller: Default + Send + 'static {
    const KIND: &str;
    type Shared: Observe + Send + Sync + 'static;

    fn reconcile(
        &mut self,
        shared: &Self::Shared,
        key: &Key,
        permit: &mut Permit,
    ) -> impl Future<Output = Result<Requeue, Problem>> + Send;

    /// Whether [`Cause::Status`] is worth a reconcile, as far as the last one can tell.
    fn heeds_status(&self) -> bool {
        true
    }
}

/// An observer that is told of each reconcile.
pub trait Observe {
    fn reconciled(&self, kind: &'static str, requeue: Requeue, took: Duration);
}

/// The work queue of one kind. Each object has its own task, so its reconciles never overlap.
#[derive(Default)]
pub struct Queue(Arc<Inner>);

#[derive(Default)]
struct Inner {
    bells: Mutex<HashMap<Key, Arc<Bell>>>,
    new_keys: Mutex<Vec<(Key, Arc<Bell>)>>,
    key_added: Notify,
    gate: Arc<Gate>,
}

impl Queue {
    /// Asks for a reconcile. Requests that arrive before it begins are served by that one reconcile.
    pub fn trigger(&self, key: Key) {
        self.trigger_for(key, Cause::Change);
    }

    /// Like `trigger`, with the given cause.
    pub fn trigger_for(&self, key: Key, cause: Cause) {
        match self.0.bells.lock().entry(key) {
            Entry::Occupied(known) => known.get().ring(cause),
            Entry::Vacant(new) => {
                let key = new.key().clone();
                let bell = new.insert(Arc::default());
                bell.ring(cause);
                self.0.new_keys.lock().push((key, bell.clone()));
                self.0.key_added.notify_one();
            }
        }
    }

    /// Replaces the cause of each pending request. Call it before the queue runs, when the first
    /// list has made every object look new.
    pub fn reweigh(&self, cause: impl Fn(&Key) -> Cause) {
        let new_keys = &mut *self.0.new_keys.lock();
        for (key, bell) in &*new_keys {
            *bell.cause.lock() = Some(cause(key));
        }
        new_keys.sort_by_cached_key(|(_, bell)| std::cmp::Reverse(*bell.cause.lock()));
    }

    /// How many reconciles wait for a permit.
    pub fn waiting(&self) -> usize {
        self.0.gate.waiting()
    }

    /// Whether no reconcile has a permit.
    pub fn is_idle(&self) -> bool {
        self.0.gate.is_idle()
    }

    /// Makes reconciles until `stop`, then lets those under way finish.
    pub async fn run<C: Controller>(
        &self,
        shared: &Arc<C::Shared>,
        concurrency: usize,
        stop: &CancellationToken,
    ) {
        self.0.gate.open(concurrency);
        let mut tasks = JoinSet::new();
        loop {
            for (key, bell) in std::mem::take(&mut *self.0.new_keys.lock()) {
                let permit = Permit {
                    gate: self.0.gate.clone(),
                    bell,
                    place: None,
                    cause: Cause::Routine,
                };
                let worker = Worker {
                    queue: self.0.clone(),
                    key,
                    permit,
                    stop: stop.clone(),
                };
                tasks.spawn(worker.run::<C>(shared.clone()));
            }
            tokio::select! {
                () = stop.cancelled() => break,
                () = self.0.key_added.notified() => {}
                Some(_) = tasks.join_next() => {}
            }
        }
        while tasks.join_next().await.is_some() {}
    }
}

/// A token bucket for one object's reconciles. It also slows a reconcile whose own write triggers the next.
struct RateLimit {
    full_at: Instant,
}

impl RateLimit {
    async fn acquire(&mut self) {
        let now = Instant::now();
        self.full_at = self.full_at.max(now) + RECONCILE_INTERVAL;
        let wait = (self.full_at - now).saturating_sub(RECONCILE_INTERVAL * BURST);
        if !wait.is_zero() {
            sleep(wait).await;
        }
    }
}

/// The task of one object.
struct Worker {
    queue: Arc<Inner>,
    key: Key,
    permit: Permit,
    stop: CancellationToken,
}

impl Worker {
    async fn run<C: Controller>(mut self, shared: Arc<C::Shared>) {
        let mut controller = C::default();
        let mut failures = 0;
        let mut limit = RateLimit {
            full_at: Instant::now(),
        };
        let mut handicap = Cause::Routine.handicap();
        loop {
            let turn = async {
                limit.acquire().await;
                self.permit.take(handicap).await;
            };
            if self.stop.run_until_cancelled(turn).await.is_none() {
                return;
            }
            if self.permit.cause >= Cause::Change {
                failures = 0;
            }
            let requeue = self.reconcile(&mut controller, &shared).await;
            let mut pause = requeue.pause(failures);
            failures = match requeue {
                Requeue::Never | Requeue::After(_) => 0,
                Requeue::Backoff | Requeue::SlowBackoff => failures.saturating_add(1),
            };
            if requeue == Requeue::Backoff && pause >= SPREAD_FROM {
                pause = pause.mul_f64(0.75 + 0.25 * fastrand::f64());
            }
            let is_done = requeue == Requeue::Never;
            if is_done {
                controller = C::default();
            }
            // A new task would start with a full token bucket, so a finished task stays until its
            // bucket has refilled.
            let mut over = pin!(if is_done {
                sleep_until(limit.full_at)
            } else {
                sleep(pause)
            });
            self.permit.cause = loop {
                tokio::select! {
                    () = self.stop.cancelled() => return,
                    cause = self.permit.bell.answer() => {
                        if cause != Cause::Status || controller.heeds_status() {
                            break cause;
                        }
                    }
                    () = &mut over => {
                        if is_done && self.retire() {
                            return;
                        }
                        break Cause::Routine;
                    }
                }
            };
            let least = if pause <= SHORT_PAUSE && failures <= FRESH_FAILURES {
                Cause::Change
            } else {
                Cause::Routine
            };
            handicap = self.permit.cause.max(least).handicap();
        }
    }

    async fn reconcile<C: Controller>(
        &mut self,
        controller: &mut C,
        shared: &C::Shared,
    ) -> Requeue {
        let began = Instant::now();
        let span = tracing::error_span!("reconcile", kind = C::KIND, object = %self.key);
        // Boxed, so that an object at rest does not hold the memory of a reconcile.
        let reconcile = Box::pin(
            controller
                .reconcile(shared, &self.key, &mut self.permit)
                .instrument(span.clone()),
        );
        let outcome = AssertUnwindSafe(reconcile).catch_unwind().await;
        self.permit.place = None;
        let requeue = match outcome {
            Ok(Ok(requeue)) => requeue,
            Ok(Err(problem)) => {
                if problem.next != Next::Reread {
                    tracing::warn!(parent: &span, reason = %problem.reason, error = problem.message, "the reconcile failed");
                }
                Requeue::Backoff
            }
            Err(_) => {
                tracing::error!(parent: &span, "the reconcile panicked");
                Requeue::Backoff
            }
        };
        tracing::debug!(parent: &span, took = ?began.elapsed(), ?requeue, "reconcile done");
        shared.reconciled(C::KIND, requeue, began.elapsed());
        requeue
    }

    /// Removes the object from the queue, unless a request has just arrived.
    fn retire(&self) -> bool {
        let mut bells = self.queue.bells.lock();
        self.permit.bell.cause.lock().is_none() && bells.remove(&self.key).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each reconcile, as its object's name and the millisecond that it began.
    struct Log(Instant, Mutex<Vec<String>>);

    impl Observe for Log {
        fn reconciled(&self, _: &'static str, _: Requeue, _: Duration) {}
    }

    /// Whether the object ignores status writes.
    #[derive(Default)]
    struct ByName(bool);

    impl Controller for ByName {
        const KIND: &str = "Test";
        type Shared = Log;

        async fn reconcile(
            &mut self,
            log: &Log,
            key: &Key,
            permit: &mut Permit,
        ) -> Result<Requeue, Problem> {
            log.1
                .lock()
                .push(format!("{}@{}", key.name, log.0.elapsed().as_millis()));
            match key.name.as_str() {
                "busy" => sleep(Duration::from_secs(1)).await,
                "stuck" => permit.while_waiting(sleep(Duration::from_secs(1))).await,
                "failing" => return Ok(Requeue::Backoff),
                "dead" => {
                    self.0 = true;
                    return Ok(Requeue::Backoff);
                }
                "costly" => return Ok(Requeue::SlowBackoff),
                "eager" => return Ok(Requeue::After(Duration::ZERO)),
                "panicking" => panic!("on purpose"),
                _ => {}
            }
            Ok(Requeue::Never)
        }

        fn heeds_status(&self) -> bool {
            !self.0
        }
    }

    /// Runs a queue with one place for three seconds, with triggers at the given milliseconds.
    async fn reconciles(triggers: &[(u64, &str)]) -> String {
        let changes: Vec<_> = triggers
            .iter()
            .map(|&(at, name)| (at, name, Cause::Change))
            .collect();
        reconciles_for(&changes).await
    }

    async fn reconciles_for(triggers: &[(u64, &str, Cause)]) -> String {
        let (queue, stop) = (Queue::default(), CancellationToken::new());
        let log = Arc::new(Log(Instant::now(), Mutex::default()));
        let script = async {
            for &(at, name, cause) in triggers {
                tokio::time::sleep_until(log.0 + Duration::from_millis(at)).await;
                queue.trigger_for(Key::new("", name), cause);
            }
            tokio::time::sleep_until(log.0 + Duration::from_secs(3)).await;
            stop.cancel();
        };
        tokio::join!(queue.run::<ByName>(&log, 1, &stop), script);
        log.1.lock().join(" ")
    }

    #[tokio::test(start_paused = true)]
    async fn requests_during_a_reconcile_give_one_more() {
        assert_eq!(
            reconciles(&[(0, "busy"), (10, "busy"), (20, "busy")]).await,
            "busy@0 busy@1000"
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_reconcile_that_waits_lets_others_go_ahead() {
        assert_eq!(
            reconciles(&[(0, "busy"), (10, "quick")]).await,
            "busy@0 quick@1000"
        );
        assert_eq!(
            reconciles(&[(0, "stuck"), (10, "quick")]).await,
            "stuck@0 quick@500"
        );
    }

    #[tokio::test(start_paused = true)]
    async fn repairs_go_before_changes_and_those_before_routine_checks() {
        let triggers = [
            (0, "busy", Cause::Routine),
            (10, "routine", Cause::Routine),
            (20, "drifted", Cause::Routine),
            (30, "changed", Cause::Change),
            (40, "new", Cause::Urgent),
            (50, "drifted", Cause::Urgent),
            (60, "changed", Cause::Change),
        ];
        assert_eq!(
            reconciles_for(&triggers).await,
            "busy@0 new@1000 drifted@1000 changed@1000 routine@1000"
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_status_write_keeps_a_backoff_and_a_change_ends_it() {
        let then = |name, cause| [(0, name, Cause::Change), (800, name, cause)];
        assert_eq!(
            reconciles_for(&then("dead", Cause::Status)).await,
            "dead@0 dead@250 dead@750 dead@1750"
        );
        assert_eq!(
            reconciles_for(&then("failing", Cause::Status)).await,
            "failing@0 failing@250 failing@750 failing@800 failing@2800"
        );
        assert_eq!(
            reconciles_for(&then("dead", Cause::Change)).await,
            "dead@0 dead@250 dead@750 dead@800 dead@1050 dead@1550 dead@2550"
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_reconcile_that_asks_for_no_pause_gets_one() {
        let made = reconciles(&[(0, "eager")]).await;
        assert!(made.starts_with("eager@0 eager@250 eager@500 "), "{made}");
    }

    #[tokio::test(start_paused = true)]
    async fn endless_triggers_give_a_burst_and_then_two_reconciles_a_second() {
        for name in ["gone", "failing", "eager"] {
            let triggers: Vec<_> = (0..2900).map(|at| (at, name)).collect();
            let made = reconciles(&triggers).await;
            let slowed: Vec<_> = made.split(' ').skip(BURST as usize).take(3).collect();
            assert_eq!(slowed, [500, 1000, 1500].map(|at| format!("{name}@{at}")));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn failures_and_panics_are_retried_ever_more_slowly() {
        assert_eq!(
            reconciles(&[(0, "costly")]).await,
            "costly@0 costly@250 costly@1250"
        );
        assert_eq!(
            reconciles(&[(0, "failing")]).await,
            "failing@0 failing@250 failing@750 failing@1750"
        );
        assert_eq!(
            reconciles(&[(0, "panicking")]).await,
            "panicking@0 panicking@250 panicking@750 panicking@1750"
        );
    }
}
