//! The arguments that name a release, and getting its assets and dependencies.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use tokio::runtime::Runtime;

use super::address::{Address, SourceAddress};
use super::environment;
use super::limits::LimitArgs;
use crate::cli::{Failure, output};
use crate::limits::{Exceeded, Limits};
use crate::release::{
    self, Assets, ChartDownloader, ChartRef, Downloads, Faults, LoadedChart, Release, ReleaseName,
    Unbundled, disk,
};
use crate::source::{
    ChartRequest, Copier, Credentials, Mirror, PublicKeys, Settings, Source, Sources,
};
use crate::tailor::offline::ExtraChartLoader;

const CACHE_BYTES: u64 = 1 << 30;

/// The arguments of every command that loads a release.
#[derive(clap::Args)]
pub struct ReleaseArgs {
    #[arg(help = "A folder, github://owner/repository/tag or oci://host/path:tag")]
    pub release: Address,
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
    /// Allow plain HTTP to an oci:// source that is not on loopback
    #[arg(long, alias = "plain-http")]
    insecure: bool,
    /// Trust the certificate authorities in this file too, for the source
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    #[command(flatten)]
    limits: LimitArgs,
}

impl FetchArgs {
    pub fn limits(&self) -> Limits {
        self.limits.limits()
    }

    pub fn settings(&self) -> Result<Settings, Failure> {
        let mut settings = Settings {
            github_api_url: environment::github_api_url()?,
            // A config that cannot be read matters only to a command that needs a registry, which then says so.
            chart_credentials: environment::docker_credentials().unwrap_or_default(),
            mirrors: self.chart_mirror.clone(),
            limits: self.limits(),
            ..Settings::default()
        };
        if let Some(folder) = &self.cache_dir {
            settings.cache_dir.clone_from(folder);
            settings.cache_bytes = CACHE_BYTES;
        }
        Ok(settings)
    }
}

enum ReleaseLocation {
    Folder(PathBuf),
    Source(Box<Source>, ReleaseName),
}

/// Gets the parts of releases. A self-contained folder needs neither runtime nor HTTP client.
pub struct Fetcher<'a> {
    args: &'a FetchArgs,
    network: Option<(Runtime, Sources)>,
    /// The release that was read last, which may have its dependencies beside it.
    origin: Option<ReleaseLocation>,
    /// The one registry that the login of the variables goes to.
    login_host: Option<String>,
}

impl<'a> Fetcher<'a> {
    pub fn new(args: &'a FetchArgs) -> Self {
        let (network, origin, login_host) = (None, None, None);
        Self {
            args,
            network,
            origin,
            login_host,
        }
    }

    pub fn limits(&self) -> Limits {
        self.args.limits()
    }

    /// The release with its dependencies, ready to render.
    pub fn load(
        &mut self,
        address: &Address,
        tag: Option<&ReleaseName>,
    ) -> Result<Release, Failure> {
        let (name, assets) = self.assets(address, tag)?;
        Ok(self.complete(&name, &assets)?.0)
    }

    /// The same from assets that were read, with the archives of the dependencies.
    pub fn complete(
        &mut self,
        name: &ReleaseName,
        assets: &Assets,
    ) -> Result<(Release, BTreeMap<ChartRef, Bytes>), Failure> {
        let limits = self.limits();
        let invalid = |Faults(faults)| output::failure(&faults);
        let unbundled = Unbundled::load(name, assets, &limits).map_err(invalid)?;
        let dependencies = self.dependencies(&unbundled.dependencies())?;
        Ok((
            unbundled
                .complete(&dependencies, &limits)
                .map_err(invalid)?,
            dependencies,
        ))
    }

    /// The release's name, and every asset that is or resembles one of ours.
    pub fn assets(
        &mut self,
        address: &Address,
        tag: Option<&ReleaseName>,
    ) -> Result<(ReleaseName, Assets), Failure> {
        self.read(address, tag, |asset| {
            release::is_worth_inspecting(asset) || asset == release::CHECKSUMS
        })
    }

    /// The release's name, and the assets that are `wanted`.
    pub fn read(
        &mut self,
        address: &Address,
        tag: Option<&ReleaseName>,
        wanted: fn(&str) -> bool,
    ) -> Result<(ReleaseName, Assets), Failure> {
        match (&address.source, &address.name, tag) {
            (_, Some(_), Some(_)) => {
                Err("--tag is for folders; an address holds its own tag".into())
            }
            (SourceAddress::Folder(path), None, _) => {
                self.origin = Some(ReleaseLocation::Folder(path.clone()));
                let assets = disk::read_assets(path, wanted, &self.limits())?;
                let name = tag
                    .cloned()
                    .map_or_else(|| disk::release_name(path, &assets), Ok)?;
                Ok((name, assets))
            }
            (source, Some(name), None) => {
                let source = self.source(source)?;
                Ok((name.clone(), self.download(&source, name, wanted)?))
            }
            (source, None, _) => Err(format!("{source} names no release; add its tag").into()),
        }
    }

    /// Every asset that a folder can hold, if one of the keys has signed the release.
    pub fn read_whole(
        &mut self,
        address: &Address,
        keys: Option<PublicKeys>,
    ) -> Result<(ReleaseName, Assets), Failure> {
        let (source, name) = match (&address.source, &address.name) {
            (SourceAddress::Folder(path), _) => {
                let path = (path.canonicalize())
                    .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
                (
                    SourceAddress::Folder(path.join("..")),
                    disk::release_name(&path, &[].into())?,
                )
            }
            (source, name) => (
                source.clone(),
                name.clone().ok_or("the address names no release")?,
            ),
        };
        let source = self.source(&source)?.verified_by(keys);
        // A source chooses the names, and none may lead out of a folder.
        let assets = self.download(&source, &name, disk::is_plain_name)?;
        Ok((name, assets))
    }

    pub fn download(
        &mut self,
        source: &Source,
        name: &ReleaseName,
        wanted: fn(&str) -> bool,
    ) -> Result<Assets, Failure> {
        self.origin = Some(ReleaseLocation::Source(
            Box::new(source.clone()),
            name.clone(),
        ));
        let (runtime, sources) = self.network()?;
        Ok(runtime.block_on(sources.read_assets(source, name, wanted))?)
    }

    /// The source at an address, with the user's credentials for it.
    pub fn source(&mut self, source: &SourceAddress) -> Result<Source, Failure> {
        let insecure = self.args.insecure;
        let credentials = match source {
            SourceAddress::Folder(_) => Credentials::default(),
            SourceAddress::GitHub { .. } => self.trusting(environment::github_credentials()?)?,
            SourceAddress::Oci(repository) => self.registry_login(repository)?,
        };
        let (_, sources) = self.network()?;
        Ok(match source {
            SourceAddress::Folder(path) if path.join("cluster-stacks").is_dir() => {
                sources.folder(path)
            }
            SourceAddress::Folder(path) => sources.folder_of_releases(path.clone()),
            SourceAddress::GitHub { owner, repository } => {
                sources.github(owner, repository, None, credentials)?
            }
            SourceAddress::Oci(repository) => sources.oci(repository, insecure, credentials)?,
        })
    }

    /// Gives the login of the `OCI_*` variables to this registry alone, unless they name one themselves.
    pub fn reserve_login(&mut self, repository: &str) {
        self.login_host.get_or_insert_with(|| {
            let named = environment::variable("OCI_REGISTRY")
                .or_else(|| environment::variable("OCI_REPOSITORY"));
            host_of(named.as_deref().unwrap_or(repository))
        });
    }

    fn registry_login(&mut self, repository: &str) -> Result<Credentials, Failure> {
        self.reserve_login(repository);
        let applies = self.login_host == Some(host_of(repository));
        let credentials = environment::oci_credentials()?.filter(|_| applies);
        self.trusting(credentials.map_or_else(environment::docker_credentials, Ok)?)
    }

    fn trusting(&self, credentials: Credentials) -> Result<Credentials, Failure> {
        let authorities =
            (self.args.ca_file.as_deref()).map(|path| disk::read_file(path, &self.limits()));
        Ok(credentials.trusting(authorities.transpose()?.as_deref())?)
    }

    /// Runs something that a [`source`](Self::source) does.
    pub fn run<T, E: Into<Failure>>(
        &mut self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, Failure> {
        self.network()?.0.block_on(work).map_err(Into::into)
    }

    /// All of the charts, or the first failure.
    pub fn dependencies(
        &mut self,
        wanted: &[ChartRef],
    ) -> Result<BTreeMap<ChartRef, Bytes>, Failure> {
        let (mut copies, mut wanted) = (BTreeMap::new(), wanted.to_vec());
        let release = match &self.origin {
            Some(ReleaseLocation::Source(source, name)) => Some((source.clone(), name.clone())),
            Some(ReleaseLocation::Folder(folder)) => {
                let path = |chart: &ChartRef| folder.join(chart.asset_name());
                for chart in wanted.extract_if(.., |it| path(it).is_file()) {
                    let content = disk::read_file(&path(&chart), &self.limits())?;
                    copies.insert(chart, content.into());
                }
                None
            }
            None => None,
        };
        if !wanted.is_empty() {
            let (runtime, sources) = self.network()?;
            let release = release.as_ref().map(|(source, name)| (&**source, name));
            copies.extend(runtime.block_on(sources.dependencies(&wanted, release))?);
        }
        Ok(copies)
    }

    /// An extra chart. There is no Secret to read, so its login is that of the Docker config.
    fn chart(&mut self, chart: &ChartRef) -> Result<Arc<LoadedChart>, Failure> {
        let request = ChartRequest {
            chart,
            tenant: "",
            login: Credentials::default(),
            pinned: None,
        };
        let (runtime, sources) = self.network()?;
        Ok(runtime.block_on(sources.chart(request))?.0)
    }

    /// A repository of a registry to copy from or to, as `host/path`.
    pub fn copier(&mut self, repository: &str) -> Result<Copier, Failure> {
        let (credentials, insecure) = (self.registry_login(repository)?, self.args.insecure);
        Ok(self
            .network()?
            .1
            .copier(repository, insecure, credentials)?)
    }

    /// The same for one that a chart names. `--insecure` does not reach it.
    pub fn image_source(&mut self, repository: &str) -> Result<Copier, Failure> {
        let credentials = self.registry_login(repository)?;
        Ok(self.network()?.1.copier(repository, false, credentials)?)
    }

    fn network(&mut self) -> Result<&(Runtime, Sources), Failure> {
        let network = match self.network.take() {
            Some(network) => network,
            None => self.start_network()?,
        };
        Ok(self.network.insert(network))
    }

    fn start_network(&self) -> Result<(Runtime, Sources), Failure> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        Ok((runtime, Sources::new(self.args.settings()?)?))
    }
}

fn host_of(repository: &str) -> String {
    let name = repository.rsplit("://").next().unwrap_or_default();
    name.split('/')
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase()
}

impl ChartDownloader for Fetcher<'_> {
    fn download_each(&mut self, wanted: &[ChartRef]) -> Downloads {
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
}

impl ExtraChartLoader for Fetcher<'_> {
    fn load_extra(&mut self, chart: &ChartRef) -> Result<Arc<LoadedChart>, String> {
        self.chart(chart).map_err(|why| why.to_string())
    }
}
