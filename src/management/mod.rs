//! Reading the management cluster: Clusters, what they refer to, and Secrets.

mod client;
mod reader;

pub use client::{Context, DISCOVERY_MAX_AGE, Management, capi_kind, cluster_kind};
pub use reader::{Reader, Track};
