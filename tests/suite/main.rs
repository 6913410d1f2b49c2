//! The integration tests, linked as one binary.

#[path = "../support/mod.rs"]
#[allow(dead_code, reason = "the demo and the benchmarks use the rest")]
mod support;

mod charts;
mod cli;
mod harness;
mod operator;
mod source;
mod testdata;
