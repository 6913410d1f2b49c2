//! Turns cluster stack releases into ClusterClasses and installed addons.
//!
//! The product is the `clusterstack` command, which [`main`] runs. The modules are public only for
//! this package's own tests and benchmarks, and may change in any release.

// Each layer imports only from the layers above it.

mod digest;
mod duration;
mod key;
mod label_selector;
pub mod limits;
pub mod reason;
#[cfg(test)]
mod seeded;
mod text;

mod event;
pub mod problem;
mod render_pool;
mod stored;

pub mod helm;

pub mod release;

pub mod api;
mod capi;

pub mod tailor;

// From here on there is input and output.
pub mod source;

mod cluster;
mod management;

mod class;

mod addon;

mod import;

mod rollout;

mod attention;

mod controller;

mod server;

mod cli;

pub use cli::main;
