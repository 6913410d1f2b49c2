//! A release's class on a management cluster: rendering it, and trying it without storing anything.

mod change;
mod render;
mod trial;

pub use change::try_change;
pub use render::Chart;
pub use trial::try_objects;
