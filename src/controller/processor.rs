//! Work that takes the processor for long: renders, and making keys for them.

use std::num::NonZero;
use std::sync::LazyLock;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::Operator;
use super::problem::Problem;

/// More renders than cores are no faster, and each holds its memory for longer.
static CORES: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, NonZero::get)));
/// After this, a render that loops or awaits a lookup lets the next one begin.
const TURN: Duration = Duration::from_millis(750);

/// An authority and one certificate, which is what most charts ask for.
const KEYS_PER_CLUSTER: usize = 2;
const MAX_SPARE_KEYS: usize = 64;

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
            "InternalError",
            "a render ended unexpectedly; see the operator's log",
        )
    })
}

/// Makes keys for the Clusters whose control planes are coming up, while no addon is being worked on.
pub async fn make_spare_keys(operator: &Operator) {
    loop {
        let coming = operator.clusters.keys(|_, cluster| {
            !(cluster.initialized || cluster.paused || cluster.deleting)
                && operator.settings.scope.covers(&cluster.labels)
                && (cluster.release.as_ref())
                    .is_some_and(|key| operator.releases.get(key).is_some())
        });
        let wanted = MAX_SPARE_KEYS.min(coming.len() * KEYS_PER_CLUSTER);
        let keys = operator.spare_keys.clone();
        let is_due = keys.count() < wanted && operator.addon_queue.is_idle();
        if !is_due || spawn_blocking(move || keys.make()).await.is_err() {
            sleep(Duration::from_secs(1)).await;
        }
    }
}
