//! `clusterstack validate`: every fault of a release or a source folder, at once.

use std::process::ExitCode;

use super::address::SourceAddress;
use super::check::CheckArgs;
use super::fetch::{Fetcher, ReleaseArgs};
use super::{Failure, output, report};
use crate::release::draft::BuildVersions;
use crate::release::{StackFolder, Version};

#[derive(clap::Args)]
pub struct Args {
    /// The form of the report. In GitHub Actions, text comes with annotations
    #[arg(long, short, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    check: CheckArgs,
    #[command(flatten)]
    release: ReleaseArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    /// Annotations for GitHub Actions alone
    Github,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let ReleaseArgs {
        release,
        tag,
        fetch,
    } = &args.release;
    let mut fetcher = Fetcher::new(fetch);
    let validation = match &release.source {
        SourceAddress::Folder(path) if StackFolder::is_at(path) => {
            match StackFolder::read(path, None, fetcher.limits(), &mut fetcher) {
                Ok(folder) => {
                    let versions = BuildVersions::all(
                        tag.as_ref().map_or(&Version::FIRST, |tag| &tag.version),
                    );
                    folder
                        .build(&versions, &mut args.check.checker(&mut fetcher))?
                        .1
                }
                Err(validation) => *validation,
            }
        }
        _ => {
            let (name, assets) = fetcher.assets(release, tag.as_ref())?;
            args.check.checker(&mut fetcher).check(&name, &assets)?
        }
    };
    match args.output {
        Format::Text => output::print(format_args!(
            "{}{}\n",
            report::lines(&validation),
            report::summary(&validation)
        )),
        Format::Json => output::print_json(&report::json(&validation)),
        Format::Github => output::print(report::annotations(&validation)),
    }?;
    Ok(ExitCode::from(u8::from(!validation.is_valid())))
}
