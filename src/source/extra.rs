//! Charts that a stack adds to its releases.

use std::sync::Arc;
use std::time::Duration;

use url::Url;

use super::blocking::blocking;
use super::charts::{Access, Charts};
use super::credentials::host_of;
use super::digest::Digest;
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
    /// It goes to the host of the chart's repository alone.
    pub login: Credentials,
    /// The digest that it must have, if it has been fetched before.
    pub pinned: Option<&'a str>,
}

/// A loaded chart, and its digest.
pub type FetchedChart = (Arc<LoadedChart>, String);

pub(super) struct Extras {
    loaded: IdleCache<Arc<LoadedChart>>,
    fetching: SingleFlight<Result<FetchedChart, Error>>,
    limits: Limits,
}

impl Extras {
    pub fn new(limits: Limits) -> Self {
        Self {
            loaded: IdleCache::new(LOADED_BYTES, IDLE),
            fetching: SingleFlight::default(),
            limits,
        }
    }

    pub async fn fetch(
        &self,
        charts: &Charts,
        request: ChartRequest<'_>,
    ) -> Result<FetchedChart, Error> {
        let ChartRequest {
            chart,
            tenant,
            login,
            pinned,
        } = request;
        let url =
            Url::parse(&chart.repository).map_err(|it| Error::InvalidSource(it.to_string()))?;
        let login = login.only_at(host_of(&url));
        let no_digest = || Error::NotAsPinned("its pin is no digest".into());
        let digest = pinned
            .map(|it| Digest::parse(it).ok_or_else(no_digest))
            .transpose()?;
        let key = Digest::key(&[
            &tenant,
            &chart.to_string(),
            &login.key(),
            &pinned.unwrap_or_default(),
        ]);
        if let (Some(digest), Some(known)) = (digest, self.loaded.get(key)) {
            return Ok((known, digest.to_string()));
        }
        let work = async {
            let access = Access {
                is_signed: false,
                tenant,
                login: Some(&login),
                is_for_http: true,
                release: None,
            };
            let pins = digest.map(|it| Pins::of_chart(chart, it));
            let mut fetched = charts
                .fetch(std::slice::from_ref(chart), pins.as_ref(), access)
                .await?;
            let (reference, blob) = fetched.charts.pop_first().ok_or_else(no_digest)?;
            let (limits, bytes) = (self.limits, blob.content.len());
            let loaded =
                blocking(move || LoadedChart::load(&reference, &blob.content, &limits)).await;
            let loaded = Arc::new(loaded.map_err(|fault| Error::Invalid {
                release: chart.to_string(),
                faults: Arc::new(Faults(vec![fault])),
            })?);
            (self.loaded).insert(key, loaded.clone(), bytes.min(LOADED_BYTES));
            Ok((loaded, blob.digest.to_string()))
        };
        self.fetching.run(key, work).await
    }
}
