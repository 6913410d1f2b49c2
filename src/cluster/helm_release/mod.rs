//! Helm's releases in a cluster.

mod history;

pub use history::{HelmError, HelmHistory, helm_releases};
