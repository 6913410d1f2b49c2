//! The ClusterStackRelease controller: downloads a release, pins it and applies its class.

mod acceptance;
mod class;
mod extras;
mod handover;
mod handover_copy;
mod inventory;
mod provider;
mod reconcile;
mod removal;
mod sharing;
mod sync;
mod upstream;

pub use handover_copy::{original_of, owners_of_original, read_copy, read_release_or_copy};
pub use inventory::{applied_values, was_applied};
pub use reconcile::{Releases, protect_pinned};
pub use sharing::may_share_across_namespaces;
