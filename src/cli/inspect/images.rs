//! `clusterstack images`: the images that a release's addons name.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use crate::cli::args::fetch::{Fetcher, ReleaseArgs};
use crate::cli::args::tailoring::{TailoringArgs, render_failure};
use crate::cli::{Failure, output};
use crate::release::{ClusterFile, Release};
use crate::tailor::Image;
use crate::tailor::image_search::{FoundImages, NAMESPACE, Names, find_images};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    release: ReleaseArgs,
}

/// What the charts are rendered with, to find their images.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct SearchArgs {
    /// Look for images as the Cluster in this file gets them [default: a sample, with each override]
    #[arg(long, value_name = "FILE")]
    cluster: Option<PathBuf>,
    #[command(flatten)]
    tailoring: TailoringArgs,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let mut fetcher = Fetcher::new(&args.release.fetch);
    let release = fetcher.load(&args.release.release, args.release.tag.as_ref())?;
    let images = (args.search).images(&Arc::new(release), Names::Pulled, &mut fetcher)?;
    let lines = images.iter().map(|image| format!("{image}\n"));
    output::print(lines.collect::<Vec<_>>().concat()).map(|()| ExitCode::SUCCESS)
}

impl SearchArgs {
    pub fn images(
        &self,
        release: &Arc<Release>,
        names: Names,
        fetcher: &mut Fetcher,
    ) -> Result<BTreeSet<Image>, Failure> {
        let limits = fetcher.limits();
        let specs = self.tailoring.read(&limits)?;
        let read = |path| ClusterFile::read(path, NAMESPACE, &limits);
        let cluster = self.cluster.as_deref().map(read).transpose()?;
        let found = find_images(release, &specs, cluster, names, fetcher, &limits);
        let FoundImages { images, warnings } = found.map_err(render_failure)?;
        output::report(output::warnings(&Vec::from_iter(warnings)));
        Ok(images)
    }
}
