//! `clusterstack pull`: a release, into a folder.

use std::path::PathBuf;
use std::process::ExitCode;

use super::address::{Address, SourceAddress};
use super::fetch::{FetchArgs, Fetcher};
use super::{Failure, output};
use crate::release::disk;
use crate::source::PublicKeys;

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
    let limits = fetcher.limits();
    let keys: Result<Vec<_>, _> = args
        .verify
        .iter()
        .map(|path| disk::read_file(path.as_ref(), &limits))
        .collect();
    let keys = keys?;
    let keys = args
        .verify
        .iter()
        .zip(&keys)
        .map(|(path, content)| (path.as_str(), content.as_slice()));
    let keys = (!args.verify.is_empty())
        .then(|| PublicKeys::read(keys))
        .transpose()?;

    let (source, name) = match (&args.release.source, &args.release.name) {
        (SourceAddress::Folder(path), _) => {
            let path = path
                .canonicalize()
                .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
            (
                SourceAddress::Folder(path.join("..")),
                disk::release_name(&path, &[].into())?,
            )
        }
        (source, name) => (
            source.clone(),
            name.clone().ok_or("the address names no release")?,
        ),
    };
    let source = fetcher.source(&source)?.verified_by(keys);
    // A source chooses the names, and none may lead out of the folder.
    let assets = fetcher.download(&source, &name, disk::is_plain_name)?;
    let path = args.output.join(name.object_name());
    disk::write_folder(&path, &assets, args.force)?;
    output::print(format_args!("{}\n", path.display())).map(|()| ExitCode::SUCCESS)
}
