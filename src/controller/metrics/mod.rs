//! Prometheus metrics.

mod collector;
pub(super) mod counters;

pub use collector::scrape;
