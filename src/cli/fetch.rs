//! The arguments that name a release, and getting its assets and dependencies.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bytes::Bytes;
use tokio::runtime::Runtime;

use super::environment::{github_api_url, variable};
use super::limits::LimitArgs;
use super::location::Location;
use super::{Failure, folder, output};
use crate::limits::{Exceeded, Limits};
use crate::release::{self, ChartRef, Downloads, Faults, Release, ReleaseName, Unbundled};
use crate::source::{Credentials, Mirror, Settings, Sources};

const CACHE_BYTES: u64 = 1 << 30;

/// The arguments of every command that loads a release.
#[derive(clap::Args)]
pub struct ReleaseArgs {
    #[arg(help = "A folder of assets, or github://owner/repository/tag")]
    pub release: Location,
    /// The tag of a release in a folder [default: from the folder's name or its class asset]
    #[arg(long, value_parser = ReleaseName::parse)]
    pub tag: Option<ReleaseName>,
    #[command(flatten)]
    pub fetch: FetchArgs,
}

/// How releases and their dependencies are fetched.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct FetchArgs {
    /// Fetch dependencies from URL if their repository starts with PREFIX (`*` for any); repeatable
    #[arg(long, value_name = "PREFIX=URL")]
    chart_mirror: Vec<Mirror>,
    /// Keep downloads in this folder [default: keep none]
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    #[command(flatten)]
    limits: LimitArgs,
}

/// Gets the parts of releases. A self-contained folder needs neither runtime nor HTTP client.
pub struct Fetcher<'a> {
    args: &'a FetchArgs,
    network: Option<(Runtime, Sources)>,
}

impl<'a> Fetcher<'a> {
    pub fn new(args: &'a FetchArgs) -> Self {
        let network = None;
        Self { args, network }
    }

    pub fn limits(&self) -> Limits {
        self.args.limits.limits()
    }

    /// The release with its dependencies, ready to render.
    pub fn load(
        &mut self,
        location: &Location,
        tag: Option<&ReleaseName>,
    ) -> Result<Release, Failure> {
        let (limits, (name, assets)) = (self.limits(), self.assets(location, tag)?);
        let invalid = |Faults(faults)| output::failure(&faults);
        let unbundled = Unbundled::load(&name, &assets, &limits).map_err(invalid)?;
        let dependencies = self.dependencies(&unbundled.dependencies())?;
        unbundled.complete(&dependencies, &limits).map_err(invalid)
    }

    /// The release's name, and every asset that is or resembles one of ours.
    pub fn assets(
        &mut self,
        location: &Location,
        tag: Option<&ReleaseName>,
    ) -> Result<(ReleaseName, BTreeMap<String, Bytes>), Failure> {
        match (location.clone(), tag.cloned()) {
            (Location::Folder(path), tag) => {
                let assets = folder::read_assets(&path, &self.limits())?;
                let name = tag.map_or_else(|| folder::release_name(&path, &assets), Ok)?;
                Ok((name, assets))
            }
            (Location::GitHub { .. }, Some(_)) => {
                Err("--tag is for folders; a github:// address holds its own tag".into())
            }
            (
                Location::GitHub {
                    owner,
                    repository,
                    name,
                },
                None,
            ) => {
                let token = variable("GIT_ACCESS_TOKEN").unwrap_or_default();
                let credentials = Credentials::from_token(&token)?;
                let (runtime, sources) = self.network()?;
                let source = sources.github(&owner, &repository, None, credentials)?;
                let assets = runtime.block_on(sources.read_assets(
                    &source,
                    &name,
                    release::is_worth_inspecting,
                ))?;
                Ok((name, assets))
            }
        }
    }

    /// All of the charts, or the first failure.
    pub fn dependencies(
        &mut self,
        wanted: &[ChartRef],
    ) -> Result<BTreeMap<ChartRef, Bytes>, Failure> {
        if wanted.is_empty() {
            return Ok(BTreeMap::new());
        }
        let (runtime, sources) = self.network()?;
        Ok(runtime.block_on(sources.dependencies(wanted))?)
    }

    /// Each of the charts, or why it could not be had.
    pub fn each_dependency(&mut self, wanted: &[ChartRef]) -> Downloads {
        let limit = self.limits().unpacked_bytes;
        let (mut downloads, mut bytes) = (Downloads::new(), 0);
        for chart in wanted {
            let fetched = if bytes > limit {
                Err(Exceeded::UnpackedBytes(limit).into())
            } else {
                self.dependencies(std::slice::from_ref(chart))
            };
            match fetched {
                Ok(charts) => downloads.extend(charts.into_iter().map(|(chart, packed)| {
                    bytes += packed.len() as u64;
                    (chart, Ok(packed))
                })),
                Err(why) => downloads.extend([(chart.clone(), Err(why.to_string()))]),
            }
        }
        downloads
    }

    fn network(&mut self) -> Result<&(Runtime, Sources), Failure> {
        let network = match self.network.take() {
            Some(network) => network,
            None => self.start_network()?,
        };
        Ok(self.network.insert(network))
    }

    fn start_network(&self) -> Result<(Runtime, Sources), Failure> {
        let mut settings = Settings {
            github_api_url: github_api_url()?,
            mirrors: self.args.chart_mirror.clone(),
            limits: self.limits(),
            ..Settings::default()
        };
        if let Some(folder) = &self.args.cache_dir {
            settings.cache_dir.clone_from(folder);
            settings.cache_bytes = CACHE_BYTES;
        }
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        Ok((runtime, Sources::new(settings)?))
    }
}
