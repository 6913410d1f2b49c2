//! `clusterstack import`: the source folder of a stack, from a running Cluster.

mod steps;
mod text;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::cli::args::fetch::{FetchArgs, Fetcher};
use crate::cli::args::management::{ManagementArgs, block_on};
use crate::cli::{Failure, output};
use crate::import::{self, ImportedStack, Request};
use crate::key::Key;
use crate::management::Management;
use crate::release::draft::BuildVersions;
use crate::release::{Checker, Fault, StackFolder, Version};

#[derive(clap::Args)]
pub struct Args {
    /// The Cluster's name
    #[arg(long, value_name = "NAME")]
    cluster: String,
    /// The Cluster's namespace [default: that of the kubeconfig's context]
    #[arg(long, short)]
    namespace: Option<String>,
    /// The folder to write, which must be new or empty
    #[arg(long, short, value_name = "DIR")]
    output: PathBuf,
    /// Take only this Helm release; repeatable [default: all]
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = parse_release)]
    release: Vec<Key>,
    /// The folder or .tgz of a chart that was installed, for the subcharts in it; repeatable
    #[arg(long, value_name = "PATH")]
    chart: Vec<PathBuf>,
    /// The stack's provider [default: from the kind of the infrastructure template]
    #[arg(long)]
    provider: Option<String>,
    /// The stack's name [default: from the name of the ClusterClass]
    #[arg(long)]
    name: Option<String>,
    #[command(flatten)]
    fetch: FetchArgs,
    #[command(flatten)]
    management: ManagementArgs,
}

fn parse_release(text: &str) -> Result<Key, &'static str> {
    let parts = text.split_once('/');
    (parts.map(|(namespace, name)| Key::new(namespace, name)))
        .ok_or("expected NAMESPACE/NAME, such as kube-system/cilium")
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    import::check_free(&args.output)?;
    let mut fetcher = Fetcher::new(&args.fetch);
    let stack = block_on(read(args, &mut fetcher)).map_err(output::one_line)?;
    import::write_folder(&args.output, &stack.files())?;
    let mut errors = text::errors(&stack, &args.output);
    match validate(&args.output, &mut fetcher) {
        Ok(faults) => errors.extend(
            faults
                .iter()
                .map(|it| format!("the folder does not validate: {it}")),
        ),
        Err(error) => errors.push(format!("the folder could not be validated: {error}")),
    }
    for (level, messages) in [("warning", &text::warnings(&stack)), ("error", &errors)] {
        for message in messages {
            output::report(format_args!("{level}: {}\n", output::one_line(message)));
        }
    }
    output::print(text::summary(&stack, &args.output))?;
    Ok(ExitCode::from(u8::from(!errors.is_empty())))
}

async fn read(args: &Args, fetcher: &mut Fetcher<'_>) -> Result<ImportedStack, Failure> {
    let (connection, namespace) = args.management.connect().await?;
    let request = Request {
        cluster: Key::new(args.namespace.clone().unwrap_or(namespace), &args.cluster),
        provider: args.provider.as_deref(),
        name: args.name.as_deref(),
        releases: &args.release,
        charts: &args.chart,
        limits: &fetcher.limits(),
    };
    Ok(import::import(&Management::new(connection, None), &request, fetcher).await?)
}

/// The faults that `validate` finds in the folder.
fn validate(path: &Path, fetcher: &mut Fetcher) -> Result<Vec<Fault>, Failure> {
    let limits = fetcher.limits();
    let validation = match StackFolder::read(path, None, limits, fetcher) {
        Ok(folder) => {
            let checker = &mut Checker {
                cluster: None,
                limits,
                downloader: fetcher,
                further: None,
            };
            (folder.build(&BuildVersions::all(&Version::FIRST), checker)?).1
        }
        Err(validation) => *validation,
    };
    Ok(validation.findings.faults)
}
