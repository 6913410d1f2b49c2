//! Authoring a stack: creating its source folder, reading that folder, and building a release from
//! it.

pub mod draft;
pub mod skeleton;
pub mod stack_folder;
