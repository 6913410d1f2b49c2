//! Staged rollouts, as pure functions of what is observed and the time. Nothing here does I/O.
//!
//! There are two decisions. [`plan`] decides for a whole `fleet` which clusters start next, and
//! gives each a `ClusterUpdate`, which is stored on its ClusterAddon. [`decide`] decides for one
//! cluster which revision it gets and how its `update` goes on, in whichever shard has that cluster.

mod catalog;
mod commit;
#[cfg(test)]
mod fixture;
mod fleet;
mod namespace;
mod policy;
pub mod preview;
mod progress;
mod route;
mod signing;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
mod update;
mod verdict;
mod window;

pub use catalog::Catalog;
pub use commit::{awaiting_commit, refuse_write};
pub use fleet::Fleet;
pub use fleet::forecast::{Forecast, forecast};
pub use fleet::member::{AddonFacts, Member};
pub use fleet::planner::{Plan, plan};
pub use fleet::state::ClusterState;
pub use namespace::Namespace;
pub use policy::Policy;
pub use progress::Progress;
pub use route::Position;
pub use signing::SigningKey;
pub use update::decide::{Action, Attempt, Finding, Observed, SyncResult, blocks_upgrade, decide};
pub use update::events::update_events;
pub use update::policy::UpdatePolicy;
pub use update::record::Record;
pub use update::revision::{ChosenGoal, ClassRevision};
pub use update::state::{ClusterUpdate, UpdatePhase};
pub use update::stopwatch::{Clock, Stopwatch};
pub use update::stored::StoredUpdate;
pub use verdict::Verdict;
