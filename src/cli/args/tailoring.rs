//! `--stack` and `--addon`: settings that are still files.

use std::path::{Path, PathBuf};

use super::object_file;
use crate::api::{ClusterAddon, ClusterStack};
use crate::cli::{Failure, output};
use crate::limits::Limits;
use crate::tailor::offline::{Error, Specs};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct TailoringArgs {
    /// Take the values and the overrides of the ClusterStack in this file
    #[arg(long, value_name = "FILE")]
    stack: Option<PathBuf>,
    /// Take the settings of the ClusterAddon in this file
    #[arg(long, value_name = "FILE")]
    addon: Option<PathBuf>,
}

impl TailoringArgs {
    pub fn read(&self, limits: &Limits) -> Result<Specs, Failure> {
        read_specs(self.stack.as_deref(), self.addon.as_deref(), limits)
    }
}

pub fn read_specs(
    stack: Option<&Path>,
    addon: Option<&Path>,
    limits: &Limits,
) -> Result<Specs, Failure> {
    let stack = stack.map(|it| object_file::read::<ClusterStack>(it, limits));
    let addon = addon.map(|it| object_file::read::<ClusterAddon>(it, limits));
    Ok(Specs {
        stack: stack.transpose()?.map(|it| it.spec),
        addon: addon.transpose()?.map(|it| it.spec),
    })
}

/// Prints the warnings of a render that has failed, and gives its faults.
pub fn render_failure(error: Error) -> Failure {
    match error {
        Error::Settings(why) => why.into(),
        Error::Render { faults, warnings } => {
            output::report(output::warnings(&warnings));
            output::failure(&faults)
        }
    }
}
