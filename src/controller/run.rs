//! Running the controllers and their watches.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::operator::Operator;
use super::{addon, release, rollout, spare_keys, stack, stored_content, triggers};

/// How long reconciles that are under way may go on after a stop is asked for.
const GRACE: Duration = Duration::from_secs(5);

/// Runs the controllers until `stop`. Dropping the future ends every reconcile at once.
pub async fn run(operator: Arc<Operator>, stop: CancellationToken) {
    operator.metrics.lead();
    let controllers = async {
        if stop.run_until_cancelled(operator.synced()).await.is_none() {
            return;
        }
        release::protect_pinned(&operator.releases, &operator.sources);
        triggers::suspect_missing_addons(&operator);
        triggers::order_first_reconciles(&operator);
        tracing::info!("controllers started");
        let settings = &operator.settings;
        tokio::join!(
            operator
                .stack_queue
                .run::<stack::Stacks>(&operator, settings.stack_concurrency, &stop),
            operator.release_queue.run::<release::Releases>(
                &operator,
                settings.release_concurrency,
                &stop
            ),
            (operator.rollout_queue).run::<rollout::Rollouts>(
                &operator,
                settings.stack_concurrency,
                &stop
            ),
            operator
                .addon_queue
                .run::<addon::Addons>(&operator, settings.addon_concurrency, &stop),
        );
    };
    let overdue = async {
        stop.cancelled().await;
        tokio::time::sleep(GRACE).await;
    };
    tokio::select! {
        () = controllers => {}
        () = overdue => tracing::warn!("stopping with reconciles under way; the next start finishes them"),
        () = triggers::watch(&operator) => {}
        () = rollout::watch(&operator) => {}
        () = stored_content::collect(&operator) => {}
        () = spare_keys::make_spare_keys(&operator) => {}
    }
}
