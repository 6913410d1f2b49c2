//! The addon engine: brings one workload cluster to a revision, and keeps it there.
//!
//! [`sync`] asks the `plan` for one task after another. For a `chart` it renders, adopts what the
//! state lacks, takes the change set and has the `writer` carry it out between the `hooks`. What
//! it saw is collected in `observations`, and returned as a `summary`.
//!
//! It knows nothing of queues or of writing status.

mod adopt;
mod ahead;
mod assess;
mod blockers;
mod cache;
mod chart;
mod consent;
mod drift_policy;
mod extra;
mod generated;
mod held;
mod hooks;
mod inherited;
mod inputs;
mod irreversible;
mod link;
mod migrate;
mod name;
mod observations;
mod observe;
mod plan;
mod preflight;
mod preview;
mod remove;
mod render;
mod renewed;
mod request;
mod revert;
mod revision;
mod shared_text;
mod state;
mod store;
mod summary;
mod sync;
mod upgrade;
mod values;
mod wait;
mod warnings;

mod workload;
mod writer;

pub use cache::Cache;
pub use extra::{download_extra, fetch_extra};
pub use link::Link;
pub use name::{cluster_for, key_for};
pub use observations::SyncState;
pub use preflight::preflight;
pub use preview::{Difference, Preview, Proposal, preview};
pub use request::{Course, Releases, Request, Settings};
pub use revision::{History, Origin, Revision};
pub use state::{Phase, State};
pub use store::{Store, Stored, read_state};
pub use summary::{Assessment, Summary};
pub use sync::sync;
pub use workload::{Kubeconfig, Workload};
