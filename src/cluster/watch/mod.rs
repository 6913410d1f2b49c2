//! Watches the objects that we have applied to one cluster, with one watch for each kind and
//! namespace.
//!
//! The watches serve a reconcile's reads, and trigger a reconcile when an object's content or
//! health changes. Objects without a current watch are read directly.

mod budget;
mod events;
mod follower;
mod signal;
mod view;
mod watches;

pub use budget::WatchBudget;
pub use signal::Alarm;
pub use watches::{Coverage, Watches};
