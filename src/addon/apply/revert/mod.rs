//! Reverts a cluster from a revision that a rollout has tried.
//!
//! `snapshot` restores the charts' earlier state from the `RollbackSnapshot`. A normal reconcile
//! then applies the earlier revision with its keys, and prunes what the trial added.
//!
//! The other modules unblock that reconcile: `webhooks` handles webhooks that no longer answer, and
//! `pods` deletes broken pods that no controller replaces.

pub mod pods;
pub mod snapshot;
pub mod webhooks;
