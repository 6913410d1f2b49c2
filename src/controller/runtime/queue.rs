//! When each object gets its next reconcile.
//!
//! `kube`'s own controller keeps a reconcile's permit for as long as the reconcile lasts, so a few dead
//! clusters would take all permits. Here a reconcile gives its permit up while it waits for one.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::cluster::Connection;
use crate::key::Key;
use crate::problem::{Next, Problem};

/// How long a reconcile waits for a source or a cluster before it lets another reconcile go ahead.
const PATIENCE: Duration = Duration::from_millis(500);
/// The same in the middle of the work, where a reconcile does not take a permit again.
const STALL: Duration = Duration::from_secs(3);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_mins(1);
const LAST_SLOW_RETRY: Duration = Duration::from_mins(15);
/// An object gets so many reconciles in quick succession, and after those one per `RECONCILE_INTERVAL`.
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

    /// How long to pause when the reconciles before this one have failed so many times in a row.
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
}

/// Is told of each reconcile.
pub trait Observe {
    fn reconciled(&self, kind: &'static str, requeue: Requeue, took: Duration);
}

/// A reconcile's permit among those that may work at once.
pub struct Permit {
    permits: Arc<Permits>,
    held: Option<OwnedSemaphorePermit>,
}

/// The permits of one queue. It has none until it runs.
struct Permits {
    free: Arc<Semaphore>,
    all: AtomicUsize,
    waiting: AtomicUsize,
}

impl Default for Permits {
    fn default() -> Self {
        Self {
            free: Arc::new(Semaphore::new(0)),
            all: AtomicUsize::new(0),
            waiting: AtomicUsize::new(0),
        }
    }
}

impl Permit {
    async fn take(&mut self) {
        // This is cut short only when the queue stops, after which the count means nothing.
        self.permits.waiting.fetch_add(1, Relaxed);
        self.held = self.permits.free.clone().acquire_owned().await.ok();
        self.permits.waiting.fetch_sub(1, Relaxed);
    }

    /// Awaits a source or a workload cluster, without holding up other reconciles if it is slow.
    pub async fn while_waiting<T>(&mut self, answer: impl Future<Output = T>) -> T {
        let mut answer = pin!(answer);
        if let Ok(prompt) = timeout(PATIENCE, &mut answer).await {
            return prompt;
        }
        self.held = None;
        let late = answer.await;
        self.take().await;
        late
    }

    /// Awaits work on a cluster, and lets another reconcile go ahead if the cluster falls silent.
    pub async fn yield_if_stalled<T>(
        &mut self,
        cluster: &Connection,
        work: impl Future<Output = T>,
    ) -> T {
        let mut work = pin!(work);
        while cluster.stalled_for() < STALL {
            if let Ok(done) = timeout(PATIENCE, &mut work).await {
                return done;
            }
        }
        self.held = None;
        work.await
    }
}

/// The objects of one kind that are being looked after. Each has a task, so its reconciles never overlap.
#[derive(Default)]
pub struct Queue(Arc<Inner>);

#[derive(Default)]
struct Inner {
    notifiers: Mutex<HashMap<Key, Arc<Notify>>>,
    new_keys: Mutex<Vec<(Key, Arc<Notify>)>>,
    key_added: Notify,
    permits: Arc<Permits>,
}

impl Queue {
    /// Asks for a reconcile. Requests that arrive before it begins are served by that one reconcile.
    pub fn trigger(&self, key: Key) {
        match self.0.notifiers.lock().entry(key) {
            Entry::Occupied(known) => known.get().notify_one(),
            Entry::Vacant(new) => {
                let key = new.key().clone();
                self.0
                    .new_keys
                    .lock()
                    .push((key, new.insert(Arc::default()).clone()));
                self.0.key_added.notify_one();
            }
        }
    }

    /// How many reconciles wait for a permit.
    pub fn waiting(&self) -> usize {
        self.0.permits.waiting.load(Relaxed)
    }

    /// Whether no reconcile has a permit.
    pub fn is_idle(&self) -> bool {
        let permits = &self.0.permits;
        permits.free.available_permits() == permits.all.load(Relaxed)
    }

    /// Makes reconciles until `stop`, then lets those under way finish.
    pub async fn run<C: Controller>(
        &self,
        shared: &Arc<C::Shared>,
        concurrency: usize,
        stop: &CancellationToken,
    ) {
        let permits = &self.0.permits;
        permits.all.store(concurrency, Relaxed);
        permits.free.add_permits(concurrency);
        let mut tasks = JoinSet::new();
        loop {
            for (key, notify) in std::mem::take(&mut *self.0.new_keys.lock()) {
                let permit = Permit {
                    permits: permits.clone(),
                    held: None,
                };
                let worker = Worker {
                    queue: self.0.clone(),
                    key,
                    notify,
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
    notify: Arc<Notify>,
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
        loop {
            let turn = async {
                limit.acquire().await;
                self.permit.take().await;
            };
            if self.stop.run_until_cancelled(turn).await.is_none() {
                return;
            }
            self.take_notification();
            let requeue = self.reconcile(&mut controller, &shared).await;
            let pause = requeue.pause(failures);
            failures = match requeue {
                Requeue::Never | Requeue::After(_) => 0,
                Requeue::Backoff | Requeue::SlowBackoff => failures.saturating_add(1),
            };
            let is_done = requeue == Requeue::Never;
            if is_done {
                controller = C::default();
            }
            tokio::select! {
                () = self.stop.cancelled() => return,
                () = self.notify.notified() => failures = 0,
                () = sleep(pause), if !is_done => {}
                // A new task would start with a full bucket, so this one stays until its own is full.
                () = sleep_until(limit.full_at), if is_done => {
                    if self.retire() {
                        return;
                    }
                }
            }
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
        self.permit.held = None;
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

    fn take_notification(&self) -> bool {
        self.notify.notified().now_or_never().is_some()
    }

    /// Gives the object up, unless a request has just come in.
    fn retire(&self) -> bool {
        let mut notifiers = self.queue.notifiers.lock();
        !self.take_notification() && notifiers.remove(&self.key).is_some()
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

    #[derive(Default)]
    struct ByName;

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
                "costly" => return Ok(Requeue::SlowBackoff),
                "eager" => return Ok(Requeue::After(Duration::ZERO)),
                "panicking" => panic!("on purpose"),
                _ => {}
            }
            Ok(Requeue::Never)
        }
    }

    /// Runs a queue with one place for three seconds, with triggers at the given milliseconds.
    async fn reconciles(triggers: &[(u64, &str)]) -> String {
        let (queue, stop) = (Queue::default(), CancellationToken::new());
        let log = Arc::new(Log(Instant::now(), Mutex::default()));
        let script = async {
            for &(at, name) in triggers {
                tokio::time::sleep_until(log.0 + Duration::from_millis(at)).await;
                queue.trigger(Key::new("", name));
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
