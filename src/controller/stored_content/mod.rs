//! The content of releases and extra charts in the management cluster: using, storing and collecting it.

mod collector;
mod entries;
mod library;
mod needs;

pub use collector::collect;
pub use entries::pass_entries_on;
pub use library::Library;
