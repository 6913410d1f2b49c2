//! The management cluster: reading Clusters, what they refer to and Secrets, and storing content.

mod bans;
mod client;
pub mod content;
mod context;
mod newer_releases;
mod reader;
mod references;

pub use bans::Bans;
pub use client::{DISCOVERY_MAX_AGE, Management, capi_kind, cluster_kind};
pub use context::Context;
pub use newer_releases::NewerReleases;
pub use reader::{Reader, Track};
