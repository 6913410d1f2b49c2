//! Reverts a cluster from a revision that a rollout has tried.
//!
//! `snapshot` restores the charts' earlier state from the `RollbackSnapshot`. A normal reconcile
//! then applies the earlier revision with its keys, and prunes what the trial added.
//!
//! The other modules unblock that reconcile: `webhooks` handles webhooks that no longer answer, and
//! `pods` and `configured_pods` replace the pods that no controller would.
//!
//! Once the Cluster is written, only the `late_charts` can still go back.
//!
//! In both cases, the `helm_releases` that the update has adopted go back to Helm.

pub mod configured_pods;
pub mod helm_releases;
pub mod late_charts;
pub mod pods;
pub mod snapshot;
pub mod webhooks;
