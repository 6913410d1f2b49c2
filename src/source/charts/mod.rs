//! Charts from Helm's HTTP repositories and from registries, for releases that do not bundle theirs.
//!
//! All tenants share what a request without a login has brought.

mod index;
mod mirror;
mod wanted;

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::mpsc;
use url::Url;

use self::index::{Entry, Search};
pub use self::mirror::Mirror;
use self::wanted::Wanted;
use super::assets::Assets;
use super::blocking::blocking;
use super::cache::Cache;
use super::digest::{Blob, Digest};
use super::http::{self, Call, Http};
use super::pins::label;
use super::remote::verify;
use super::{Credentials, Error, Pins, oci};
use crate::limits::{Exceeded, Limits};
use crate::problem::Next;
use crate::release::ChartRef;

/// How many indexes, and then charts, one release downloads at a time.
const CONCURRENT: usize = 4;

pub(super) struct Charts {
    http: Http,
    registries: (Arc<oci::Client>, Credentials),
    mirrors: Vec<Mirror>,
    cache: Cache,
    limits: Limits,
}

/// Who asks for charts, and with what.
#[derive(Clone, Copy, Default)]
pub(super) struct Access<'a> {
    pub tenant: &'a str,
    pub login: Option<&'a Credentials>,
    /// Whether the login is also sent to HTTP repositories, and not only to registries.
    pub is_for_http: bool,
    /// The release that may have copies of them beside it.
    pub release: Option<&'a Assets<'a>>,
    /// No signature covers such a copy, so it must not displace a repository that answers.
    pub is_signed: bool,
}

/// Where a chart is to come from.
enum Location {
    Cache(Digest),
    Index { repository: Url, entry: Entry },
    Registry(Url),
}

impl Charts {
    pub fn new(
        http: Http,
        registries: (Arc<oci::Client>, Credentials),
        mirrors: Vec<Mirror>,
        cache: Cache,
        limits: Limits,
    ) -> Self {
        Self {
            http,
            registries,
            mirrors,
            cache,
            limits,
        }
    }

    /// Fetches `charts`: the content in `pins`, or without them what the indexes list now.
    pub async fn fetch(
        &self,
        charts: &[ChartRef],
        pins: Option<&Pins>,
        access: Access<'_>,
    ) -> Result<Collection, Error> {
        let mut fetched = Collection::new(self.limits.unpacked_bytes);
        let mut by_repository: BTreeMap<Url, Vec<Wanted>> = BTreeMap::new();
        for chart in charts.iter().cloned() {
            let mut wanted = Wanted {
                pinned: pins.and_then(|pins| pins.dependency(&chart)),
                tenant: access.tenant.into(),
                login: None,
                chart,
            };
            if pins.is_some() && wanted.pinned.is_none() {
                let cause = "the pins do not name it".to_owned();
                return Err(wanted.blame(Error::NotAsPinned(cause)));
            }
            if let Some((blob, is_own)) = self.at_hand(&wanted, access.release).await? {
                let upstream = Access {
                    release: None,
                    is_signed: false,
                    ..access
                };
                if access.is_signed
                    && pins.is_none()
                    && let Ok(mut original) =
                        Box::pin(self.fetch(std::slice::from_ref(&wanted.chart), None, upstream))
                            .await
                    && let Some(blob) = original.charts.remove(&wanted.chart)
                {
                    fetched.is_private |= original.is_private;
                    fetched.add(wanted, blob)?;
                    continue;
                }
                fetched.is_private |= is_own;
                fetched.add(wanted, blob)?;
                continue;
            }
            let repository = Url::parse(&wanted.chart.repository).map_err(|error| {
                wanted.blame(Error::InvalidSource(format!("its URL is wrong: {error}")))
            })?;
            let repository = mirror::for_repository(&self.mirrors, repository);
            let repository = http::below(&repository, &[""]);
            let login = access
                .login
                .filter(|_| access.is_for_http || repository.scheme() == "oci");
            wanted.login = login
                .filter(|it| it.apply_to(&http::below(&repository, &[&wanted.chart.name])))
                .cloned();
            fetched.is_private |= wanted.login.is_some();
            by_repository.entry(repository).or_default().push(wanted);
        }
        let located: Vec<_> = stream::iter(by_repository)
            .map(|(repository, wanted)| self.locate(repository, wanted))
            .buffered(CONCURRENT)
            .try_concat()
            .await?;
        let mut downloads = stream::iter(located)
            .map(|(wanted, location)| self.obtain(wanted, location))
            .buffered(CONCURRENT);
        while let Some((wanted, blob)) = downloads.try_next().await? {
            fetched.add(wanted, blob)?;
        }
        Ok(fetched)
    }

    /// Caches a chart for a tenant who has had it before, and for no other.
    pub async fn cache_for(&self, tenant: &str, chart: &ChartRef, blob: &Blob) {
        let wanted = Wanted {
            chart: chart.clone(),
            pinned: None,
            tenant: tenant.into(),
            login: None,
        };
        self.cache.write(blob, &[wanted.own_grant()]).await;
    }

    /// The chart from the cache or from beside the release, and whether only this tenant has it.
    async fn at_hand(
        &self,
        wanted: &Wanted,
        release: Option<&Assets<'_>>,
    ) -> Result<Option<(Blob, bool)>, Error> {
        for (grant, is_own) in [(wanted.public_grant(), false), (wanted.own_grant(), true)] {
            if let Some(pinned) = wanted.pinned
                && let Some(blob) = self.cache.read(pinned, grant).await
            {
                return Ok(Some((blob, is_own)));
            }
        }
        let Some(release) = release else {
            return Ok(None);
        };
        let copy = (release.copy_of(&wanted.chart).await).map_err(|it| wanted.blame(it))?;
        let Some(blob) = copy.filter(|it| it.digest.check_pin(wanted.pinned).is_ok()) else {
            return Ok(None);
        };
        self.cache.write(&blob, &[wanted.own_grant()]).await;
        Ok(Some((blob, true)))
    }

    /// Finds all charts of one repository in one reading of its index.
    async fn locate(
        &self,
        repository: Url,
        wanted: Vec<Wanted>,
    ) -> Result<Vec<(Wanted, Location)>, Error> {
        if repository.scheme() == "oci" {
            let located = wanted
                .into_iter()
                .map(|wanted| (wanted, Location::Registry(repository.clone())));
            return Ok(located.collect());
        }
        let index = http::below(&repository, &["index.yaml"]);
        let searches = (wanted.iter())
            .map(|wanted| Search::new(&wanted.chart.name, &wanted.chart.version, wanted.pinned))
            .collect();
        let Some(first) = wanted.first() else {
            return Ok(Vec::new());
        };
        let searches = match self.search(first.call(index.clone())?, searches).await {
            Ok(searches) => searches,
            Err(error) => {
                let fallbacks = wanted.into_iter();
                return fallbacks.map(|w| self.fall_back(w, &error)).collect();
            }
        };
        let results = wanted.into_iter().zip(searches);
        let located = results.map(|(wanted, search)| match search.finish() {
            Ok(entry) => {
                let repository = repository.clone();
                Ok((wanted, Location::Index { repository, entry }))
            }
            Err(nearest) => {
                let index = http::shown(&index);
                let error = Error::NoChart { index, nearest };
                Err(wanted.blame(match wanted.pinned {
                    Some(_) => Error::NotAsPinned(error.to_string()),
                    None => error,
                }))
            }
        });
        located.collect()
    }

    async fn pull(&self, repository: &Url, wanted: &Wanted) -> Result<Blob, Error> {
        let (client, credentials) = &self.registries;
        let repository = format!("{repository}{}", wanted.chart.name);
        let repository = client.repository(
            &repository,
            false,
            wanted.login.as_ref().unwrap_or(credentials).clone(),
        )?;
        let blob = repository
            .chart(
                &wanted.chart.version,
                wanted.pinned,
                self.limits.asset_bytes,
            )
            .await?;
        self.cache.write(&blob, &[wanted.grant()]).await;
        Ok(blob)
    }

    /// While a repository is down, an unpinned chart falls back to the last cached download.
    fn fall_back(&self, wanted: Wanted, error: &Error) -> Result<(Wanted, Location), Error> {
        match self.cache.find(None, wanted.grant()) {
            Some(digest) if wanted.pinned.is_none() && error.next() != Next::Stall => {
                tracing::warn!(%error, chart = label(&wanted.chart), "using the cached chart");
                Ok((wanted, Location::Cache(digest)))
            }
            _ => Err(wanted.blame(error.clone())),
        }
    }

    /// Streams an index to the parser, which runs off the async threads.
    async fn search(
        &self,
        call: Call<'_>,
        mut searches: Vec<Search>,
    ) -> Result<Vec<Search>, Error> {
        let (limits, index) = (self.limits, &call.url.clone());
        let mut response = self.http.send(call).await?.ok()?;
        let (sender, chunks) = mpsc::channel(2);
        let feed = async move {
            let excess = Exceeded::IndexBytes(limits.index_bytes).into();
            while let Ok(slot) = sender.reserve().await {
                tokio::select! {
                    () = sender.closed() => break,
                    chunk = response.chunk(limits.index_bytes, &excess) => match chunk? {
                        Some(chunk) => slot.send(chunk),
                        None => break,
                    },
                }
            }
            Ok::<_, Error>(())
        };
        let parse = blocking(move || {
            let current = Bytes::new();
            index::search(Chunks { chunks, current }, &mut searches, &limits).map(|()| searches)
        });
        // To the parser a failed download looks like the end, so that failure comes first.
        let (downloaded, parsed) = tokio::join!(feed, parse);
        downloaded.map_err(|error| error.within(http::shown(index)))?;
        parsed.map_err(|cause| http::bad_answer(index, cause.to_string()))
    }

    async fn obtain(&self, wanted: Wanted, location: Location) -> Result<(Wanted, Blob), Error> {
        let blob = match location {
            Location::Index { repository, entry } => {
                self.download(&wanted, &repository, &entry).await
            }
            Location::Registry(repository) => self.pull(&repository, &wanted).await,
            Location::Cache(digest) => {
                let cached = self.cache.read(digest, wanted.grant()).await;
                cached.ok_or_else(|| Error::Unreachable {
                    url: wanted.chart.repository.clone(),
                    cause: "it is down, and the cached chart is damaged".to_owned(),
                })
            }
        };
        let blob = blob.map_err(|error| wanted.blame(error))?;
        Ok((wanted, blob))
    }

    async fn download(
        &self,
        wanted: &Wanted,
        repository: &Url,
        entry: &Entry,
    ) -> Result<Blob, Error> {
        if let Some(listed) = entry.digest {
            listed.check_pin(wanted.pinned)?;
            if let Some(blob) = self.cache.read(listed, wanted.grant()).await {
                return Ok(blob);
            }
        }
        let url = (repository.join(&entry.url))
            .map_err(|_| http::bad_answer(repository, "lists no valid URL for it"))?;
        let is_absolute = Url::parse(&entry.url).is_ok();
        let request = match mirror::rewrite(&self.mirrors, &url) {
            Some(mirrored) if is_absolute => wanted.call(mirrored)?,
            _ => Call {
                referrer: Some(repository),
                ..wanted.call(url)?
            },
        };
        let limit = self.limits.asset_bytes;
        let response = self.http.send(request).await?.ok()?;
        let content = response.body(limit, Exceeded::AssetBytes(limit).into());
        let blob = verify(content.await?, None, entry.digest).await?;
        blob.digest.check_pin(wanted.pinned)?;
        self.cache.write(&blob, &[wanted.grant()]).await;
        Ok(blob)
    }
}

/// The dependencies of one release, which together are bounded like one unpacked asset.
pub(super) struct Collection {
    pub charts: BTreeMap<ChartRef, Blob>,
    /// Whether another tenant may be unable to get one of them.
    pub is_private: bool,
    bytes: u64,
    limit: u64,
}

impl Collection {
    fn new(limit: u64) -> Self {
        Self {
            charts: BTreeMap::new(),
            is_private: false,
            bytes: 0,
            limit,
        }
    }

    fn add(&mut self, wanted: Wanted, blob: Blob) -> Result<(), Error> {
        self.bytes += blob.content.len() as u64;
        if self.bytes > self.limit {
            let error = Error::from(Exceeded::UnpackedBytes(self.limit));
            return Err(error.within("the set of dependencies".to_owned()));
        }
        self.charts.insert(wanted.chart, blob);
        Ok(())
    }
}

/// Reads from a channel, blocking.
struct Chunks {
    chunks: mpsc::Receiver<Bytes>,
    current: Bytes,
}

impl Read for Chunks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.is_empty()
            && let Some(chunk) = self.chunks.blocking_recv()
        {
            self.current = chunk;
        }
        (&mut self.current).reader().read(buffer)
    }
}
