//! The addon engine: brings one workload cluster to a revision, and keeps it there.
//!
//! [`sync`] asks the `plan` for one task after another. For a `chart` it renders, adopts what the
//! state lacks, takes the change set and has the `writer` carry it out between the `hooks`. What
//! it saw is collected in `observations`, and returned as a `summary`.
//!
//! It knows nothing of queues or of writing status.

mod apply;
mod dry_run;
mod goal;
mod observe;
mod plan;
mod render;
mod request;
mod state;
mod sync;

mod workload;

pub use dry_run::compare::compare_releases;
pub use dry_run::preflight::preflight;
pub use dry_run::preview::{Difference, Preview, Proposal, preview};
pub use goal::{Goal, LabelChanges, SyncMode};
pub use observe::observations::SyncState;
pub use observe::summary::{Assessment, Summary};
pub use render::cache::Cache;
pub use render::extra::{download_extra, fetch_extra};
pub use request::{Releases, Request, Services, Settings, Subject};
pub use state::name::{cluster_for, key_for};
pub use state::revision::{History, ReleaseOrigin, Revision};
pub use state::store::{Store, Stored, read_state};
pub use state::{Phase, State};
pub use sync::sync;
pub use workload::session::Session;
pub use workload::{Kubeconfig, Workload};
