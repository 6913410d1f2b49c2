//! Objects that the classes of several releases have.

mod objects;
mod others;
mod rule;

pub use objects::{SharedObjects, Verdict};
pub use others::other_releases;
