//! The arguments, flags and variables that several commands share.

pub mod address;
pub mod check;
pub mod cluster_class;
pub mod environment;
pub mod fetch;
pub mod keys;
pub mod limits;
pub mod management;
pub mod object_file;
pub mod tailoring;
pub mod values;
