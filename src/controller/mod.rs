//! The three controllers, and what they share.
//!
//! Each is level-triggered: a pass reads its object afresh, decides, acts and writes status once.
//! Watches only say when a pass is worth making.

mod addon;
mod admission;
mod capi;
mod census;
mod conditions;
mod content;
mod interests;
mod leader;
mod metrics;
mod mirror;
mod no_effect;
mod operator;
mod outcome;
mod problem;
mod processor;
mod provider;
mod queue;
mod release;
mod report;
mod scope;
mod stack;
mod triggers;

use std::sync::Arc;
use std::time::Duration;

pub use addon::{Difference, Holdup, Preview, holdup, key_for as addon_key, preview};
pub use admission::objection;
pub use capi::{ClusterView, cluster_kind, key_of as cluster_key};
pub use leader::Election;
pub use operator::{Operator, Settings};
pub use queue::Key;
pub use release::ClassPolicy;
pub use scope::{LabelSelector, Scope};
use tokio_util::sync::CancellationToken;

/// How long passes that are under way may go on after a stop is asked for.
const GRACE: Duration = Duration::from_secs(5);

/// Runs the controllers until `stop`. Dropping the future ends every pass at once.
pub async fn run(operator: Arc<Operator>, stop: CancellationToken) {
    operator.metrics.lead();
    let controllers = async {
        if stop.run_until_cancelled(operator.synced()).await.is_none() {
            return;
        }
        release::protect_pinned(&operator);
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
        () = overdue => tracing::warn!("stopping with passes under way; the next start finishes them"),
        () = triggers::watch(&operator) => {}
        () = processor::make_spare_keys(&operator) => {}
    }
}
