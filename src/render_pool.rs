//! Runs renders off the async threads, one for each core, and within one memory budget.
//!
//! Nobody knows what a render needs until it has run. So it is tried in a lane with a small limit,
//! and again in the next lane if it outgrows that. Large renders wait only for each other.

use std::num::NonZero;
use std::sync::LazyLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::limits::{self, Limits};
use crate::problem::Problem;
use crate::reason::Reason;

/// More renders than cores are no faster, and each holds its memory for longer.
static CORES: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, NonZero::get)));
/// After this time, a render that loops or waits for a lookup lets the next render start.
const TURN: Duration = Duration::from_millis(750);

/// Together they take 512 MiB more than `--max-render-memory`.
static LANES: [Lane; 3] = [
    Lane::new(32, 8 << 20),
    Lane::new(4, 64 << 20),
    Lane::new(1, u64::MAX),
];

/// Limits how many reconciles may give up their permits while they wait for a lane with more
/// memory. The rest keep their permits, or a rollout of a large chart would start on all clusters
/// at once.
static ASIDE: Semaphore = Semaphore::const_new(64);

struct Lane {
    places: Semaphore,
    /// What a render in each place may allocate.
    bytes: u64,
}

impl Lane {
    const fn new(places: usize, bytes: u64) -> Self {
        let places = Semaphore::const_new(places);
        Self { places, bytes }
    }
}

/// One reconcile's share of the budget. It keeps a place in a wider lane until it is dropped,
/// because what a large render returns is large too.
#[derive(Default)]
pub struct RenderRoom {
    kept: Mutex<Option<(usize, SemaphorePermit<'static>)>>,
    is_waiting: AtomicBool,
    aside: Mutex<Option<SemaphorePermit<'static>>>,
}

impl RenderRoom {
    /// Calls `render` with increasing limits, until the render fits or the limits reach `limits`.
    pub async fn render<T: Send + 'static>(
        &self,
        limits: &Limits,
        mut render: impl FnMut(&Limits) -> T + Send + 'static,
    ) -> Result<T, Problem> {
        let kept = self.kept.lock().as_ref().map(|(lane, _)| *lane);
        let mut lane = kept.unwrap_or(0);
        loop {
            let mut place = None;
            if kept != Some(lane) {
                self.is_waiting.store(lane > 0, Relaxed);
                place = LANES[lane].places.acquire().await.ok();
                self.is_waiting.store(false, Relaxed);
            }
            let narrowed = limits.narrowed_to(LANES[lane].bytes);
            let is_last = narrowed == *limits;
            let attempt = off_thread(move || {
                let (result, has_outgrown) = limits::detect_outgrowing(|| render(&narrowed));
                if has_outgrown && !is_last {
                    Err(render)
                } else {
                    Ok(result)
                }
            });
            match attempt.await? {
                Err(again) => (render, lane) = (again, lane + 1),
                Ok(result) => {
                    if let Some(place) = place.filter(|_| lane > 0) {
                        *self.kept.lock() = Some((lane, place));
                    }
                    return Ok(result);
                }
            }
        }
    }

    /// Whether a render waits for a wider lane, and other work should go ahead meanwhile.
    pub fn steps_aside(&self) -> bool {
        let mut aside = self.aside.lock();
        if aside.is_none() && self.is_waiting.load(Relaxed) {
            *aside = ASIDE.try_acquire().ok();
        }
        aside.is_some()
    }
}

/// Runs the work off the async threads.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, Problem> {
    let core = CORES.acquire().await;
    let mut running = spawn_blocking(work);
    let prompt = timeout(TURN, &mut running).await;
    drop(core);
    let done = match prompt {
        Ok(done) => done,
        Err(_) => running.await,
    };
    done.map_err(|_| {
        Problem::retry(
            Reason::InternalError,
            "a render ended unexpectedly; see the operator's log",
        )
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use futures::FutureExt;
    use serde_json::json;

    use super::*;
    use crate::helm::{Generator, Host, Standalone};

    /// Builds a string of so many MiB. Returns the result, and the MiB that each try was allowed.
    async fn build(
        room: &RenderRoom,
        mebibytes: u64,
        limits: Limits,
    ) -> (Result<String, String>, Vec<u64>) {
        let source = format!("{{{{ repeat {} \"x\" | len }}}}", mebibytes << 20);
        let template = Standalone::parse("t", &source).unwrap();
        let tries = Arc::new(Mutex::new(Vec::new()));
        let noted = tries.clone();
        let printed = room.render(&limits, move |limits| {
            noted.lock().push(limits.render_alloc_bytes >> 20);
            let mut generator = Generator::fresh(jiff::Timestamp::now());
            let printed = template.render(
                &json!({}),
                &mut Host {
                    generator: &mut generator,
                    lookup: None,
                },
                limits,
            );
            printed.map(|it| it.text).map_err(|it| it.to_string())
        });
        (printed.await.unwrap(), tries.lock().clone())
    }

    #[tokio::test]
    async fn a_render_gets_the_lane_that_it_needs_and_large_ones_take_turns() {
        let limits = Limits {
            render_alloc_bytes: 200 << 20,
            ..Limits::default()
        };
        let (first, second) = (RenderRoom::default(), RenderRoom::default());
        assert_eq!(
            build(&first, 1, limits).await,
            (Ok("1048576".into()), vec![8])
        );
        let (refused, tries) = build(&first, 300, limits).await;
        assert!(refused.unwrap_err().contains("the limit of 200 MiB"));
        assert_eq!(tries, [8, 64, 200]);
        assert_eq!(build(&first, 1, limits).await.1, [200]);

        assert_eq!(build(&second, 10, limits).await.1, [8, 64]);
        let mut large = Box::pin(build(&second, 70, limits));
        while !second.steps_aside() {
            assert!((&mut large).now_or_never().is_none());
            tokio::task::yield_now().await;
        }
        let waiting = || RenderRoom {
            is_waiting: true.into(),
            ..RenderRoom::default()
        };
        let crowd = [(); 100].map(|()| waiting());
        assert_eq!(crowd.iter().filter(|it| it.steps_aside()).count(), 63);
        drop(first);
        assert_eq!(large.await, (Ok("73400320".into()), vec![64, 200]));
    }
}
