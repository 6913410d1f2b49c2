//! The addon engine: brings one workload cluster to a revision, and keeps it there.
//!
//! [`sync()`] runs one reconcile. It takes a [`Request`] with a [`Goal`], and returns a
//! [`Summary`]. It uses these folders:
//!
//! - `workload` connects to the workload cluster.
//! - `state` loads and saves the state Secret.
//! - `observe` checks the live objects for drift and health, and builds the summary.
//! - `plan` decides which task comes next.
//! - `render` renders a chart, and keeps its generated keys and passwords stable.
//! - `apply` writes and prunes objects, runs Helm hooks, and reverts a failed trial.
//! - `proof` finds out whether an update's revision really runs, with its `scope` and each `metric`.
//!
//! `dry_run` shows what a revision would change, without applying it.
//! `deletion` cleans up a cluster whose Cluster is being deleted.
//! `eject` gives the charts to Helm.
//!
//! A revision is a release with its stack's settings. In a trial, a rollout applies a revision's
//! addons before it changes the Cluster, so that they can still be reverted.
//!
//! The engine has no work queue and writes no status. The controller does that.

mod apply;
mod deletion;
mod dry_run;
mod eject;
mod goal;
mod metric;
mod observe;
mod plan;
mod proof;
mod render;
mod request;
mod scope;
mod state;
mod sync;
mod workload;

pub use deletion::cleanup::clean_up;
pub use deletion::leftovers::Leftovers;
pub use deletion::stage::{StageSummary, run_deletion_stage};
pub use deletion::survey::Survey;
pub use dry_run::compare::compare_releases;
pub use dry_run::predict::change::{ObjectChange, Verb};
pub use dry_run::predict::fields::FieldChange;
pub use dry_run::predict::predict;
pub use dry_run::preflight::preflight;
pub use dry_run::preview::{Difference, Preview, Proposal, preview};
pub use dry_run::tenants::{check_deferred, check_tenants};
pub use eject::{EjectedChart, Ejection, plan_ejection};
pub use goal::{ClusterMove, Demands, Goal, LabelChanges, NewPods, SyncMode};
pub use metric::Metric;
pub use observe::assess::LACKS_PROOF;
pub use observe::observations::SyncState;
pub use observe::pod_watch::Streak;
pub use observe::summary::{Assessment, Summary};
#[cfg(test)]
pub use plan::fixture::choose_db;
pub use render::cache::Cache;
pub use render::extra::{download_extra, fetch_extra};
pub use render::values::Secrets;
pub use request::{Releases, Request, Services, Settings, Subject};
pub use state::name::{cluster_for, key_for};
pub use state::revision::{History, ReleaseOrigin, Revision};
pub use state::store::{Store, Stored, read_state};
pub use state::{Phase, State};
pub use sync::sync;
pub use workload::session::Session;
pub use workload::{Kubeconfig, Workload};
