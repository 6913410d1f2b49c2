//! Charts that a stack adds to its releases.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use url::Url;

use super::blocking::blocking;
use super::charts::{Access, Charts};
use super::credentials::host_of;
use super::digest::{Blob, Digest};
use super::idle_cache::IdleCache;
use super::single_flight::SingleFlight;
use super::{Credentials, Error, Pins};
use crate::limits::Limits;
use crate::release::{ChartRef, Faults, LoadedChart};

/// The bytes of archives that stay parsed, and for how long.
const LOADED_BYTES: usize = 8 << 20;
const IDLE: Duration = Duration::from_secs(20);

/// What is asked for.
pub struct ChartRequest<'a> {
    /// The chart.
    pub chart: &'a ChartRef,
    /// The namespace that asks.
    pub tenant: &'a str,
    /// The login, which is sent only to the host of the chart's repository.
    pub login: Credentials,
    /// The digest that it must have, if it has been fetched before.
    pub pinned: Option<&'a str>,
}

/// A loaded chart, and its digest.
pub type FetchedChart = (Arc<LoadedChart>, String);

pub(super) struct Extras {
    loaded: IdleCache<Arc<LoadedChart>>,
    fetching: SingleFlight<Result<FetchedChart, Error>>,
    reading: SingleFlight<Option<FetchedChart>>,
    limits: Limits,
}

impl Extras {
    pub fn new(limits: Limits) -> Self {
        Self {
            loaded: IdleCache::new(LOADED_BYTES, IDLE),
            fetching: SingleFlight::default(),
            reading: SingleFlight::default(),
            limits,
        }
    }

    pub async fn fetch(
        &self,
        charts: &Charts,
        request: ChartRequest<'_>,
    ) -> Result<FetchedChart, Error> {
        let key = Digest::key(&[
            &request.tenant,
            &request.chart.to_string(),
            &request.login.key(),
            &request.pinned.unwrap_or_default(),
        ]);
        if let (Some(digest), Some(known)) = (request.pin()?, self.loaded.get(key)) {
            return Ok((known, digest.to_string()));
        }
        let work = async {
            let blob = download(charts, &request).await?;
            self.load(key, request.chart, blob).await
        };
        self.fetching.run(key, work).await
    }

    pub async fn load_archive(
        &self,
        charts: &Charts,
        chart: &ChartRef,
        tenant: &str,
        pinned: Digest,
        read: impl Future<Output = Option<Bytes>> + Send,
    ) -> Option<FetchedChart> {
        let key = Digest::key(&[&tenant, &chart.to_string(), &pinned]);
        if let Some(known) = self.loaded.get(key) {
            return Some((known, pinned.to_string()));
        }
        let work = async {
            let archive = read.await?;
            let blob =
                Some(blocking(|| Blob::new(archive)).await).filter(|it| it.digest == pinned)?;
            charts.cache_for(tenant, chart, &blob).await;
            self.load(key, chart, blob).await.ok()
        };
        self.reading.run(key, work).await
    }

    async fn load(&self, key: Digest, chart: &ChartRef, blob: Blob) -> Result<FetchedChart, Error> {
        let (reference, limits, bytes) = (chart.clone(), self.limits, blob.content.len());
        let loaded = blocking(move || LoadedChart::load(&reference, &blob.content, &limits)).await;
        let loaded = Arc::new(loaded.map_err(|fault| Error::Invalid {
            release: chart.to_string(),
            faults: Arc::new(Faults(vec![fault])),
        })?);
        (self.loaded).insert(key, loaded.clone(), bytes.min(LOADED_BYTES));
        Ok((loaded, blob.digest.to_string()))
    }
}

impl ChartRequest<'_> {
    fn pin(&self) -> Result<Option<Digest>, Error> {
        let parsed = self
            .pinned
            .map(|it| Digest::parse(it).ok_or_else(no_digest));
        parsed.transpose()
    }
}

/// The chart's archive, from the cache or from its repository.
pub(super) async fn download(charts: &Charts, request: &ChartRequest<'_>) -> Result<Blob, Error> {
    let chart = request.chart;
    let url = Url::parse(&chart.repository).map_err(|it| Error::InvalidSource(it.to_string()))?;
    let login = request.login.clone().only_at(host_of(&url));
    let access = Access {
        is_signed: false,
        tenant: request.tenant,
        login: Some(&login),
        is_for_http: true,
        release: None,
    };
    let pins = request.pin()?.map(|it| Pins::of_chart(chart, it));
    let mut fetched = charts
        .fetch(std::slice::from_ref(chart), pins.as_ref(), access)
        .await?;
    Ok(fetched.charts.pop_first().ok_or_else(no_digest)?.1)
}

fn no_digest() -> Error {
    Error::NotAsPinned("its pin is no digest".into())
}
