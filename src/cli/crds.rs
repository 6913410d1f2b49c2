//! `clusterstack crds`.

use std::process::ExitCode;

use super::{Failure, output};

/// Prints the CRDs.
pub fn run() -> Result<ExitCode, Failure> {
    output::print(crate::api::CRDS_YAML).map(|()| ExitCode::SUCCESS)
}
