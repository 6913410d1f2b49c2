//! What the stand-in knows, and what it remembers of its requests.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use bytes::Bytes;

#[derive(Default)]
pub(super) struct State {
    pub origins: BTreeMap<Origin, String>,
    /// A repository's id is its place in this list.
    pub repositories: Vec<Repository>,
    pub last_id: u64,
    pub down: bool,
    pub limits: Vec<Limit>,
    pub requests: Vec<Request>,
    pub apps: Vec<App>,
    /// What goes wrong with the next upload of an asset, by its name.
    pub upload_faults: BTreeMap<String, Fault>,
}

/// A GitHub App that is installed on one repository.
pub(super) struct App {
    pub id: u64,
    pub installation: u64,
    /// PKCS #1, as DER.
    pub public_key: Vec<u8>,
    pub repository: usize,
    pub token_life: Duration,
}

pub(super) struct Repository {
    pub name: String,
    pub former_names: Vec<String>,
    pub private: bool,
    pub tokens: BTreeMap<String, Access>,
    pub releases: Vec<Release>,
    pub digests: bool,
}

pub(super) struct Release {
    pub id: u64,
    pub tag: String,
    pub title: Option<String>,
    pub draft: bool,
    pub prerelease: bool,
    pub assets: Vec<Asset>,
}

pub(super) struct Asset {
    pub id: u64,
    pub name: String,
    pub content: Bytes,
    pub sha256: String,
    pub fault: Option<Fault>,
}

pub(super) struct Limit {
    /// Whose quota is spent. `None` is the anonymous one.
    pub token: Option<String>,
    pub kind: RateLimit,
    pub until: SystemTime,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Push,
}

/// The three hosts of github.com.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// The REST API. Its requests count against a quota.
    Api,
    /// The site, which has the browser URLs.
    Web,
    /// Where downloads are redirected to.
    Storage,
}

/// What can be wrong with one asset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The connection breaks halfway through the download.
    Cut,
    /// The download ends cleanly, with half of the content.
    Short,
    /// The download has the right size and one wrong byte.
    Altered,
    /// The asset is listed as an empty `starter`.
    Uploading,
}

/// The ways in which GitHub refuses a client that asks too much.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RateLimit {
    /// 403 with `x-ratelimit-remaining: 0` and `x-ratelimit-reset`.
    Primary,
    /// 429 with `retry-after`.
    Secondary,
    /// 403 that says so in its body alone.
    Unannounced,
}

/// One request, and the status that it got.
#[derive(Clone, Debug)]
pub struct Request {
    pub origin: Origin,
    /// The path with its query.
    pub path: String,
    /// The `Authorization` header without its scheme.
    pub token: Option<String>,
    /// Whether it had `If-None-Match`.
    pub conditional: bool,
    pub status: u16,
}
