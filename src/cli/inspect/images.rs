//! `clusterstack images`: the images that a release's addons name.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use crate::cli::args::fetch::{Fetcher, ReleaseArgs};
use crate::cli::args::tailoring::{Specs, TailoringArgs};
use crate::cli::{Failure, output};
use crate::helm::Ledger;
use crate::release::offline::Keys;
use crate::release::{ClusterFile, Release};
use crate::tailor::{Image, images_of};

const NAMESPACE: &str = "default";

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

/// Under which name an image is wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Names {
    /// That of the chart.
    Original,
    /// The one that the cluster pulls, after `imageMirrors`.
    Pulled,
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
        let (file, cases) = if let Some(path) = &self.cluster {
            (ClusterFile::read(path, NAMESPACE, &limits)?, vec![specs])
        } else {
            let class = specs.class(release, NAMESPACE, &limits)?;
            (
                ClusterFile::sample(release, &class, NAMESPACE),
                with_each_override(&specs),
            )
        };
        let (mut images, mut warnings) = (BTreeSet::new(), BTreeSet::new());
        for specs in cases {
            let mut tailored = specs.tailor(release, &file);
            if names == Names::Original {
                tailored.effective.changes.drop_mirrors();
            }
            let addons = tailored.render(
                &tailored.all_charts(),
                &mut Ledger::default(),
                Keys::Throwaway,
                fetcher,
            )?;
            images.extend(images_of(addons.objects.into_iter().map(|(_, it)| it)));
            warnings.extend(addons.warnings);
        }
        output::report(output::warnings(&Vec::from_iter(warnings)));
        Ok(images)
    }
}

/// The specs as they are, and once for each override with a selector, as if that chose every Cluster.
fn with_each_override(specs: &Specs) -> Vec<Specs> {
    let overrides = specs.stack.iter().flat_map(|it| &it.addon_overrides);
    let chosen = overrides
        .enumerate()
        .filter(|(_, it)| it.cluster_selector.is_some());
    let cases = chosen.filter_map(|(index, _)| {
        let mut case = specs.clone();
        case.stack.as_mut()?.addon_overrides[index].cluster_selector = None;
        Some(case)
    });
    [specs.clone()].into_iter().chain(cases).collect()
}
