//! What is asked for one Cluster, and what came of it.

use std::path::PathBuf;

use crate::key::Key;

/// A Cluster that is to get another class, version or both.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    pub cluster: Key,
    pub from: Topology,
    pub to: Topology,
    /// Whether no other Cluster on the server has its name. Only then can a manifest without a
    /// namespace be taken for it.
    pub has_unique_name: bool,
}

/// The two values that a rollout changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topology {
    pub class: String,
    pub version: String,
}

/// A move that its manifest now has, with the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Edit {
    Written(PathBuf),
    AlreadyThere(PathBuf),
}
