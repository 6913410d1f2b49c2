//! Counting requests, for the metrics.

use std::collections::BTreeMap;

use http::StatusCode;
use jiff::Timestamp;
use url::Url;

/// Tenants choose hosts, so those beyond this many share a name.
const MAX_HOSTS: usize = 50;

/// What has been asked of each host.
#[derive(Clone, Debug, Default)]
pub struct Traffic(BTreeMap<String, Host>);

#[derive(Clone, Debug, Default)]
struct Host {
    /// By status; none if there was no answer.
    requests: BTreeMap<Option<StatusCode>, u64>,
    /// The lowest quota that the host has reported for any caller, and when that is reset.
    quota: Option<(i64, i64)>,
}

impl Traffic {
    pub(super) fn count(&mut self, url: &Url, answer: Option<&reqwest::Response>) {
        let name = url
            .host_str()
            .filter(|name| self.0.len() < MAX_HOSTS || self.0.contains_key(*name));
        let host = self.0.entry(name.unwrap_or("other").into()).or_default();
        *host
            .requests
            .entry(answer.map(reqwest::Response::status))
            .or_default() += 1;
        let number = |header| answer?.headers().get(header)?.to_str().ok()?.parse().ok();
        if let Some(told) = number("x-ratelimit-remaining").zip(number("x-ratelimit-reset")) {
            host.quota = Some(host.current_quota().map_or(told, |known| known.min(told)));
        }
    }

    /// The count for each host and status.
    pub fn requests(&self) -> impl Iterator<Item = (&str, Option<StatusCode>, u64)> {
        self.0.iter().flat_map(|(name, host)| {
            (host.requests.iter()).map(move |(status, count)| (name.as_str(), *status, *count))
        })
    }

    /// The requests that are left to the caller who has the fewest.
    pub fn quotas(&self) -> impl Iterator<Item = (&str, i64)> {
        (self.0.iter()).filter_map(|(name, host)| Some((name.as_str(), host.current_quota()?.0)))
    }
}

impl Host {
    fn current_quota(&self) -> Option<(i64, i64)> {
        self.quota
            .filter(|(_, reset)| *reset > Timestamp::now().as_second())
    }
}
