//! `clusterstack init`: the source folder of a new stack.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::cli::{Failure, output};
use crate::release::skeleton;

#[derive(clap::Args)]
pub struct Args {
    /// The folder, which may exist if it has none of the files
    dir: PathBuf,
    /// The infrastructure provider, such as docker
    #[arg(long)]
    provider: String,
    /// The stack's name
    #[arg(long)]
    name: String,
    /// Such as v1.34.1
    #[arg(long, value_name = "V")]
    kubernetes_version: String,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let series = skeleton::write(
        &args.dir,
        &args.provider,
        &args.name,
        &args.kubernetes_version,
    )?;
    output::print(format_args!(
        "wrote the stack {series} to {}; its README.md says what comes next\n",
        args.dir.display()
    ))?;
    Ok(ExitCode::SUCCESS)
}
