//! What happens to a ClusterAddon while its Cluster is being deleted.
//!
//! - `decide` says whether there is work, and until when. The controller and the hook share it.
//! - `reconcile` makes one `attempt` after another, and has `report` write the status and the events.
//! - `gate` answers Cluster API's hook `BeforeClusterDelete`.
//! - `finalizer` keeps a ClusterAddon that is deleted together with its Cluster.

mod attempt;
mod decide;
pub mod finalizer;
mod gate;
mod reconcile;
mod report;

pub use gate::deletion_hold;
pub use reconcile::{Deletion, Objects};
