//! Talking to one Kubernetes cluster, be it the management cluster or a workload cluster.

mod apply;
mod change_set;
mod compare;
mod connection;
mod contest;
mod discovery;
mod fields;
mod health;
mod in_flight;
mod inventory;
mod kubeconfig;
mod lookup;
mod marks;
mod object;
mod observe;
mod order;
mod outcome;
mod patch;
mod prune;
mod refusal;
mod report;
mod takeover;
mod target;
mod throttle;
mod write;

pub use apply::{OnImmutable, apply, dry_run};
pub use change_set::{Change, ChangeSet, Drift, KeepReason, OnDrift};
pub use compare::{Comparison, LiveObjects, try_write};
pub use connection::{Connection, Error, Path, describe};
pub use discovery::{Discovery, Kind};
pub use fields::{FieldPath, FieldSet, content, differences, merge_patch};
pub use health::{Completion, completion};
pub use inventory::{Entry, Inventory};
pub use kubeconfig::connect;
pub use lookup::{Answered, LiveLookup, Query};
pub use marks::{FIELD_MANAGER, has_our_label};
pub use object::{
    Desired, ObjectId, Resolved, Unresolved, resolve, resolve_parts,
};
pub use observe::{Observation, observe, resource_version};
pub use outcome::{Effect, Outcome};
pub use prune::{is_ours, is_protected, prune, remove_now, would_prune};
pub use refusal::Refusal;
pub use report::{
    check, losses, sorted_lines, status_line, status_lines, terminating,
};
pub use takeover::take_over;
pub use target::Target;
