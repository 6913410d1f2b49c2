//! When each object gets its next pass.
//!
//! `kube`'s own controller keeps a pass's place for as long as the pass lasts, so a few dead
//! clusters would take all places. Here a pass gives its place up while it waits for one.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::problem::{Next, Problem};
use crate::cluster::Connection;

/// How long a pass waits for an outside party before it lets another pass go ahead.
const PATIENCE: Duration = Duration::from_millis(500);
/// The same in the middle of the work, where a pass does not take a place again.
const SILENCE: Duration = Duration::from_secs(3);
const FIRST_RETRY: Duration = Duration::from_millis(250);
const LAST_RETRY: Duration = Duration::from_mins(1);
const LAST_SLOW_RETRY: Duration = Duration::from_mins(15);
/// An object gets so many passes in quick succession, and after those one per `PASS_INTERVAL`.
const BURST: u32 = 20;
const PASS_INTERVAL: Duration = Duration::from_millis(500);

/// The namespace and name of an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(namespace: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    pub fn of(metadata: &ObjectMeta) -> Self {
        Self::new(
            metadata.namespace.clone().unwrap_or_default(),
            metadata.name.clone().unwrap_or_default(),
        )
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// When to make the next pass if nothing asks for one sooner.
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
    pub fn at(time: Timestamp) -> Self {
        let left = Duration::try_from(Timestamp::now().duration_until(time)).unwrap_or_default();
        Self::After(left + Duration::from_secs(1))
    }

    /// How long to pause when the passes before this one have failed so many times in a row.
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

/// Makes the passes over one object. Its value is what it remembers between them, and may be lost at any time.
pub trait Controller: Default + Send + 'static {
    const KIND: &str;
    type Shared: Observe + Send + Sync + 'static;

    fn pass(
        &mut self,
        shared: &Self::Shared,
        key: &Key,
        place: &mut Place,
    ) -> impl Future<Output = Result<Requeue, Problem>> + Send;
}

/// Is told of each pass.
pub trait Observe {
    fn passed(&self, kind: &'static str, requeue: Requeue, took: Duration);
}

/// A pass's place among those that may work at once.
pub struct Place {
    places: Arc<Places>,
    held: Option<OwnedSemaphorePermit>,
}

/// The places of one queue. It has none until it runs.
struct Places {
    free: Arc<Semaphore>,
    all: AtomicUsize,
    waiting: AtomicUsize,
}

impl Default for Places {
    fn default() -> Self {
        Self {
            free: Arc::new(Semaphore::new(0)),
            all: AtomicUsize::new(0),
            waiting: AtomicUsize::new(0),
        }
    }
}

impl Place {
    async fn take(&mut self) {
        // This is cut short only when the queue stops, after which the count means nothing.
        self.places.waiting.fetch_add(1, Relaxed);
        self.held = self.places.free.clone().acquire_owned().await.ok();
        self.places.waiting.fetch_sub(1, Relaxed);
    }

    /// Awaits a source or a workload cluster, without holding up other passes if it is slow.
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

    /// Awaits work on a cluster, and lets another pass go ahead if the cluster falls silent.
    pub async fn while_heard<T>(
        &mut self,
        cluster: &Connection,
        work: impl Future<Output = T>,
    ) -> T {
        let mut work = pin!(work);
        while cluster.silence() < SILENCE {
            if let Ok(done) = timeout(PATIENCE, &mut work).await {
                return done;
            }
        }
        self.held = None;
        work.await
    }
}

/// The objects of one kind that are being looked after. Each has a task, so its passes never overlap.
#[derive(Default)]
pub struct Queue(Arc<Inner>);

#[derive(Default)]
struct Inner {
    bells: Mutex<HashMap<Key, Arc<Notify>>>,
    newcomers: Mutex<Vec<(Key, Arc<Notify>)>>,
    arrival: Notify,
    places: Arc<Places>,
}

impl Queue {
    /// Asks for a pass. Requests that arrive before it begins are served by that one pass.
    pub fn trigger(&self, key: Key) {
        match self.0.bells.lock().entry(key) {
            Entry::Occupied(known) => known.get().notify_one(),
            Entry::Vacant(new) => {
                let key = new.key().clone();
                self.0
                    .newcomers
                    .lock()
                    .push((key, new.insert(Arc::default()).clone()));
                self.0.arrival.notify_one();
            }
        }
    }

    /// How many passes wait for a place.
    pub fn waiting(&self) -> usize {
        self.0.places.waiting.load(Relaxed)
    }

    /// Whether no pass has a place.
    pub fn is_idle(&self) -> bool {
        let places = &self.0.places;
        places.free.available_permits() == places.all.load(Relaxed)
    }

    /// Makes passes until `stop`, then lets those under way finish.
    pub async fn run<C: Controller>(
        &self,
        shared: &Arc<C::Shared>,
        concurrency: usize,
        stop: &CancellationToken,
    ) {
        let places = &self.0.places;
        places.all.store(concurrency, Relaxed);
        places.free.add_permits(concurrency);
        let mut tasks = JoinSet::new();
        loop {
            for (key, bell) in std::mem::take(&mut *self.0.newcomers.lock()) {
                let place = Place {
                    places: places.clone(),
                    held: None,
                };
                let tender = Tender {
                    queue: self.0.clone(),
                    key,
                    bell,
                    place,
                    stop: stop.clone(),
                };
                tasks.spawn(tender.tend::<C>(shared.clone()));
            }
            tokio::select! {
                () = stop.cancelled() => break,
                () = self.0.arrival.notified() => {}
                Some(_) = tasks.join_next() => {}
            }
        }
        while tasks.join_next().await.is_some() {}
    }
}

/// A token bucket for one object's passes. It also slows a pass whose own write triggers the next.
struct RateLimit {
    full_at: Instant,
}

impl RateLimit {
    async fn acquire(&mut self) {
        let now = Instant::now();
        self.full_at = self.full_at.max(now) + PASS_INTERVAL;
        let wait = (self.full_at - now).saturating_sub(PASS_INTERVAL * BURST);
        if !wait.is_zero() {
            sleep(wait).await;
        }
    }
}

/// The task of one object.
struct Tender {
    queue: Arc<Inner>,
    key: Key,
    bell: Arc<Notify>,
    place: Place,
    stop: CancellationToken,
}

impl Tender {
    async fn tend<C: Controller>(mut self, shared: Arc<C::Shared>) {
        let mut controller = C::default();
        let mut failures = 0;
        let mut limit = RateLimit {
            full_at: Instant::now(),
        };
        loop {
            let turn = async {
                limit.acquire().await;
                self.place.take().await;
            };
            if self.stop.run_until_cancelled(turn).await.is_none() {
                return;
            }
            self.was_rung();
            let requeue = self.pass(&mut controller, &shared).await;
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
                () = self.bell.notified() => failures = 0,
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

    async fn pass<C: Controller>(&mut self, controller: &mut C, shared: &C::Shared) -> Requeue {
        let began = Instant::now();
        let span = tracing::error_span!("pass", kind = C::KIND, object = %self.key);
        // Boxed, so that an object at rest does not hold the memory of a pass.
        let pass = Box::pin(
            controller
                .pass(shared, &self.key, &mut self.place)
                .instrument(span.clone()),
        );
        let outcome = AssertUnwindSafe(pass).catch_unwind().await;
        self.place.held = None;
        let requeue = match outcome {
            Ok(Ok(requeue)) => requeue,
            Ok(Err(problem)) => {
                if problem.next != Next::Reread {
                    tracing::warn!(parent: &span, reason = &*problem.reason, error = problem.message, "the pass failed");
                }
                Requeue::Backoff
            }
            Err(_) => {
                tracing::error!(parent: &span, "the pass panicked");
                Requeue::Backoff
            }
        };
        tracing::debug!(parent: &span, took = ?began.elapsed(), ?requeue, "pass done");
        shared.passed(C::KIND, requeue, began.elapsed());
        requeue
    }

    fn was_rung(&self) -> bool {
        self.bell.notified().now_or_never().is_some()
    }

    /// Gives the object up, unless a request has just come in.
    fn retire(&self) -> bool {
        let mut bells = self.queue.bells.lock();
        !self.was_rung() && bells.remove(&self.key).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each pass, as its object's name and the millisecond that it began.
    struct Log(Instant, Mutex<Vec<String>>);

    impl Observe for Log {
        fn passed(&self, _: &'static str, _: Requeue, _: Duration) {}
    }

    #[derive(Default)]
    struct ByName;

    impl Controller for ByName {
        const KIND: &str = "Test";
        type Shared = Log;

        async fn pass(
            &mut self,
            log: &Log,
            key: &Key,
            place: &mut Place,
        ) -> Result<Requeue, Problem> {
            log.1
                .lock()
                .push(format!("{}@{}", key.name, log.0.elapsed().as_millis()));
            match key.name.as_str() {
                "busy" => sleep(Duration::from_secs(1)).await,
                "stuck" => place.while_waiting(sleep(Duration::from_secs(1))).await,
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
    async fn passes(triggers: &[(u64, &str)]) -> String {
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
    async fn requests_during_a_pass_give_one_more() {
        assert_eq!(
            passes(&[(0, "busy"), (10, "busy"), (20, "busy")]).await,
            "busy@0 busy@1000"
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_pass_that_waits_lets_others_go_ahead() {
        assert_eq!(
            passes(&[(0, "busy"), (10, "quick")]).await,
            "busy@0 quick@1000"
        );
        assert_eq!(
            passes(&[(0, "stuck"), (10, "quick")]).await,
            "stuck@0 quick@500"
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_pass_that_asks_for_no_pause_gets_one() {
        let made = passes(&[(0, "eager")]).await;
        assert!(made.starts_with("eager@0 eager@250 eager@500 "), "{made}");
    }

    #[tokio::test(start_paused = true)]
    async fn endless_triggers_give_a_burst_and_then_two_passes_a_second() {
        for name in ["gone", "failing", "eager"] {
            let triggers: Vec<_> = (0..2900).map(|at| (at, name)).collect();
            let made = passes(&triggers).await;
            let slowed: Vec<_> = made.split(' ').skip(BURST as usize).take(3).collect();
            assert_eq!(slowed, [500, 1000, 1500].map(|at| format!("{name}@{at}")));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn failures_and_panics_are_retried_ever_more_slowly() {
        assert_eq!(
            passes(&[(0, "costly")]).await,
            "costly@0 costly@250 costly@1250"
        );
        assert_eq!(
            passes(&[(0, "failing")]).await,
            "failing@0 failing@250 failing@750 failing@1750"
        );
        assert_eq!(
            passes(&[(0, "panicking")]).await,
            "panicking@0 panicking@250 panicking@750 panicking@1750"
        );
    }
}
