//! One cluster's decision: which revision it gets, and how its update goes on.
//!
//! [`decide`](decide::decide) is the only way in. It takes what the rollouts say as a `policy`,
//! moves the update's `state` along its `transition`s, and chooses the `revision`.

pub mod decide;
pub mod events;
pub mod guard;
pub mod policy;
pub mod record;
pub mod revision;
pub mod state;
pub mod stopwatch;
pub mod stored;
#[cfg(test)]
mod tests;
mod transition;
