//! Turns cluster stack releases into `ClusterClass`es and installed addons.

pub mod api;
pub mod archive;
pub mod chart;
pub mod cli;
pub mod cluster;
pub mod controller;
pub mod limits;
pub mod release;
pub mod server;
pub mod source;
pub mod template;
pub mod yaml;
