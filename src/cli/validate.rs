//! `clusterstack validate`: every fault of a release, at once.

use std::process::ExitCode;

use super::fetch::{Fetcher, ReleaseArgs};
use super::{Failure, output};
use crate::release::{self, Findings};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    release: ReleaseArgs,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let mut fetcher = Fetcher::new(&args.release.fetch);
    let limits = fetcher.limits();
    let (name, assets) = fetcher.assets(&args.release.release, args.release.tag.as_ref())?;
    let inspection = release::inspect(&name, &assets, &limits);
    let dependencies = fetcher.each_dependency(&inspection.dependencies());
    let Findings { faults, warnings } = inspection.finish(&dependencies, &limits);

    let verdict = match faults.len() {
        0 => format!("is valid; its ClusterClass is {}", name.class_name()),
        1 => "has 1 fault".to_owned(),
        count => format!("has {count} faults"),
    };
    output::print(format_args!(
        "{}{}{name} {verdict}\n",
        output::errors(&faults),
        output::warnings(&warnings),
    ))?;
    Ok(ExitCode::from(u8::from(!faults.is_empty())))
}
