//! Objects that the classes of several releases have.

mod objects;
mod others;
mod rule;

pub use objects::{SharedObjects, Verdict};
pub use others::{may_share_across_namespaces, other_releases};
