//! The setting of every property test.

use proptest::test_runner::{Config, RngSeed};

/// The same cases in every run, and no file written for one that fails.
pub fn cases(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
