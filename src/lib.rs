//! Turns cluster stack releases into ClusterClasses and installed addons.
//!
//! The library offers the resource types in [`api`], and the command line as [`main`].

// Each layer imports only from the layers above it. The hidden modules are public for this
// package's own tests and benchmarks, and may change in any release.

mod digest;
#[doc(hidden)]
pub mod helm;
mod key;
mod label_selector;
#[doc(hidden)]
pub mod limits;
#[doc(hidden)]
pub mod reason;
#[cfg(test)]
mod seeded;
mod text;

mod event;
#[doc(hidden)]
pub mod problem;
mod render_pool;

// Helm's engine, which the rest uses only through `engine`.
#[doc(hidden)]
pub mod yaml;

#[doc(hidden)]
pub mod archive;

#[doc(hidden)]
pub mod template;

#[doc(hidden)]
pub mod chart;

mod engine;

#[doc(hidden)]
pub mod release;

pub mod api;
mod capi;

#[doc(hidden)]
pub mod tailor;

// From here on there is input and output.
#[doc(hidden)]
pub mod source;

mod cluster;
mod management;

mod class;

mod addon;

mod rollout;

mod controller;

mod server;

mod cli;

pub use cli::main;
