//! `clusterstack diff`: what a release would change, in a cluster or against another release.

mod offline;
mod text;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use super::address::Address;
use super::fetch::{FetchArgs, Fetcher};
use super::management::{ManagementArgs, block_on};
use super::{Failure, output};
use crate::addon::{self, Preview};
use crate::key::Key;
use crate::limits::Limits;
use crate::management::Management;
use crate::release::Release;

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
    #[command(flatten)]
    fetch: FetchArgs,
    #[command(flatten)]
    management: ManagementArgs,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let mut fetcher = Fetcher::new(&args.fetch);
    let limits = fetcher.limits();
    let release = fetcher.load(&args.release, None)?;
    let preview = match &args.other {
        Some(other) => {
            let releases = [&release, &fetcher.load(other, None)?];
            let namespace = args.namespace.as_deref().unwrap_or("default");
            offline::compare(
                releases,
                args.cluster.as_deref().map(Path::new),
                namespace,
                &limits,
            )?
        }
        None => block_on(against_cluster(args, release, limits))?,
    };
    let mut text = text::describe(&preview);
    preview.hide(&mut text);
    output::print(text)?;
    Ok(ExitCode::from(u8::from(!preview.refusals.is_empty())))
}

async fn against_cluster(
    args: &Args,
    release: Release,
    limits: Limits,
) -> Result<Preview, Failure> {
    let (management, namespace) = args.management.connect().await?;
    let namespace = args.namespace.clone().unwrap_or(namespace);
    let cluster = Key::new(namespace, args.cluster.clone().unwrap_or_default());
    let (management, settings) = (
        Management::new(management, None),
        addon::Settings::new(limits),
    );
    Ok(Box::pin(addon::preview(
        &management,
        &settings,
        &cluster,
        Arc::new(release),
    ))
    .await?)
}
