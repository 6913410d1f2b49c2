//! Making keys ahead of the certificates that will need them.

use std::time::Duration;

use tokio::task::spawn_blocking;
use tokio::time::sleep;

use super::operator::Operator;

/// An authority and one certificate, which is what most charts ask for.
const KEYS_PER_CLUSTER: usize = 2;
const MAX_SPARE_KEYS: usize = 64;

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
        let keys = operator.settings.addon.spare_keys.clone();
        let is_due = keys.count() < wanted && operator.addon_queue.is_idle();
        if !is_due || spawn_blocking(move || keys.make()).await.is_err() {
            sleep(Duration::from_secs(1)).await;
        }
    }
}
