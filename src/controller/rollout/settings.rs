//! Storing the settings that a rollout keeps for its waves.

use crate::management::content::{Address, ContentStore};
use crate::problem::Problem;
use crate::rollout::Progress;
use crate::tailor::StackSettings;

/// Moves the settings out of the progress into the store, and mends those that are there already.
pub async fn store(
    store: &ContentStore,
    namespace: &str,
    progress: &mut Progress,
    target: &StackSettings,
) -> Result<(), Problem> {
    let earlier: Vec<Address> = progress.stored_settings().collect();
    for (address, settings) in progress.take_settings() {
        let stored = store
            .keep_settings(namespace, address, Some(&settings))
            .await;
        stored.map_err(|it| it.within("storing the stack's settings"))?;
    }
    for address in earlier {
        // Only a new cluster of a waiting wave needs them, and it reports their loss.
        if let Err(problem) = store.keep_settings(namespace, address, Some(target)).await {
            tracing::warn!(error = problem.message, "cannot mend stored settings");
        }
    }
    Ok(())
}
