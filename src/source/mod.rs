//! Where releases come from, and how they are verified and kept.
//!
//! [`Sources`] holds all that stacks share: connections, listings, rate limits,
//! the cache and the loaded releases. A [`Source`] is one repository or folder
//! of releases, read with one set of credentials.

mod assets;
mod backend;
mod blocking;
mod cache;
mod catalog;
mod charts;
mod cosign;
mod credentials;
mod digest;
mod error;
mod extra;
mod fetch;
mod folder;
mod forbidden;
mod github;
mod http;
mod idle_cache;
pub(crate) mod mirroring;
mod oci;
mod packed;
mod pins;
mod publish;
mod release_lists;
mod remote;
mod settings;
mod signed;
mod single_flight;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use secrecy::ExposeSecret;

pub use self::assets::Upstream;
pub use self::backend::{Listed, Source};
pub use self::catalog::Described;
pub use self::charts::Mirror;
pub use self::cosign::{PublicKeys, SigningKey};
pub use self::credentials::{Credentials, Helpers};
pub use self::error::{Auth, Damage, Error, Nearest};
pub use self::extra::{ChartRequest, FetchedChart};
pub use self::fetch::Fetched;
pub use self::forbidden::Forbidden;
pub use self::http::{Progress, Traffic};
pub use self::oci::{Copier, Reference};
pub use self::pins::{Pins, pins_of};
pub use self::publish::{Published, Upload};
pub use self::settings::{DefaultSource, Settings};

pub(crate) use self::digest::Digest;
pub(crate) use self::idle_cache::IdleCache;
pub(crate) use self::packed::Packed;
pub(crate) use self::single_flight::SingleFlight;

use self::assets::Assets;
use self::cache::Cache;
use self::charts::{Access, Charts};
use self::extra::Extras;
use self::fetch::Fetcher;
use self::folder::Folder;
use self::http::Http;
use crate::limits::Limits;
use crate::release::{ChartRef, ReleaseName};

/// Everything that stacks share when they read releases. Clones share it too.
#[derive(Clone)]
pub struct Sources(Arc<Shared>);

struct Shared {
    default: Option<Source>,
    http: Http,
    github: Arc<github::Client>,
    oci: Arc<oci::Client>,
    fetcher: Fetcher,
    extras: Extras,
    limits: Limits,
}

impl Sources {
    /// Opens the cache. Nothing is asked of any source yet.
    pub fn new(settings: Settings) -> Result<Self, Error> {
        let limits = settings.limits;
        let mirrors = settings.mirrors.iter().map(Mirror::url);
        let http = Http::new(mirrors.chain([&settings.github_api_url]));
        let cache = Cache::open(&settings.cache_dir, settings.cache_bytes);
        let github = github::Client::new(http.clone(), &settings.github_api_url)?;
        let oci = oci::Client::new(http.clone());
        let registries = (oci.clone(), settings.chart_credentials);
        let charts = Charts::new(
            http.clone(),
            registries,
            settings.mirrors,
            cache.clone(),
            limits,
        );
        let default = match settings.default {
            None => None,
            Some(DefaultSource::Folder(path)) => Some(Source::new(Folder::new(path), limits)),
            Some(DefaultSource::Oci {
                repository,
                credentials,
            }) => {
                let plain = repository.strip_prefix("http://");
                Some(oci_source(
                    &oci,
                    plain.unwrap_or(&repository),
                    plain.is_some(),
                    credentials,
                    limits,
                )?)
            }
            Some(DefaultSource::GitHub {
                owner,
                repository,
                token,
            }) => {
                let token = token.as_ref().map_or("", ExposeSecret::expose_secret);
                let credentials = Credentials::from_token(token)?;
                let backend = github.repository(&owner, &repository, None, credentials)?;
                Some(Source::new(backend, limits))
            }
        };
        Ok(Self(Arc::new(Shared {
            fetcher: Fetcher::new(cache, charts, limits),
            extras: Extras::new(limits),
            default,
            http,
            github,
            oci,
            limits,
        })))
    }

    /// What has been asked of sources so far.
    pub fn traffic(&self) -> Traffic {
        self.0.http.traffic()
    }

    /// The source of stacks that name none. It alone gets the default credentials.
    pub fn default_source(&self) -> Result<Source, Error> {
        self.0.default.clone().ok_or(Error::NoDefaultSource)
    }

    /// A GitHub repository. Without `api_url`, the API is the one in the settings.
    pub fn github(
        &self,
        owner: &str,
        repository: &str,
        api_url: Option<&str>,
        credentials: Credentials,
    ) -> Result<Source, Error> {
        let backend = (self.0.github).repository(owner, repository, api_url, credentials)?;
        Ok(Source::new(backend, self.0.limits))
    }

    /// A repository of a registry, as `host/path`. `insecure` allows plain HTTP.
    pub fn oci(
        &self,
        repository: &str,
        insecure: bool,
        credentials: Credentials,
    ) -> Result<Source, Error> {
        oci_source(
            &self.0.oci,
            repository,
            insecure,
            credentials,
            self.0.limits,
        )
    }

    /// Like `oci`, for copying images and releases from or to the repository.
    pub fn copier(
        &self,
        repository: &str,
        insecure: bool,
        credentials: Credentials,
    ) -> Result<Copier, Error> {
        Ok(Copier(self.0.oci.repository(
            repository,
            insecure,
            credentials,
        )?))
    }

    /// The releases whose folders lie in `path`.
    pub fn folder_of_releases(&self, path: PathBuf) -> Source {
        Source::new(Folder::at(path), self.0.limits)
    }

    /// The releases in `<release_dir>/cluster-stacks/`.
    pub fn folder(&self, release_dir: impl Into<PathBuf>) -> Source {
        Source::new(Folder::new(release_dir.into()), self.0.limits)
    }

    /// Downloads, verifies and loads a release for `tenant`, a namespace.
    ///
    /// With `pins` the result is that content or an error, and the source is
    /// not asked if the cache has what this tenant fetched from it before.
    /// Without them, and always for a folder, it is what the source has now.
    pub async fn fetch(
        &self,
        source: &Source,
        name: &ReleaseName,
        tenant: &str,
        pins: Option<&Pins>,
    ) -> Result<Fetched, Error> {
        self.0.fetcher.fetch(source, name, tenant, pins).await
    }

    /// Loads a release from the archive that [`pack`](Self::pack) made, without asking the source.
    ///
    /// The caller vouches that `tenant` has had this content from this source, and for its signature.
    /// None if `read` finds no archive, or one that is not the pinned release.
    pub(crate) async fn load_packed(
        &self,
        source: &Source,
        name: &ReleaseName,
        tenant: &str,
        pins: &Pins,
        read: impl Future<Output = Option<Bytes>> + Send,
    ) -> Option<Fetched> {
        let fetcher = &self.0.fetcher;
        fetcher.load_packed(source, name, tenant, pins, read).await
    }

    /// The pinned assets and dependencies as one archive, verified as [`fetch`](Self::fetch) does it.
    pub(crate) async fn pack(
        &self,
        source: &Source,
        name: &ReleaseName,
        tenant: &str,
        pins: &Pins,
    ) -> Result<Packed, Error> {
        self.0.fetcher.pack(source, name, tenant, pins).await
    }

    /// Keeps a release loaded for a while, because clusters render it. Others are soon unloaded.
    pub fn keep_loaded(&self, fetched: &Fetched) {
        self.0.fetcher.keep_loaded(fetched);
    }

    /// Whether the source still has the pinned assets. That usually takes one request.
    pub async fn compare(
        &self,
        source: &Source,
        name: &ReleaseName,
        pins: &Pins,
    ) -> Result<Upstream, Error> {
        let assets = Assets::new(source, name, &self.0.fetcher.cache);
        assets.compare(pins).await
    }

    /// Downloads and verifies the assets that `wanted` accepts, without loading them.
    pub async fn read_assets(
        &self,
        source: &Source,
        name: &ReleaseName,
        wanted: fn(&str) -> bool,
    ) -> Result<BTreeMap<String, Bytes>, Error> {
        let assets = Assets::new(source, name, &self.0.fetcher.cache);
        let signed = assets.signed(None).await?;
        let blobs = assets.filter(wanted).await?;
        signed.map_or(Ok(()), |signed| signed.covers(name, &blobs))?;
        Ok(digest::contents(&blobs))
    }

    /// Downloads charts from beside the `release`, or else from their repositories or the mirrors of those.
    pub async fn dependencies(
        &self,
        charts: &[ChartRef],
        release: Option<(&Source, &ReleaseName)>,
    ) -> Result<BTreeMap<ChartRef, Bytes>, Error> {
        let assets = release.map(|(source, name)| Assets::new(source, name, &self.0.fetcher.cache));
        let access = Access {
            login: release.map(|(source, _)| &source.dependency_login),
            release: assets.as_ref(),
            is_signed: release.is_some_and(|(source, _)| source.keys.is_some()),
            ..Access::default()
        };
        let fetched = self.0.fetcher.charts.fetch(charts, None, access).await?;
        Ok(digest::contents(&fetched.charts))
    }

    /// Downloads, verifies and loads an extra chart.
    pub async fn chart(&self, request: ChartRequest<'_>) -> Result<FetchedChart, Error> {
        self.0.extras.fetch(&self.0.fetcher.charts, request).await
    }

    /// Downloads and verifies an extra chart, without loading it.
    pub(crate) async fn chart_archive(&self, request: ChartRequest<'_>) -> Result<Bytes, Error> {
        let blob = extra::download(&self.0.fetcher.charts, &request).await?;
        Ok(blob.content)
    }

    /// Loads an extra chart from its archive. The caller vouches that `tenant` has had it from its repository.
    ///
    /// None if `read` finds no archive, or one that is not the `pinned` chart.
    pub(crate) async fn load_chart_archive(
        &self,
        chart: &ChartRef,
        tenant: &str,
        pinned: &str,
        read: impl Future<Output = Option<Bytes>> + Send,
    ) -> Option<FetchedChart> {
        let (extras, charts) = (&self.0.extras, &self.0.fetcher.charts);
        let pinned = Digest::parse(pinned)?;
        (extras.load_archive(charts, chart, tenant, pinned, read)).await
    }

    /// Keeps extra charts in the cache, by their digests, in place of what `owner` kept before.
    pub fn protect_charts<'a>(&self, owner: &str, digests: impl Iterator<Item = &'a String>) {
        let digests = digests.filter_map(|it| Digest::parse(it));
        self.0.fetcher.cache.protect(owner, digests.collect());
    }

    /// Keeps the pinned content in the cache, in place of what `owner` kept before.
    pub fn protect(&self, owner: &str, pins: &Pins) {
        self.0
            .fetcher
            .cache
            .protect(owner, pins.digests().collect());
    }

    /// Lets the cache evict what `owner` kept.
    pub fn unprotect(&self, owner: &str) {
        self.0.fetcher.cache.unprotect(owner);
    }
}

/// Dependencies in the same registry get the source's login.
fn oci_source(
    client: &Arc<oci::Client>,
    repository: &str,
    insecure: bool,
    credentials: Credentials,
    limits: Limits,
) -> Result<Source, Error> {
    let backend = client.repository(repository, insecure, credentials.clone())?;
    let login = credentials.only_at(backend.host());
    Ok(Source::new(backend, limits).with_dependency_login(login))
}
