//! The checks of a release that go beyond loading it.

pub mod check;
pub mod class_names;
pub mod fields;
pub mod publishing;
pub mod references;
