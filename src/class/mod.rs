//! A release's class on a management cluster: rendering it, trying it, and giving it to a Cluster.

mod change;
mod compare;
mod pin;
mod render;
mod rights;
mod switch;
mod trial;

pub use change::try_change;
pub use compare::{Classes, Replacement};
pub use pin::{name_reads, pin_name};
pub use render::Chart;
pub use switch::Switch;
pub use trial::try_objects;
