//! `clusterstack inventory`: which clusters have which charts and images, by the operator's record.

mod filter;
mod read;
mod text;

use std::fmt;
use std::process::ExitCode;

use self::filter::Filter;
use super::Failure;
use super::args::management::{ManagementArgs, ScopeArgs, block_on};
use super::output::{self, Format};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    scope: ScopeArgs,
    #[command(flatten)]
    filter: Filter,
    /// The form of the output
    #[arg(long, short, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    management: ManagementArgs,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let inventory = block_on(async {
        let (management, _) = args.management.connect().await?;
        read::read(&management, args.scope.namespace.as_deref(), &args.filter).await
    })?;
    match args.output {
        Format::Json => output::print_json(&inventory)?,
        Format::Text if inventory.items.is_empty() && inventory.unknown.is_empty() => {
            output::report("no cluster found\n")
        }
        Format::Text => output::print(fmt::from_fn(|f| text::draw(&inventory, f)))?,
    }
    Ok(ExitCode::SUCCESS)
}
