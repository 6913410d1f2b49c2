//! Talking to one Kubernetes cluster, be it the management cluster or a workload cluster.

mod apply;
mod connection;
mod discovery;
mod drift;
mod inventory;
mod kubeconfig;
mod lookup;
mod object;
mod order;
mod prune;

pub use apply::{Action, Change, apply, dry_run};
pub use connection::{Connection, Error, Path, describe};
pub use discovery::{Discovery, Kind};
pub use drift::drifted;
pub use inventory::{Entry, Inventory, digest};
pub use kubeconfig::connect;
pub use lookup::LiveLookup;
pub use object::{Desired, ObjectId, Resolved, Unresolved, UnresolvedCause, resolve};
pub use prune::prune;

/// The field manager of every write.
pub const FIELD_MANAGER: &str = "clusterstack";

/// The label, and its value, that marks an object as applied by this operator or the Go operator.
const OWNED_LABEL: (&str, &str) = ("clusterstack.x-k8s.io/instance", "owned");

/// Requests that one operation keeps under way to one API server.
const REQUESTS_AT_ONCE: usize = 8;
