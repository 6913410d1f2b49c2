//! The fields of one object: where they are, who owns them, and how versions of them merge.
//!
//! Nothing here does I/O.

mod diff;
mod merge;
mod ownership;
mod path;
mod set;

pub use diff::{content, differences, merge_patch};
pub use merge::{Dropping, Merged, merge};
pub use ownership::Ownership;
pub use path::FieldPath;
pub use set::FieldSet;
