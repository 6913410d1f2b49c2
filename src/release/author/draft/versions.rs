//! The versions of a build.

use crate::release::Version;

/// The versions that a build gets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildVersions {
    /// That of the release, and so of its class.
    pub class: Version,
    /// That of its addons.
    pub addon: Version,
    /// That of its node images, which the Go operator demands.
    pub node_image: Version,
}

impl BuildVersions {
    /// One version for everything.
    pub fn all(version: &Version) -> Self {
        Self {
            class: version.clone(),
            addon: version.clone(),
            node_image: version.clone(),
        }
    }
}
