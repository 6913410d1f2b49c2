//! Watches on the objects that we have applied to one cluster: one for each kind and namespace.
//!
//! They answer a reconcile's reads, and ask for one when an object's content or health changes.
//! What they cannot vouch for is read directly.

mod budget;
mod events;
mod follower;
mod signal;
mod view;
mod watches;

pub use budget::WatchBudget;
pub use signal::Alarm;
pub use watches::{Coverage, Watches};
