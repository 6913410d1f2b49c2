//! Talking to one Kubernetes cluster, be it the management cluster or a workload cluster.

mod apply;
mod connection;
mod discovery;
mod drift;
mod health;
mod inventory;
mod kubeconfig;
mod lookup;
mod object;
mod order;
mod prune;
mod pulse;
mod refusal;
mod survey;
mod takeover;
mod throttle;

use futures::{StreamExt, TryStreamExt, stream};

pub use apply::{Action, Change, OnImmutable, apply, dry_run};
pub use connection::{Connection, Error, Path, describe};
pub use discovery::{Discovery, Kind};
pub use drift::{compare, content, keep_live};
pub use health::{Completion, completion};
pub use inventory::{Entry, Inventory, digest};
pub use kubeconfig::connect;
pub use lookup::{Answered, LiveLookup, Query, has_owned_label};
pub use object::{
    Desired, ObjectId, Resolved, Unresolved, UnresolvedCause, resolve, resolve_parts,
};
pub use prune::{prune, remove_now, would_prune};
pub use refusal::Refusal;
pub use survey::{Depth, Presence, Sighting, survey};
pub use takeover::take_over;

/// The field manager of every write.
pub const FIELD_MANAGER: &str = "clusterstack";

/// The label, and its value, that marks an object as applied by this operator or the Go operator.
const OWNED_LABEL: (&str, &str) = ("clusterstack.x-k8s.io/instance", "owned");

/// Requests that one operation keeps under way to one API server.
const REQUESTS_AT_ONCE: usize = 8;

/// Runs requests a few at a time, until the first error. The results keep their order.
async fn together<T>(
    requests: Vec<impl Future<Output = Result<T, Error>>>,
) -> Result<Vec<T>, Error> {
    let answers = stream::iter(requests).buffered(REQUESTS_AT_ONCE);
    answers.try_collect().await
}
