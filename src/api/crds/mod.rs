//! Our CRDs, and the checks against them.

mod compare;
mod embedded;
#[cfg(test)]
mod generate;
mod validate;

pub use compare::missing_from;
pub use embedded::{CRDS_YAML, crds};
pub use validate::validate_object;
