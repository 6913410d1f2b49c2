//! Finding out what a revision would do to a cluster, without changing it.

pub mod compare;
mod copies;
pub mod irreversible;
pub mod predict;
pub mod preflight;
pub mod preview;
mod setup;
pub mod tenants;
mod unprovable;
