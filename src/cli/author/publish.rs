//! `clusterstack publish`: a release folder, checked and uploaded.

use std::path::PathBuf;
use std::process::ExitCode;

use crate::cli::Failure;
use crate::cli::args::address::{Address, SourceAddress};
use crate::cli::args::check::CheckArgs;
use crate::cli::args::fetch::{FetchArgs, Fetcher};
use crate::cli::args::keys;
use crate::cli::output::{self, report};
use crate::release::{self, Assets, METADATA, ReleaseName, StackFolder, publishing};
use crate::source::{Published, Upload};

#[derive(clap::Args)]
pub struct Args {
    /// The release, as `package` has written it
    folder: PathBuf,
    #[arg(help = "github://owner/repository or oci://host/path")]
    source: SourceAddress,
    #[arg(
        long,
        value_name = "KEY",
        help = keys::SIGN_HELP
    )]
    sign: Option<String>,
    /// The release's tag [default: from the folder's name or its class asset]
    #[arg(long, value_parser = ReleaseName::parse)]
    tag: Option<ReleaseName>,
    /// The commit for a new Git tag [default: the head of the default branch]
    #[arg(long, value_name = "SHA")]
    commit: Option<String>,
    #[command(flatten)]
    check: CheckArgs,
    #[command(flatten)]
    fetch: FetchArgs,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    if StackFolder::is_at(&args.folder) {
        return Err(format!(
            "{} is a stack's source; publish the folder that `clusterstack package` makes of it",
            args.folder.display()
        )
        .into());
    }
    let mut fetcher = Fetcher::new(&args.fetch);
    let limits = fetcher.limits();
    let address = Address {
        source: SourceAddress::Folder(args.folder.clone()),
        name: None,
    };
    let (name, assets) =
        fetcher.read(&address, args.tag.as_ref(), |asset| !asset.starts_with('.'))?;
    publishing::check_asset_names(&assets)?;
    let validation = args.check.checker(&mut fetcher).check(&name, &assets)?;
    report::require_valid(&validation, "nothing is published")?;
    let key = args
        .sign
        .as_deref()
        .map(|key| keys::signing(key, &limits))
        .transpose()?;
    let metadata = release::read_metadata(&name, assets.get(METADATA).map(AsRef::as_ref), &limits)?;
    if key.is_some() {
        publishing::check_signable(&name, &assets)?;
    }

    let total = assets.values().map(|content| content.len() as u64).sum();
    let (bar, progress) = output::progress(&name, Some(total))?;
    let upload = Upload {
        name,
        kubernetes: metadata.versions.kubernetes,
        assets,
        key,
        commit: args.commit.clone(),
        dependencies: Assets::new(),
        progress,
    };
    let source = fetcher.source(&args.source)?;
    let published = fetcher.run(source.publish(&upload));
    bar.finish_and_clear();
    let (name, source) = (upload.name, &args.source);
    output::print(match published? {
        Published::Now => format!("published {name} to {source}\n"),
        Published::Already => format!("{name} is at {source} already, with the same content\n"),
    })?;
    Ok(ExitCode::SUCCESS)
}
