//! The ClusterAddon controller: reads a Cluster and its release, calls the addon engine, and writes status.

mod contact;
mod object;
mod reconcile;
mod revisions;
mod status;
mod upgrade_gate;

pub use reconcile::Addons;
pub use upgrade_gate::{UpgradeGate, upgrade_blocker};
