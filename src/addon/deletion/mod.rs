//! The work in a workload cluster whose Cluster is being deleted.
//!
//! - `survey` lists the load balancers and volumes that the cloud has for the cluster.
//! - `cleanup` deletes those that `cleanupOnDelete` asks for.
//! - `stage` then runs the release's `BeforeClusterDelete` stage, which may delete the cloud controller.
//! - `leftovers` names what stays.

pub mod cleanup;
pub mod leftovers;
pub mod stage;
pub mod survey;
