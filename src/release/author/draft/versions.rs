//! The versions of a build.

use crate::release::Version;

/// The versions that a build gets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BuildVersions {
    /// The version of the release, and so of its class.
    pub class: Version,
    /// The version of the addons.
    pub addon: Version,
    /// The version of the node images, which the Go operator requires.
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
