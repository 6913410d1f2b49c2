//! The integration tests, linked as one binary.

#![allow(clippy::unwrap_used, reason = "the helpers of tests are tests too")]

#[path = "../support/mod.rs"]
#[allow(dead_code, reason = "the demo and the benchmarks use the rest")]
mod support;

mod authoring;
mod charts;
mod cli;
mod harness;
mod imports;
mod operator;
mod reasons;
mod source;
mod testdata;
