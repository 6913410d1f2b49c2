//! Go templates with the functions of Sprig and Helm.

pub mod constraint;
pub mod generated;
