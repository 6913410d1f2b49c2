//! A release's class on a management cluster: rendering it, trying it, and giving it to a Cluster.

mod change;
mod render;
mod switch;
mod trial;

pub use change::{may_replace_machines, try_change};
pub use render::Chart;
pub use switch::Switch;
pub use trial::try_objects;
