//! Who moves next, as a pure function of what is observed and the time. It does no I/O.
//!
//! The `planner` reads a rollout's `policy`, its `progress` and the `standing` of each `member`,
//! and gives clusters a `turn`. A turn is stored on the cluster's ClusterAddon, whose controller
//! takes it through its steps, in whichever shard that runs.

mod fleet;
mod guidance;
mod member;
mod planner;
mod policy;
mod progress;
mod route;
mod selection;
#[cfg(test)]
mod simulation;
mod standing;
mod stored;
mod turn;
mod window;

pub use fleet::{Fleet, Namespace};
pub use guidance::Guidance;
pub use member::{Addon, Member};
pub use planner::{Plan, plan};
pub use policy::Policy;
pub use progress::{Progress, WaveSettings};
pub use route::{Hop, Position, newest};
pub use standing::Standing;
pub use turn::{Gate, Step, Turn};
