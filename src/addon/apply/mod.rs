//! Writing and deleting the objects of a chart in a workload cluster.

pub mod adopt;
pub mod blockers;
pub mod chart;
pub mod hooks;
pub mod pause_check;
pub mod previous_revision;
pub mod remove;
pub mod renewed;
pub mod revert;
pub mod writer;
