//! From a source and a name to a loaded release, shared by all who may have it.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::assets::Assets;
use super::blocking::blocking;
use super::cache::Cache;
use super::charts::{Access, Charts};
use super::digest::{self, Blob, Digest};
use super::idle_cache::IdleCache;
use super::packed::{self, Packed};
use super::single_flight::SingleFlight;
use super::{Error, Pins, PublicKeys, Source};
use crate::limits::Limits;
use crate::release::{ChartRef, Release, ReleaseName, Unbundled};

/// How long a release stays loaded after its last use.
const IDLE: Duration = Duration::from_secs(20);
/// Pairs of a tenant and a release that are answered from memory.
const VERIFIED: usize = 4096;
/// Bytes of assets that stay loaded: of the releases that were fetched last, and of those that clusters render.
const RECENT_BYTES: usize = 1 << 20;
const IN_USE_BYTES: usize = 32 << 20;
/// Releases of one source that a tenant downloads at once, and releases that are unpacked at once.
const DOWNLOADS_AT_ONCE: usize = 4;
const UNPACKING_AT_ONCE: usize = 4;

/// A loaded release, and the digests of what it was loaded from.
#[derive(Clone, Debug)]
pub struct Fetched {
    /// Shared with every tenant that fetched the same content.
    pub release: Arc<Release>,
    /// What to pass to later fetches, to get this content again.
    pub pins: Pins,
    /// The size of its assets and dependencies.
    pub(crate) bytes: usize,
    /// Whether a dependency came with a login or from beside the release. Each tenant must then fetch it.
    is_private: bool,
}

/// A release that someone may still hold.
struct Loaded {
    release: Weak<Release>,
    /// The size of the release's assets.
    bytes: usize,
    is_private: bool,
}

/// Who asks for a release.
#[derive(Clone, Copy)]
struct Requester<'a> {
    tenant: &'a str,
    source: &'a Source,
    assets: &'a Assets<'a>,
    /// A key that is equal for requesters that get the same answers.
    key: Digest,
}

impl<'a> Requester<'a> {
    fn new(
        source: &'a Source,
        name: &ReleaseName,
        tenant: &'a str,
        assets: &'a Assets<'a>,
    ) -> Self {
        let requester = requester_key(source, name, tenant);
        Self {
            tenant,
            source,
            assets,
            key: Digest::key(&[&requester, &source.dependency_login.key()]),
        }
    }

    /// The release's assets, and the key that has signed them if the source asks for one.
    async fn download(
        self,
        pins: Option<&Pins>,
    ) -> Result<(BTreeMap<String, Blob>, Option<Digest>), Error> {
        let signed = self.assets.signed(pins).await?;
        let blobs = self.assets.select(self.tenant, pins).await?;
        let signer = match signed {
            Some(signed) => {
                self.assets.check_signed(&signed, &blobs).await?;
                Some(signed.key)
            }
            None => pins.and_then(|pins| self.assets.known_signer(pins)),
        };
        Ok((blobs, signer))
    }
}

/// Where a release's dependencies come from.
#[derive(Clone, Copy)]
enum Dependencies<'a> {
    Fetched(Requester<'a>),
    /// The files of an archive.
    Unpacked {
        tenant: &'a str,
        pins: &'a Pins,
        files: &'a BTreeMap<Digest, Blob>,
    },
}

pub(super) struct Fetcher {
    pub cache: Cache,
    pub charts: Charts,
    limits: Limits,
    /// The content that is already verified, by tenant, source, name and content.
    verified: IdleCache<Pins>,
    /// The loaded releases that are still in use, by name and content.
    loaded: Mutex<HashMap<Digest, Loaded>>,
    recent: IdleCache<Arc<Release>>,
    in_use: IdleCache<Arc<Release>>,
    fetching: SingleFlight<Result<Fetched, Error>>,
    reading: SingleFlight<Option<Fetched>>,
    /// With the key of the requester who has done the work.
    loading: SingleFlight<(Digest, Result<Fetched, Error>)>,
    /// By tenant and source, so that a source that hangs holds up no other.
    downloads: IdleCache<Arc<Semaphore>>,
    unpacking: Semaphore,
}

impl Fetcher {
    pub fn new(cache: Cache, charts: Charts, limits: Limits) -> Self {
        Self {
            cache,
            charts,
            limits,
            verified: IdleCache::new(VERIFIED, IDLE),
            loaded: Mutex::default(),
            recent: IdleCache::new(RECENT_BYTES, IDLE),
            in_use: IdleCache::new(IN_USE_BYTES, IDLE),
            fetching: SingleFlight::default(),
            reading: SingleFlight::default(),
            loading: SingleFlight::default(),
            downloads: IdleCache::new(VERIFIED, Duration::from_mins(10)),
            unpacking: Semaphore::new(UNPACKING_AT_ONCE),
        }
    }

    pub async fn fetch(
        &self,
        source: &Source,
        name: &ReleaseName,
        tenant: &str,
        pins: Option<&Pins>,
    ) -> Result<Fetched, Error> {
        let pins = pins.filter(|_| source.is_pinned());
        let assets = Assets::new(source, name, &self.cache);
        let requester = requester_key(source, name, tenant);
        let key_for = |content: Digest| Digest::key(&[&requester, &content]);
        let known = match pins {
            Some(pins) => Some(key_for(pins.key())),
            None if source.is_pinned() => None,
            None => Some(key_for(assets.revision().await?)),
        };
        if let Some(fetched) = known.and_then(|key| self.already_verified(name, key)) {
            return Ok(fetched);
        }
        let work = async {
            let permits = self.permits(Digest::key(&[&tenant, &source.backend.id()]));
            let _permit = permits.acquire().await;
            let requester = Requester::new(source, name, tenant, &assets);
            let (blobs, _) = requester.download(pins).await?;
            let fetched = self.share(requester, name, &blobs, pins).await?;
            let key = known.unwrap_or_else(|| key_for(fetched.pins.key()));
            self.note_verified(key, &fetched);
            Ok(fetched)
        };
        let key = Digest::key(&[
            &known.unwrap_or(requester),
            &source.backend.id_with_credentials(),
        ]);
        self.fetching.run(key, work).await
    }

    pub async fn load_packed(
        &self,
        source: &Source,
        name: &ReleaseName,
        tenant: &str,
        pins: &Pins,
        read: impl Future<Output = Option<Bytes>> + Send,
    ) -> Option<Fetched> {
        let key = Digest::key(&[&requester_key(source, name, tenant), &pins.key()]);
        if let Some(fetched) = self.already_verified(name, key) {
            return Some(fetched);
        }
        let work = async {
            // Use separate permits: those of the source may all be held by downloads that hang.
            let permits = self.permits(Digest::key(&[&tenant]));
            let _permit = permits.acquire().await;
            let (archive, wanted) = (read.await?, pins.clone());
            let files = &blocking(move || packed::unpack(&archive, &wanted)).await?;
            let (assets, mut blobs) = (Assets::new(source, name, &self.cache), BTreeMap::new());
            for (asset, digest) in &pins.assets {
                let blob = files.get(digest)?;
                // Cache the asset, so that the archive can be repaired from the cache if it is
                // damaged later.
                assets.cache_for(tenant, blob).await;
                blobs.insert(asset.clone(), blob.clone());
            }
            let from = Dependencies::Unpacked {
                tenant,
                pins,
                files,
            };
            let fetched = self.load(from, name, &blobs, Some(pins)).await.ok()?;
            self.note_verified(key, &fetched);
            Some(fetched)
        };
        self.reading.run(key, work).await
    }

    pub async fn pack(
        &self,
        source: &Source,
        name: &ReleaseName,
        tenant: &str,
        pins: &Pins,
    ) -> Result<Packed, Error> {
        let permits = self.permits(Digest::key(&[&tenant, &source.backend.id()]));
        let _permit = permits.acquire().await;
        let assets = Assets::new(source, name, &self.cache);
        let requester = Requester::new(source, name, tenant, &assets);
        let (blobs, signer) = requester.download(Some(pins)).await?;
        let wanted = self.unbundled(name, &blobs).await?.dependencies();
        let (charts, _) =
            (self.dependencies(Dependencies::Fetched(requester), &wanted, Some(pins))).await?;
        let archive = blocking(move || packed::pack(blobs.values().chain(charts.values()))).await;
        let archive = archive.map_err(|error| Error::Unreadable {
            path: name.to_string(),
            cause: error.to_string(),
        })?;
        Ok(Packed { archive, signer })
    }

    fn permits(&self, holder: Digest) -> Arc<Semaphore> {
        (self.downloads).get_or_insert_with(holder, || Arc::new(Semaphore::new(DOWNLOADS_AT_ONCE)))
    }

    fn already_verified(&self, name: &ReleaseName, key: Digest) -> Option<Fetched> {
        self.already_loaded(name, &self.verified.get(key)?)
    }

    fn note_verified(&self, key: Digest, fetched: &Fetched) {
        self.verified.insert(key, fetched.pins.clone(), 1);
        Self::keep_in(&self.recent, RECENT_BYTES, fetched);
    }

    /// Keeps the release loaded for a while, since other clusters may be about to render it.
    pub fn keep_loaded(&self, fetched: &Fetched) {
        Self::keep_in(&self.in_use, IN_USE_BYTES, fetched);
    }

    /// Keeps the release in `cache`. A release that is larger than the cache replaces everything
    /// else.
    fn keep_in(cache: &IdleCache<Arc<Release>>, capacity: usize, fetched: &Fetched) {
        let key = content_key(fetched.release.name(), &fetched.pins);
        cache.insert(
            key,
            fetched.release.clone(),
            fetched.bytes.clamp(capacity / 256, capacity),
        );
    }

    /// The release that `assets` make, loaded once for all who bring the same ones.
    async fn share(
        &self,
        requester: Requester<'_>,
        name: &ReleaseName,
        assets: &BTreeMap<String, Blob>,
        pins: Option<&Pins>,
    ) -> Result<Fetched, Error> {
        let bundled = Pins::new(assets, &BTreeMap::new());
        if pins.is_some_and(|pins| pins.assets != bundled.assets) {
            return Err(surplus());
        }
        let expected = pins.unwrap_or(&bundled);
        if let Some(fetched) = self
            .already_loaded(name, expected)
            .filter(|it| !it.is_private)
        {
            return Ok(fetched);
        }
        let key = Digest::key(&[&content_key(name, expected), &[pins.is_some().into()]]);
        let load = async || {
            (
                requester.key,
                Box::pin(self.load(Dependencies::Fetched(requester), name, assets, pins)).await,
            )
        };
        match self.loading.run(key, load()).await {
            (_, Ok(fetched)) if !fetched.is_private => Ok(fetched),
            (worker, outcome) if worker == requester.key => outcome,
            _ => load().await.1,
        }
    }

    /// The charts, and whether another tenant may be unable to get one of them.
    async fn dependencies(
        &self,
        from: Dependencies<'_>,
        charts: &[ChartRef],
        pinned: Option<&Pins>,
    ) -> Result<(BTreeMap<ChartRef, Blob>, bool), Error> {
        match from {
            Dependencies::Fetched(requester) => {
                let access = Access {
                    tenant: requester.tenant,
                    login: Some(&requester.source.dependency_login),
                    release: Some(requester.assets),
                    is_signed: requester.source.keys.is_some(),
                    ..Access::default()
                };
                let fetched = self.charts.fetch(charts, pinned, access).await?;
                Ok((fetched.charts, fetched.is_private))
            }
            Dependencies::Unpacked {
                tenant,
                pins,
                files,
            } => {
                let mut found = BTreeMap::new();
                for chart in charts {
                    let blob = pins.dependency(chart).and_then(|it| files.get(&it));
                    let unnamed = || Error::NotAsPinned(format!("the pins do not name {chart}"));
                    let blob = blob.ok_or_else(unnamed)?;
                    self.charts.cache_for(tenant, chart, blob).await;
                    found.insert(chart.clone(), blob.clone());
                }
                Ok((found, !charts.is_empty()))
            }
        }
    }

    async fn unbundled(
        &self,
        name: &ReleaseName,
        assets: &BTreeMap<String, Blob>,
    ) -> Result<Unbundled, Error> {
        let (owned, files, limits) = (name.clone(), digest::contents(assets), self.limits);
        let load = move || Unbundled::load(&owned, &files, &limits);
        (self.unpack(load).await).map_err(|faults| Error::invalid(name, faults))
    }

    async fn load(
        &self,
        from: Dependencies<'_>,
        name: &ReleaseName,
        assets: &BTreeMap<String, Blob>,
        pinned: Option<&Pins>,
    ) -> Result<Fetched, Error> {
        let (invalid, limits) = (|faults| Error::invalid(name, faults), self.limits);
        let bundled_bytes: usize = assets.values().map(|it| it.content.len()).sum();
        let unbundled = self.unbundled(name, assets).await?;

        let wanted = unbundled.dependencies();
        let (charts, is_private) = self.dependencies(from, &wanted, pinned).await?;
        let pins = Pins::new(assets, &charts);
        if pinned.is_some_and(|pinned| *pinned != pins) {
            return Err(surplus());
        }
        if let Some(fetched) = self.already_loaded(name, &pins) {
            return Ok(Fetched {
                is_private,
                ..fetched
            });
        }
        let charts = digest::contents(&charts);
        let bytes = bundled_bytes + charts.values().map(Bytes::len).sum::<usize>();
        let release = self
            .unpack(move || unbundled.complete(&charts, &limits))
            .await;
        let release = Arc::new(release.map_err(invalid)?);

        let mut loaded = self.loaded.lock();
        loaded.retain(|_, it| it.release.strong_count() > 0);
        loaded.insert(
            content_key(name, &pins),
            Loaded {
                release: Arc::downgrade(&release),
                bytes,
                is_private,
            },
        );
        Ok(Fetched {
            release,
            pins,
            bytes,
            is_private,
        })
    }

    async fn unpack<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let _turn = self.unpacking.acquire().await;
        blocking(work).await
    }

    fn already_loaded(&self, name: &ReleaseName, pins: &Pins) -> Option<Fetched> {
        let all = self.loaded.lock();
        let loaded = all.get(&content_key(name, pins))?;
        Some(Fetched {
            release: loaded.release.upgrade()?,
            pins: pins.clone(),
            bytes: loaded.bytes,
            is_private: loaded.is_private,
        })
    }
}

/// A key that is equal for requesters that may share content without another check.
fn requester_key(source: &Source, name: &ReleaseName, tenant: &str) -> Digest {
    let asker = Digest::key(&[&tenant, &source.backend.id(), &name.object_name()]);
    let keys = source.keys.as_ref().map_or(asker, PublicKeys::key);
    Digest::key(&[&asker, &keys])
}

fn content_key(name: &ReleaseName, pins: &Pins) -> Digest {
    Digest::key(&[&name.object_name(), &pins.key()])
}

fn surplus() -> Error {
    Error::NotAsPinned("the pins name files that the release does not use".to_owned())
}
