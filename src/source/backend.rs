//! What every kind of source can do.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;

use super::digest::Digest;
use super::publish::{Published, Upload};
use super::remote::{RemoteRelease, RemoteReleases};
use super::{Credentials, Error, PublicKeys};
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

/// One repository or folder of releases, read with one set of credentials.
#[derive(Clone)]
pub struct Source {
    pub(super) backend: Arc<dyn Backend>,
    pub(super) limits: Limits,
    pub(super) keys: Option<PublicKeys>,
    /// For the registries of its releases' dependencies.
    pub(super) dependency_login: Credentials,
}

impl Source {
    pub(super) fn new(backend: impl Backend + 'static, limits: Limits) -> Self {
        let backend = Arc::new(backend);
        Self {
            backend,
            limits,
            keys: None,
            dependency_login: Credentials::default(),
        }
    }

    /// Restricts the source to releases that one of these keys has signed.
    #[must_use]
    pub fn verified_by(self, keys: Option<PublicKeys>) -> Self {
        Self { keys, ..self }
    }

    /// Sets the login for fetching the `oci://` dependencies of the source's releases.
    #[must_use]
    pub fn with_dependency_login(self, dependency_login: Credentials) -> Self {
        Self {
            dependency_login,
            ..self
        }
    }

    /// Whether content that the key with this fingerprint has signed, or that nobody has, may be used.
    pub(crate) fn accepts(&self, signer: Option<Digest>) -> bool {
        (self.keys.as_ref()).is_none_or(|keys| keys.fingerprints().any(|it| Some(it) == signer))
    }

    /// The source's canonical address, for comparing with the allowed sources.
    pub fn address(&self) -> String {
        self.backend.address()
    }

    /// Uploads a release. One that is published already is never changed.
    pub async fn publish(&self, upload: &Upload) -> Result<Published, Error> {
        self.backend.publish(upload).await
    }

    /// Whether this source's releases are pinned to their first content. A folder's are not.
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
    /// Identifies the repository or folder, whatever the credentials. It is part of the grants in
    /// the disk cache. Changing it needs a migration.
    fn id(&self) -> Digest;

    /// Identifies it together with the credentials. Only callers with the same key share answers.
    fn id_with_credentials(&self) -> Digest;

    fn is_pinned(&self) -> bool;

    fn list(&self, max_age: Duration) -> BoxFuture<'_, Result<Arc<[Listed]>, Error>>;

    /// Looks a release up by its tag, without a listing.
    fn release<'a>(
        &'a self,
        name: &'a ReleaseName,
    ) -> BoxFuture<'a, Result<Box<dyn RemoteRelease>, Error>>;

    /// The releases that can be read in bulk, without a request for each.
    fn releases(&self) -> BoxFuture<'_, Result<RemoteReleases, Error>> {
        Box::pin(async { Ok(RemoteReleases::new()) })
    }

    fn publish<'a>(&'a self, upload: &'a Upload) -> BoxFuture<'a, Result<Published, Error>>;

    fn address(&self) -> String {
        self.to_string()
    }
}
