//! `clusterstack template`: one chart, as `helm template` prints it.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::cli::args::limits::LimitArgs;
use crate::cli::args::values::ValueArgs;
use crate::cli::{Failure, output};
use crate::helm::{ADVICE, Capabilities, Chart, ChartError, Generator, Helm, Host, RenderOptions};
use crate::limits::Limits;
use crate::release::disk;

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Args {
    /// The name of the release
    name: String,
    /// The chart's folder or .tgz file
    chart: PathBuf,
    /// The namespace of the release
    #[arg(long, short, default_value = "default")]
    namespace: String,
    /// The Kubernetes version that the chart sees
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    /// More APIs that the chart sees, such as monitoring.coreos.com/v1
    #[arg(long, short, value_name = "API", value_delimiter = ',')]
    api_versions: Vec<String>,
    /// Print the files in crds/ first
    #[arg(long)]
    include_crds: bool,
    /// The major version of Helm to follow: 3 or 4
    #[arg(long, value_name = "VERSION", default_value_t)]
    helm: Helm,
    #[command(flatten)]
    values: ValueArgs,
    #[command(flatten)]
    limits: LimitArgs,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let limits = &args.limits.limits();
    let capabilities = &args.capabilities()?;
    // The process ends with this function, which frees everything at once.
    let values = ManuallyDrop::new(args.values.merged(args.helm, limits)?);
    let chart = ManuallyDrop::new(load(&args.chart, limits)?);
    let options = RenderOptions {
        release_name: &args.name,
        namespace: non_empty(&args.namespace).unwrap_or("default"),
        values: &values,
        capabilities,
        include_crds: args.include_crds,
        is_upgrade: false,
        limits,
    };
    let mut host = Host {
        generator: &mut Generator::fresh(jiff::Timestamp::now()),
        lookup: None,
    };
    match chart.render(&options, &mut host).map(ManuallyDrop::new) {
        Ok(rendered) => output::print(&*rendered).map(|()| ExitCode::SUCCESS),
        Err(error) => {
            let advice = chart
                .needs_newer_helm(&error, &options, None)
                .then(|| format!("; {ADVICE}"));
            let excerpt = error.excerpt().map(|it| format!("\n{it}"));
            Err(format!(
                "{error}{}{}",
                advice.unwrap_or_default(),
                excerpt.unwrap_or_default()
            )
            .into())
        }
    }
}

impl Args {
    fn capabilities(&self) -> Result<Capabilities, ChartError> {
        let apis = self.api_versions.iter().filter(|api| !api.is_empty());
        let capabilities = Capabilities::assumed_by(self.helm).with_api_versions(apis.cloned());
        match self.kube_version.as_deref().and_then(non_empty) {
            Some(version) => capabilities.with_kube_version(version),
            None => Ok(capabilities),
        }
    }
}

/// To Helm, an empty flag is an absent one.
fn non_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

fn load(path: &Path, limits: &Limits) -> Result<Chart, Failure> {
    let chart = if path.is_dir() {
        Chart::from_dir(path, limits)
    } else {
        Chart::from_archive(&disk::read_file(path, limits)?, limits)
    };
    chart.map_err(|error| format!("chart {}: {error}", path.display()).into())
}
