//! `clusterstack validate`: every fault of a release or a source folder, at once.

use std::process::ExitCode;

use crate::api::Values;
use crate::class;
use crate::cli::Failure;
use crate::cli::args::address::SourceAddress;
use crate::cli::args::check::CheckArgs;
use crate::cli::args::fetch::{Fetcher, ReleaseArgs};
use crate::cli::args::management::{ManagementArgs, block_on};
use crate::cli::output::{self, report};
use crate::key::{Key, MAX_NAME_LENGTH};
use crate::limits::Limits;
use crate::management::Management;
use crate::release::draft::BuildVersions;
use crate::release::{Checker, Findings, Release, StackFolder, Version};
use crate::text::is_label;

#[derive(clap::Args)]
pub struct Args {
    /// The form of the report. In GitHub Actions, text comes with annotations
    #[arg(long, short, value_enum, default_value_t)]
    output: Format,
    /// Also try the class in a dry run on the kubeconfig's cluster, and check the operator's rights there. Nothing is stored
    #[arg(long)]
    server: bool,
    /// The namespace of that dry run [default: that of the kubeconfig's context]
    #[arg(long, short, requires = "server")]
    namespace: Option<String>,
    /// The ServiceAccount whose rights are checked [default: the one that the operator's chart has installed]
    #[arg(long, value_name = "NAMESPACE/NAME", requires = "server", value_parser = parse_account)]
    operator_account: Option<Key>,
    #[command(flatten)]
    check: CheckArgs,
    #[command(flatten)]
    release: ReleaseArgs,
    #[command(flatten)]
    management: ManagementArgs,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    /// Annotations for GitHub Actions alone
    Github,
}

fn parse_account(text: &str) -> Result<Key, &'static str> {
    let is_valid = |(namespace, name): &(&str, &str)| {
        is_label(namespace, 63) && name.split('.').all(|it| is_label(it, MAX_NAME_LENGTH))
    };
    (text.split_once('/').filter(is_valid))
        .map(|(namespace, name)| Key::new(namespace, name))
        .ok_or("expected NAMESPACE/NAME, such as clusterstack-system/clusterstack")
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let ReleaseArgs {
        release,
        tag,
        fetch,
    } = &args.release;
    let mut fetcher = Fetcher::new(fetch);
    if args.management.is_given() && !args.server {
        return Err("--kubeconfig and --context have no effect without --server".into());
    }
    let (limits, mut failure, mut warnings) = (fetcher.limits(), None, Vec::new());
    let mut on_server = |release: &Release| {
        let tried = block_on(try_class(args, release, &limits));
        let found = tried
            .map_err(|error| failure = Some(error))
            .unwrap_or_default();
        warnings = found.warnings;
        found.faults
    };
    let further = args.server.then_some(&mut on_server as _);
    let mut validation = match &release.source {
        SourceAddress::Folder(path) if StackFolder::is_at(path) => {
            match StackFolder::read(path, None, fetcher.limits(), &mut fetcher) {
                Ok(folder) => {
                    let versions = BuildVersions::all(
                        tag.as_ref().map_or(&Version::FIRST, |tag| &tag.version),
                    );
                    let checker = args.check.checker(&mut fetcher);
                    folder
                        .build(&versions, &mut Checker { further, ..checker })?
                        .1
                }
                Err(validation) => *validation,
            }
        }
        _ => {
            let (name, assets) = fetcher.assets(release, tag.as_ref())?;
            let checker = args.check.checker(&mut fetcher);
            Checker { further, ..checker }.check(&name, &assets)?
        }
    };
    validation.findings.warnings.extend(warnings);
    if let Some(failure) = failure {
        output::report(report::lines(&validation));
        return Err(failure);
    }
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

async fn try_class(args: &Args, release: &Release, limits: &Limits) -> Result<Findings, Failure> {
    let (connection, namespace) = args.management.connect().await?;
    let namespace = args.namespace.as_ref().unwrap_or(&namespace);
    let values = &Values::default();
    let chart = class::Chart {
        release,
        values,
        limits,
    };
    let (management, operator) = (
        Management::new(connection, None),
        args.operator_account.as_ref(),
    );
    Ok(class::try_objects(&management, namespace, chart, operator).await?)
}
