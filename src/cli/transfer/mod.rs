//! The commands that list, download and copy releases.

pub mod list;
pub mod mirror;
pub mod pull;
