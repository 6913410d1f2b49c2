//! `clusterstack diff`: what a release would change, in a cluster or against another release.

mod text;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use crate::addon::{self, Preview, Proposal};
use crate::cli::args::address::Address;
use crate::cli::args::fetch::{FetchArgs, Fetcher};
use crate::cli::args::management::{ManagementArgs, block_on};
use crate::cli::args::tailoring::{read_specs, render_failure};
use crate::cli::{Failure, output};
use crate::key::Key;
use crate::limits::Limits;
use crate::management::Management;
use crate::release::{ClusterFile, Release};
use crate::source::Sources;
use crate::tailor::offline::Specs;

const USAGE: &str = "\
clusterstack diff RELEASE --cluster NAME [OPTIONS]
       clusterstack diff RELEASE OTHER [--cluster FILE] [OPTIONS]";

#[derive(clap::Args)]
#[command(override_usage = USAGE)]
pub struct Args {
    /// The release that the Cluster would move to, or the old one of two
    release: Address,
    /// The new release of two. No cluster is contacted
    other: Option<Address>,
    /// The Cluster's name; with two releases, a file that holds it [default there: a sample]
    #[arg(long, value_name = "NAME|FILE", required_unless_present = "other")]
    cluster: Option<String>,
    /// The Cluster's namespace [default: that of the kubeconfig's context]
    #[arg(long, short)]
    namespace: Option<String>,
    /// Take the values and the overrides of the ClusterStack in this file; with two releases, give it twice for an old and a new one
    #[arg(long, value_name = "FILE")]
    stack: Vec<PathBuf>,
    /// Take the settings of the ClusterAddon in this file; with two releases, it too may be given twice
    #[arg(long, value_name = "FILE")]
    addon: Vec<PathBuf>,
    #[command(flatten)]
    fetch: FetchArgs,
    #[command(flatten)]
    management: ManagementArgs,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let mut fetcher = Fetcher::new(&args.fetch);
    let limits = fetcher.limits();
    let sides = 1 + usize::from(args.other.is_some());
    if args.stack.len().max(args.addon.len()) > sides {
        return Err("--stack and --addon may each be given once for every release".into());
    }
    let specs = |side: fn(&[PathBuf]) -> Option<&PathBuf>| {
        let [stack, addon] = [&args.stack, &args.addon].map(|it| side(it).map(PathBuf::as_path));
        read_specs(stack, addon, &limits)
    };
    let first = (
        Arc::new(fetcher.load(&args.release, None)?),
        specs(<[_]>::first)?,
    );
    let preview = match &args.other {
        Some(other) => {
            let second = (Arc::new(fetcher.load(other, None)?), specs(<[_]>::last)?);
            let namespace = args.namespace.as_deref().unwrap_or("default");
            let read = |path: &str| ClusterFile::read(Path::new(path), namespace, &limits);
            let cluster = args.cluster.as_deref().map(read).transpose()?;
            addon::compare_releases(
                [first, second],
                cluster.as_ref(),
                namespace,
                &mut fetcher,
                &limits,
            )
            .map_err(render_failure)?
        }
        None => block_on(against_cluster(args, first, limits))?,
    };
    let mut warnings = output::warnings(&preview.warnings).to_string();
    preview.hide(&mut warnings);
    output::report(warnings);
    let mut text = text::describe(&preview);
    preview.hide(&mut text);
    output::print(text)?;
    Ok(ExitCode::from(u8::from(!preview.refusals.is_empty())))
}

async fn against_cluster(
    args: &Args,
    (release, specs): (Arc<Release>, Specs),
    limits: Limits,
) -> Result<Preview, Failure> {
    let (management, namespace) = args.management.connect().await?;
    let namespace = args.namespace.clone().unwrap_or(namespace);
    let cluster = Key::new(namespace, args.cluster.clone().unwrap_or_default());
    let (management, settings) = (
        Management::new(management, None),
        addon::Settings::new(limits),
    );
    let proposal = Proposal {
        release,
        stack: specs.stack.as_ref(),
        addon: specs.addon.as_ref(),
        sources: &Sources::new(args.fetch.settings()?)?,
    };
    Ok(Box::pin(addon::preview(&management, &settings, &cluster, &proposal)).await?)
}
