//! Objects that the classes of several releases have.

mod others;

pub use others::other_releases;
