//! Helm hooks: which objects are hooks, how one run of a hook is judged, and running them in order.

mod annotations;
mod job;
mod run;

pub use annotations::{Hooks, split, weight};
pub use job::{poll, start};
pub use run::{HookRun, follow};
