//! `clusterstack render`: what the operator would apply for a release.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use serde::Deserialize;
use serde::de::IntoDeserializer;
use serde_json::json;

use super::cluster_file::ClusterFile;
use super::fetch::{Fetcher, ReleaseArgs};
use super::{Failure, output};
use crate::chart::{Capabilities, Manifest};
use crate::limits::Limits;
use crate::release::{Action, AddonInput, Fault, Faults, METADATA, Release, Stage, Unbundled};
use crate::template::Host;
use crate::template::generated::Generator;
use crate::yaml;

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
    release: ReleaseArgs,
}

/// A stage as `clusteraddon.yaml` spells it. The error lists the stages.
fn parse_stage(text: &str) -> Result<Stage, serde::de::value::Error> {
    Stage::deserialize(text.into_deserializer())
}

pub fn run(args: Args) -> Result<ExitCode, Failure> {
    let mut fetcher = Fetcher::new(args.release);
    let limits = fetcher.limits();
    let read = |path| ClusterFile::read(path, &args.namespace, &limits).map(|file| (path, file));
    let cluster = args.cluster.as_deref().map(read).transpose()?;

    let (name, assets) = fetcher.assets()?;
    let release = match Unbundled::load(&name, &assets, &limits) {
        Ok(unbundled) => {
            let dependencies = fetcher.dependencies(&unbundled.dependencies())?;
            unbundled.complete(&dependencies, &limits)
        }
        Err(faults) => Err(faults),
    };
    let objects = release.and_then(|release| match &cluster {
        Some((path, file)) => addons(&release, args.stage, path, file, &limits),
        None => class(&release, &args.namespace, &limits).map_err(|fault| Faults(vec![fault])),
    });
    match objects {
        Ok(objects) => output::print(Documents(&objects)).map(|()| ExitCode::SUCCESS),
        Err(Faults(faults)) => {
            output::report(output::errors(&faults));
            Ok(ExitCode::FAILURE)
        }
    }
}

fn class(release: &Release, namespace: &str, limits: &Limits) -> Result<Vec<Manifest>, Fault> {
    let capabilities = Capabilities::default()
        .with_kube_version(&release.metadata().versions.kubernetes)
        .map_err(|error| Fault::new(METADATA, error))?;
    let mut generator = Generator::fresh(jiff::Timestamp::now());
    Ok(release.render_class(namespace, &json!({}), &capabilities, &mut generator, limits)?)
}

/// The objects of the charts that a stage applies, in its order. Every chart is tried.
fn addons(
    release: &Release,
    stage: Stage,
    path: &Path,
    file: &ClusterFile,
    limits: &Limits,
) -> Result<Vec<Manifest>, Faults> {
    let path = path.to_string_lossy();
    if let Some((written, read)) = file.api_version().zip(release.cluster_api_version())
        && written != read
    {
        let message = format!("the Cluster is {written}, but the operator reads it as {read} here");
        warn(&[Fault::new(&*path, message)]);
    }
    let version = file
        .version()
        .unwrap_or(&release.metadata().versions.kubernetes);
    let capabilities = Capabilities::default()
        .with_kube_version(version)
        .map_err(|error| {
            Faults(vec![Fault::new(
                &*path,
                format_args!("spec.topology.version: {error}"),
            )])
        })?;
    let input = AddonInput {
        cluster: &file.cluster,
        control_plane: file.control_plane.as_ref(),
        infra_cluster: file.infra_cluster.as_ref(),
        overrides: &[],
        capabilities: &capabilities,
    };

    let (mut objects, mut faults, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
    let steps = release.steps(stage).iter();
    for step in steps.filter(|step| step.action == Action::Apply && seen.insert(&step.name)) {
        let mut host = Host {
            generator: &mut Generator::fresh(jiff::Timestamp::now()),
            lookup: None,
        };
        match release.render_addon(&step.name, &input, &mut host, limits) {
            Ok(rendered) => {
                warn(&rendered.warnings);
                objects.extend(rendered.objects);
            }
            Err(error) => faults.push(error.into()),
        }
    }
    if seen.is_empty() {
        warn(&[format!("{} applies no chart in {stage}", release.name())]);
    }
    if faults.is_empty() {
        Ok(objects)
    } else {
        Err(Faults(faults))
    }
}

fn warn(warnings: &[impl fmt::Display]) {
    output::report(output::warnings(warnings));
}

/// Objects as a YAML stream, each under the name of its template.
struct Documents<'a>(&'a [Manifest]);

impl fmt::Display for Documents<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|Manifest { source, object }| {
            // A line break in a file's name would end the comment.
            let source = source.escape_debug();
            write!(f, "---\n# Source: {source}\n{}", yaml::to_string(object))
        })
    }
}
