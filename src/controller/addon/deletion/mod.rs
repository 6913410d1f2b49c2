//! What happens to a ClusterAddon while its Cluster is being deleted.
//!
//! - `decide` says whether there is work, and until when. The controller and the hook share it.
//!   It goes by the ClusterAddon's `terms`, and by the setting that is `inherited` from the stack.
//! - `reconcile` makes one `attempt` after another, and has `report` write the status and the events.
//! - `gate` answers Cluster API's hook `BeforeClusterDelete`.
//! - `finalizer` keeps a ClusterAddon that is deleted together with its Cluster.

mod attempt;
mod decide;
pub mod finalizer;
mod gate;
pub mod inherited;
mod reconcile;
mod report;
mod terms;

pub use gate::deletion_hold;
pub use reconcile::{Deletion, Objects};
pub use terms::Terms;
