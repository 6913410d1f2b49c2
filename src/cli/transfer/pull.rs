//! `clusterstack pull`: a release, into a folder.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::cli::args::address::Address;
use crate::cli::args::fetch::{FetchArgs, Fetcher};
use crate::cli::args::keys;
use crate::cli::{Failure, output};
use crate::release::disk;

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = "github://owner/repository/tag, oci://host/path:tag, or a release's folder")]
    release: Address,
    /// Write it to OUT/<tag>/, and print that path
    #[arg(long, short, value_name = "OUT", default_value = ".")]
    output: PathBuf,
    /// Take it only if this cosign public key has signed it (repeatable, for any of several)
    #[arg(long, value_name = "FILE")]
    verify: Vec<String>,
    /// Replace OUT/<tag>/ if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    fetch: FetchArgs,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let mut fetcher = Fetcher::new(&args.fetch);
    let keys = keys::public(&args.verify, &fetcher.limits())?;
    let (name, assets) = fetcher.read_whole(&args.release, keys)?;
    let path = args.output.join(name.object_name());
    disk::write_folder(&path, &assets, args.force)?;
    output::print(format_args!("{}\n", path.display())).map(|()| ExitCode::SUCCESS)
}
