//! The commands that show what a release contains or would do.

pub mod diff;
pub mod explain;
pub mod generate;
pub mod images;
pub mod render;
