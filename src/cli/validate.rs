//! `clusterstack validate`: every fault of a release or a source folder, at once.

use std::process::ExitCode;

use super::check::CheckArgs;
use super::fetch::{Fetcher, ReleaseArgs};
use super::location::Place;
use super::stack_folder::{self, StackFolder};
use super::{Failure, output};
use crate::release::draft::Stamp;
use crate::release::{Downloads, Version};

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
    let report = match &release.place {
        Place::Folder(path) if stack_folder::is_one(path) => {
            match StackFolder::read(path, None, &mut fetcher) {
                Ok(folder) => {
                    let stamp =
                        Stamp::all(tag.as_ref().map_or(&Version::FIRST, |tag| &tag.version));
                    folder.build(&stamp, &args.check, &mut fetcher)?.1
                }
                Err(report) => *report,
            }
        }
        _ => {
            let (name, assets) = fetcher.assets(release, tag.as_ref())?;
            args.check
                .check(&mut fetcher, &name, &assets, Downloads::new())?
        }
    };
    match args.output {
        Format::Text => output::print(format_args!("{}{}\n", report.lines(), report.verdict())),
        Format::Json => output::print_json(&report.json()),
        Format::Github => output::print(report.annotations()),
    }?;
    Ok(ExitCode::from(u8::from(!report.is_valid())))
}
