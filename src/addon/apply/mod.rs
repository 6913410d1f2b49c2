//! Changes a workload cluster: adopts, writes and prunes a chart's objects, runs its Helm hooks,
//! and reverts a failed trial.

pub mod adopt;
pub mod blockers;
pub mod chart;
pub mod copies;
pub mod delete_hooks;
pub mod evict;
pub mod helm;
pub mod hooks;
pub mod pause_check;
pub mod previous_revision;
pub mod remove;
pub mod renewed;
pub mod revert;
mod software;
pub mod writer;
