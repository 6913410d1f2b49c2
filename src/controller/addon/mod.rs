//! The ClusterAddon controller: reads a Cluster and its release, calls the addon engine, and writes status.

mod contact;
mod guide;
mod object;
mod reconcile;
mod rehearsal;
mod revisions;
mod status;
mod upgrade_gate;
mod work;

pub use reconcile::Addons;
pub use rehearsal::dry_run_upgrade;
pub use upgrade_gate::{UpgradeGate, upgrade_blocker};
