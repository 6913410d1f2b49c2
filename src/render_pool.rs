//! Runs renders off the async threads, one for each core.

use std::num::NonZero;
use std::sync::LazyLock;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::problem::Problem;
use crate::reason::Reason;

/// More renders than cores are no faster, and each holds its memory for longer.
static CORES: LazyLock<Semaphore> =
    LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(1, NonZero::get)));
/// After this, a render that loops or awaits a lookup lets the next one begin.
const TURN: Duration = Duration::from_millis(750);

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
