//! The ClusterStackRollout controller: gathers a fleet from the watches, asks the planner, and issues updates.

mod admission;
mod orders;
mod reconcile;
mod rights;
mod settings;
mod status;
mod triggers;

pub use admission::validate_wave;
pub use reconcile::Rollouts;
pub use triggers::{rollouts_in, rollouts_of, watch};
