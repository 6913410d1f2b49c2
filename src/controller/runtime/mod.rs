//! What any controller needs. It knows nothing of our kinds.

mod conditions;
mod dependencies;
mod events;
mod gate;
mod leader;
mod locks;
mod permit;
mod queue;
mod status;
mod store;
mod watch;

pub use conditions::{Conditions, Halt};
pub use dependencies::{DependencyIndex, Dependent};
pub use events::Recorder;
pub use leader::Election;
pub use locks::Locks;
pub use permit::{Cause, Permit};
pub use queue::{Controller, Observe, Queue, Requeue};
pub use status::{Report, Reported, StatusWriter, edit};
pub use store::Store;
pub use watch::{api, typed};
