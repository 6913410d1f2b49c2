//! `make bench-scale`: many clusters, distant clusters, many releases and large renders.

pub mod cilium;
mod estate;
pub mod memory;
pub mod pods;
pub mod repair;
pub mod rollout;
pub mod wires;

use std::time::Duration;

/// The time of a round trip between two continents.
const DISTANCE: Duration = Duration::from_millis(125);

const WATCHED: &str = r#"workload_clusters{mode="watched"}"#;
