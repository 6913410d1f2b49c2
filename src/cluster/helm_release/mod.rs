//! Helm's releases in a cluster: their records, and moving their objects between Helm and us.

mod history;
mod ownership;

pub use history::{HelmError, HelmHistory, helm_releases};
pub use ownership::{Handover, HelmManagers, hand_to_helm};
