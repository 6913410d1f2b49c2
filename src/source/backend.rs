//! What every kind of source can do.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;

use super::digest::{Blob, Digest};
use super::publish::{Published, Upload};
use super::signed::{self, Signed};
use super::{Damage, Error, PublicKeys, blocking};
use crate::limits::Limits;
use crate::release::ReleaseName;

/// A published release, as a listing shows it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Listed {
    /// Any tag. It need not name a cluster stack release.
    pub tag: String,
    /// Whether its publisher marked it as a prerelease.
    pub prerelease: bool,
}

impl Listed {
    /// Neither Git nor a registry allows a longer one.
    pub(super) const LONGEST_TAG: usize = 255;
}

/// One place that publishes releases, seen with one set of credentials.
#[derive(Clone)]
pub struct Source {
    pub(super) backend: Arc<dyn Backend>,
    pub(super) limits: Limits,
    pub(super) keys: Option<PublicKeys>,
}

impl Source {
    pub(super) fn new(backend: impl Backend + 'static, limits: Limits) -> Self {
        let backend = Arc::new(backend);
        Self {
            backend,
            limits,
            keys: None,
        }
    }

    /// The same source, of which only releases are used that one of these keys has signed.
    #[must_use]
    pub fn verified_by(self, keys: Option<PublicKeys>) -> Self {
        Self { keys, ..self }
    }

    /// Its one spelling, for comparing with what an administrator allows.
    pub fn address(&self) -> String {
        self.backend.address()
    }

    /// Uploads a release. One that is published already is never changed.
    pub async fn publish(&self, upload: &Upload) -> Result<Published, Error> {
        self.backend.publish(upload).await
    }

    /// Whether releases from here are held to their first content. A folder's are not.
    pub fn is_pinned(&self) -> bool {
        self.backend.is_pinned()
    }

    /// Every release but the drafts, from a listing at most `max_age` old.
    pub async fn list(&self, max_age: Duration) -> Result<Arc<[Listed]>, Error> {
        self.backend.list(max_age).await
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.backend.fmt(f)
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.backend.fmt(f)
    }
}

/// A kind of source.
pub(super) trait Backend: fmt::Display + Send + Sync {
    /// Names the place, whatever the credentials.
    fn place(&self) -> Digest;

    /// Names the place and the credentials. Only callers with one view share answers.
    fn view(&self) -> Digest;

    fn is_pinned(&self) -> bool;

    fn list(&self, max_age: Duration) -> BoxFuture<'_, Result<Arc<[Listed]>, Error>>;

    /// Looks a release up by its tag, without a listing.
    fn offer<'a>(&'a self, name: &'a ReleaseName) -> BoxFuture<'a, Result<Box<dyn Offer>, Error>>;

    /// Those releases that can be had in bulk.
    fn offers(&self) -> BoxFuture<'_, Result<Offers, Error>> {
        Box::pin(async { Ok(Offers::new()) })
    }

    fn publish<'a>(&'a self, upload: &'a Upload) -> BoxFuture<'a, Result<Published, Error>>;

    fn address(&self) -> String {
        self.to_string()
    }
}

/// By tag.
pub(super) type Offers = BTreeMap<String, Box<dyn Offer>>;

/// A release as its source has it at one moment.
pub(super) trait Offer: Send + Sync {
    fn assets(&self) -> &BTreeMap<String, Asset>;

    /// Downloads one of the [`assets`](Self::assets), and verifies it.
    fn download<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Blob, Error>>;

    /// What one of the keys has signed of it.
    fn signed<'a>(&'a self, keys: &'a PublicKeys) -> BoxFuture<'a, Result<Signed, Error>> {
        Box::pin(signed::by_checksums(self, keys))
    }
}

/// What a source announces about a file.
#[derive(Clone, Debug)]
pub(super) struct Asset {
    pub size: u64,
    pub digest: Option<Digest>,
    /// Changes whenever the file is replaced.
    pub revision: String,
    pub uploading: bool,
}

/// Hashes a download, and refuses it unless it is what was announced.
pub(super) async fn verify(
    content: Bytes,
    size: Option<u64>,
    digest: Option<Digest>,
) -> Result<Blob, Error> {
    let received = content.len() as u64;
    if let Some(announced) = size.filter(|&size| size != received) {
        return Err(Error::Damaged(if received < announced {
            Damage::Short {
                announced,
                received,
            }
        } else {
            Damage::Long { announced }
        }));
    }
    let blob = blocking(|| Blob::new(content)).await;
    match digest {
        Some(announced) if announced != blob.digest => Err(Error::Damaged(Damage::Digest {
            announced: announced.to_string(),
            received: blob.digest.to_string(),
        })),
        _ => Ok(blob),
    }
}
