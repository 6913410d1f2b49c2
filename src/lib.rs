//! Turns cluster stack releases into `ClusterClass`es and installed addons.

pub mod limits;
