//! From a stack's source folder to a release.

pub mod draft;
pub mod skeleton;
pub mod stack_folder;
