//! The ClusterAddon controller: reads a Cluster and its release, calls the addon engine, and writes status.

mod contact;
mod deletion;
mod dry_run;
mod eject;
mod health;
mod memory;
mod object;
mod reconcile;
mod references;
mod rehearsal;
mod revisions;
mod status;
mod unmanaged;
mod update;
mod upgrade_gate;
mod work;

pub use deletion::{Terms, deletion_hold};
pub use eject::Ejector;
pub use reconcile::{Addons, cluster_for};
pub use rehearsal::Rehearsal;
pub use upgrade_gate::{UpgradeGate, upgrade_blocker};
