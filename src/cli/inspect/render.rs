//! `clusterstack render`: what the operator would apply for a release.

use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IntoDeserializer;

use crate::cli::args::fetch::{Fetcher, ReleaseArgs};
use crate::cli::args::tailoring::{TailoringArgs, render_failure};
use crate::cli::{Failure, output};
use crate::helm::{Ledger, Manifest, yaml};
use crate::release::offline::Keys;
use crate::release::{ClusterFile, DEFAULT_NAMESPACE, Stage};

#[derive(clap::Args)]
pub struct Args {
    /// Print the addons for the Cluster in this file, which may also hold the objects it refers to
    #[arg(long, value_name = "FILE")]
    cluster: Option<PathBuf>,
    /// The stage whose addons are printed
    #[arg(long, requires = "cluster", value_parser = parse_stage, default_value = "AfterControlPlaneInitialized")]
    stage: Stage,
    /// The namespace of the ClusterStack, and of a Cluster that names none
    #[arg(long, short, default_value = "default")]
    namespace: String,
    #[command(flatten)]
    tailoring: TailoringArgs,
    #[command(flatten)]
    release: ReleaseArgs,
}

/// A stage as `clusteraddon.yaml` spells it. The error lists the stages.
fn parse_stage(text: &str) -> Result<Stage, serde::de::value::Error> {
    Stage::deserialize(text.into_deserializer())
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let mut fetcher = Fetcher::new(&args.release.fetch);
    let limits = fetcher.limits();
    let read = |path| ClusterFile::read(path, &args.namespace, &limits);
    let cluster = args.cluster.as_deref().map(read).transpose()?;
    let specs = args.tailoring.read(&limits)?;
    let release = Arc::new(fetcher.load(&args.release.release, args.release.tag.as_ref())?);

    let objects = if let Some(file) = cluster {
        let tailored = specs.tailor(&release, &file);
        let charts = tailored.charts_of(args.stage);
        if charts.is_empty() {
            output::report(output::warnings(&[format!(
                "{} applies no chart in {}",
                release.name(),
                args.stage
            )]));
        }
        let mut addons = tailored
            .render(
                &charts,
                &mut Ledger::default(),
                Keys::Real,
                &mut fetcher,
                &limits,
            )
            .map_err(render_failure)?;
        tailored.add_copies(&mut addons);
        output::report(output::warnings(&addons.warnings));
        let noted =
            |(namespace, object)| (Some(namespace).filter(|it| it != DEFAULT_NAMESPACE), object);
        addons.objects.into_iter().map(noted).collect()
    } else {
        let class = specs
            .class(&release, &args.namespace, &limits)
            .map_err(render_failure)?;
        class.into_iter().map(|object| (None, object)).collect()
    };
    output::print(Documents(objects)).map(|()| ExitCode::SUCCESS)
}

/// Objects as a YAML stream, each under the name of its template, and the namespace of a chart that has its own.
struct Documents(Vec<(Option<String>, Manifest)>);

impl fmt::Display for Documents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .try_for_each(|(namespace, Manifest { source, object })| {
                // A line break in a file's name would end the comment.
                let source = source.escape_debug();
                writeln!(f, "---\n# Source: {source}")?;
                (namespace.iter()).try_for_each(|it| writeln!(f, "# Default namespace: {it}"))?;
                f.write_str(&yaml::to_string(object))
            })
    }
}
