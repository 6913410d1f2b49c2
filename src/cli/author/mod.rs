//! The commands that make, check and publish a release.

pub mod init;
pub mod package;
pub mod publish;
pub mod template;
pub mod validate;
