//! Waiting for a state of affairs.

use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};

/// Generous, because only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(90);

/// Tries `check` until it succeeds. Its error says what it saw instead, and the last one is shown.
#[track_caller]
pub fn eventually<T>(what: &str, check: impl FnMut() -> Result<T, String>) -> T {
    eventually_after(Duration::ZERO, what, check)
}

/// The same, for something that is known to take up to `delay`.
#[track_caller]
pub fn eventually_after<T>(
    delay: Duration,
    what: &str,
    mut check: impl FnMut() -> Result<T, String>,
) -> T {
    let patience = patience() + delay;
    let start = Instant::now();
    loop {
        match check() {
            Ok(value) => return value,
            Err(seen) if start.elapsed() > patience => {
                panic!("waited {patience:?} for {what}, and last saw:\n{seen}")
            }
            Err(_) => thread::sleep(
                (start.elapsed() / 8).clamp(Duration::from_millis(20), Duration::from_millis(250)),
            ),
        }
    }
}

/// `TEST_PATIENCE`, in seconds, makes failures quicker or a slow machine pass.
fn patience() -> Duration {
    std::env::var("TEST_PATIENCE").map_or(PATIENCE, |seconds| {
        Duration::from_secs(seconds.parse().expect("TEST_PATIENCE is whole seconds"))
    })
}

/// Runs a future on a runtime that outlives every test, so that tests can be plain functions and
/// share servers and connections.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_multi_thread()
            .worker_threads(2)
            .enable_all()
            .build()
            .expect("start a runtime")
    });
    RUNTIME.block_on(future)
}
