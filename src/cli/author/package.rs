//! `clusterstack package`: from a source folder to a release.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use crate::cli::Failure;
use crate::cli::args::address::{Address, SourceAddress};
use crate::cli::args::check::CheckArgs;
use crate::cli::args::fetch::{FetchArgs, Fetcher};
use crate::cli::output::{self, report};
use crate::release::draft::{BuildVersions, Draft, NextRelease, is_worth_comparing};
use crate::release::{Assets, Faults, METADATA, ReleaseName, StackFolder, Version, disk};
use crate::source::Error;

#[derive(clap::Args)]
pub struct Args {
    /// The stack's source folder
    dir: PathBuf,
    /// Write the release to OUT/<tag>/, and print that path
    #[arg(long, short, value_name = "OUT")]
    output: PathBuf,
    /// The release's version [default: the one after --previous, or v1]
    #[arg(long, value_name = "V")]
    version: Option<Version>,
    /// Make the version v0-sha.<hash of the source>, for a trial
    #[arg(long, conflicts_with_all = ["version", "previous"])]
    hash: bool,
    /// The release before this one, or a source whose newest stable release that is
    #[arg(long, value_name = "RELEASE|SOURCE", value_parser = Address::parse)]
    previous: Option<Address>,
    /// Build for this Kubernetes version, in place of the one in csctl.yaml
    #[arg(long, value_name = "V")]
    kubernetes_version: Option<String>,
    /// Replace OUT/<tag>/ if it exists
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    check: CheckArgs,
    #[command(flatten)]
    fetch: FetchArgs,
}

const CONSEQUENCE: &str = "nothing is written";

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let mut fetcher = Fetcher::new(&args.fetch);
    let kubernetes = args.kubernetes_version.as_deref();
    let source = match StackFolder::read(&args.dir, kubernetes, fetcher.limits(), &mut fetcher) {
        Ok(source) => source,
        Err(validation) => {
            return report::require_valid(&validation, CONSEQUENCE).map(|()| ExitCode::FAILURE);
        }
    };
    let Some(versions) = choose_versions(args, &source.draft, &mut fetcher)? else {
        return Ok(ExitCode::SUCCESS);
    };
    let (assets, validation) = source.build(&versions, &mut args.check.checker(&mut fetcher))?;
    report::require_valid(&validation, CONSEQUENCE)?;
    let path = args.output.join(source.draft.name(&versions).object_name());
    disk::write_folder(&path, &assets, args.force)?;
    output::print(format_args!("{}\n", path.display())).map(|()| ExitCode::SUCCESS)
}

/// None if there is nothing to release.
fn choose_versions(
    args: &Args,
    draft: &Draft,
    fetcher: &mut Fetcher,
) -> Result<Option<BuildVersions>, Failure> {
    let previous = args
        .previous
        .as_ref()
        .map(|previous| read_previous(previous, draft, fetcher));
    let Some((name, assets)) = previous.transpose()?.flatten() else {
        let version = if args.hash {
            Some(draft.hashed_version())
        } else {
            args.version.clone()
        };
        return Ok(Some(BuildVersions::all(&version.unwrap_or(Version::FIRST))));
    };
    let next = draft.follow(&name, &assets, args.version.clone());
    let NextRelease { versions, changes } =
        next.map_err(|Faults(faults)| output::failure(&faults))?;
    if changes.is_empty() && args.version.is_none() {
        output::report(format_args!(
            "nothing has changed since {name}, so {CONSEQUENCE}\n"
        ));
        return Ok(None);
    }
    let changes = if changes.is_empty() {
        "nothing".into()
    } else {
        changes.join(", ")
    };
    output::report(format_args!(
        "changed since {name}: {changes}; the addon version is {}\n",
        versions.addon
    ));
    Ok(Some(versions))
}

/// None if a source has no stable release of the series yet.
fn read_previous(
    previous: &Address,
    draft: &Draft,
    fetcher: &mut Fetcher,
) -> Result<Option<(ReleaseName, Assets)>, Failure> {
    if previous.name.is_some()
        || matches!(&previous.source, SourceAddress::Folder(path) if path.join(METADATA).exists())
    {
        return fetcher.read(previous, None, is_worth_comparing).map(Some);
    }
    let source = fetcher.source(&previous.source)?;
    let listed = fetcher.run(async {
        match source.list(Duration::ZERO).await {
            // A registry has a repository only from its first push on.
            Err(Error::NoRepository { .. }) if matches!(previous.source, SourceAddress::Oci(_)) => {
                Ok([].into())
            }
            listed => listed,
        }
    })?;
    let tags = listed.iter().map(|listed| listed.tag.as_str());
    let Some(name) = draft.previous_release(tags) else {
        return Ok(None);
    };
    let assets = fetcher.download(&source, &name, is_worth_comparing)?;
    Ok(Some((name, assets)))
}
