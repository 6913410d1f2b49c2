//! The ClusterStack controller: resolves a stack into ClusterStackReleases.

mod listing;
mod moving;
mod owning;
mod plan;
mod proposal;
mod provider;
mod reconcile;
mod status;

pub use proposal::StackProposal;
pub use reconcile::Stacks;
