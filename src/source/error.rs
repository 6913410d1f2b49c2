//! Why a release could not be had, and what happens next.

use std::fmt;
use std::sync::Arc;

use http::StatusCode;
use jiff::Timestamp;

use super::Forbidden;
use crate::limits::Exceeded;
use crate::problem::{Next, Problem};
use crate::reason::Reason;
use crate::release::Faults;

/// A failure to list, download or load. No variant holds a token or a signed URL.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(
        "there is no source: set spec.source, or give the operator GIT_ORG_NAME and GIT_REPOSITORY_NAME, or --source=oci"
    )]
    NoDefaultSource,
    #[error("{0}")]
    InvalidSource(String),
    #[error("the credentials cannot be used: {0}")]
    Credentials(&'static str),
    #[error(
        "the credential helper docker-credential-{helper} {why}; repair it, or take it out of the Docker config"
    )]
    Helper { helper: String, why: String },
    #[error("{url} is refused: {rule}")]
    Forbidden { url: String, rule: Forbidden },
    #[error("{url} cannot be reached: {cause}")]
    Unreachable { url: String, cause: String },
    #[error("{url} answered {status}")]
    Status { url: String, status: StatusCode },
    #[error("{url} {cause}")]
    BadAnswer { url: String, cause: String },
    #[error("{url} answered {status} when asked {auth}: {}", auth.when_denied())]
    Denied {
        url: String,
        status: StatusCode,
        auth: Auth,
    },
    #[error("{api} limits the rate of requests {auth} until {until:.0}{}", auth.when_limited())]
    RateLimited {
        api: String,
        until: Timestamp,
        auth: Auth,
    },
    #[error("{repository} does not exist or is private (asked {auth}): {}", auth.when_hidden())]
    NoRepository { repository: String, auth: Auth },
    #[error(
        "{repository} has no release {tag} (asked {auth}): the tag is missing or a draft, or the repository is private{nearest}"
    )]
    NoTag {
        repository: String,
        tag: String,
        auth: Auth,
        nearest: Nearest,
    },
    #[error("there is no folder {path}{nearest}")]
    NoFolder { path: String, nearest: Nearest },
    #[error("{path} cannot be read: {cause}")]
    Unreadable { path: String, cause: String },
    #[error("{index} lists no such version{nearest}")]
    NoChart { index: String, nearest: Nearest },
    #[error("it is still being uploaded, or its upload failed and must be repeated")]
    Uploading,
    #[error(transparent)]
    Damaged(#[from] Damage),
    #[error(transparent)]
    TooLarge(#[from] Exceeded),
    #[error(
        "{0}. The pinned content cannot be had: publish it again, or take what the source has now with the annotation clusterstack.x-k8s.io/accept-content"
    )]
    NotAsPinned(String),
    #[error("release {release} is invalid: {faults}")]
    Invalid {
        release: String,
        faults: Arc<Faults>,
    },
    #[error(
        "release {release} is not signed: {lack}; publish it with --sign, or remove spec.verify"
    )]
    Unsigned { release: String, lack: String },
    #[error("the signature of release {release} does not hold: {why}")]
    BadSignature { release: String, why: String },
    #[error("the key {name} cannot be used: {why}")]
    BadKey { name: String, why: &'static str },
    #[error(
        "{tag} is published already, with other content in {differences}; a release is never overwritten, so publish a new version"
    )]
    Exists { tag: String, differences: String },
    /// What went wrong with one asset or dependency.
    #[error("{part}: {cause}")]
    In { part: String, cause: Box<Self> },
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self {
            reason: error.reason(),
            message: error.to_string(),
            next: error.next(),
        }
    }
}

impl Error {
    /// The reason for a condition.
    pub fn reason(&self) -> Reason {
        match self {
            Self::NoDefaultSource => Reason::NoSource,
            Self::InvalidSource(_) => Reason::InvalidSource,
            Self::Credentials(_) | Self::Helper { .. } => Reason::InvalidCredentials,
            Self::Forbidden { .. } => Reason::UrlRefused,
            Self::Unreachable { .. }
            | Self::Status { .. }
            | Self::BadAnswer { .. }
            | Self::Unreadable { .. } => Reason::SourceUnavailable,
            Self::Denied { .. } => Reason::AccessDenied,
            Self::RateLimited { .. } => Reason::RateLimited,
            Self::NoRepository { .. } => Reason::RepositoryNotFound,
            Self::NoTag { .. } | Self::NoFolder { .. } => Reason::ReleaseNotFound,
            Self::NoChart { .. } => Reason::DependencyNotFound,
            Self::Uploading => Reason::AssetUploading,
            Self::Damaged(_) => Reason::DownloadDamaged,
            Self::TooLarge(_) => Reason::LimitExceeded,
            Self::NotAsPinned(_) => Reason::PinnedContentUnavailable,
            Self::Invalid { .. } => Reason::InvalidRelease,
            Self::Unsigned { .. } => Reason::SignatureMissing,
            Self::BadSignature { .. } => Reason::SignatureInvalid,
            Self::BadKey { .. } => Reason::InvalidKey,
            Self::Exists { .. } => Reason::ReleaseExists,
            Self::In { cause, .. } => cause.reason(),
        }
    }

    /// Whether trying again can help, and when.
    pub fn next(&self) -> Next {
        match self {
            Self::NoDefaultSource
            | Self::InvalidSource(_)
            | Self::Credentials(_)
            | Self::Helper { .. }
            | Self::Forbidden { .. }
            | Self::TooLarge(_)
            | Self::NotAsPinned(_)
            | Self::Unsigned { .. }
            | Self::BadSignature { .. }
            | Self::BadKey { .. }
            | Self::Exists { .. }
            | Self::Invalid { .. } => Next::Stall,
            Self::Unreachable { .. }
            | Self::Status { .. }
            | Self::BadAnswer { .. }
            | Self::Unreadable { .. }
            | Self::NoFolder { .. }
            | Self::Uploading
            | Self::Damaged(_) => Next::Retry,
            Self::Denied { .. }
            | Self::NoRepository { .. }
            | Self::NoTag { .. }
            | Self::NoChart { .. } => Next::RetrySlowly,
            Self::RateLimited { until, .. } => Next::RetryAt(*until),
            Self::In { cause, .. } => cause.next(),
        }
    }

    pub(super) fn within(self, part: String) -> Self {
        let cause = Box::new(self);
        Self::In { part, cause }
    }

    pub(super) fn invalid(release: &impl fmt::Display, faults: Faults) -> Self {
        Self::Invalid {
            release: release.to_string(),
            faults: Arc::new(faults),
        }
    }
}

/// How a download differs from what its source announced.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Damage {
    #[error("the download was cut after {received} bytes: {cause}")]
    Cut { received: u64, cause: String },
    #[error("the download has {received} bytes, but its announced size is {announced}")]
    Short { announced: u64, received: u64 },
    #[error("the download has more than its announced size of {announced} bytes")]
    Long { announced: u64 },
    #[error("the download has the digest {received}, but {announced} was announced")]
    Digest { announced: String, received: String },
    #[error(
        "{sent} was sent, but the server has {received}; the release stays a draft, so publish it again"
    )]
    Upload { sent: String, received: String },
}

/// How a request was authenticated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Auth {
    /// A GitHub request without a token.
    Anonymous,
    /// A GitHub request with a token.
    Token,
    /// A GitHub request with the token of a GitHub App.
    App,
    /// It went to a registry, without credentials.
    Guest,
    /// It went to a registry, with credentials.
    Login,
}

impl Auth {
    fn when_denied(self) -> &'static str {
        match self {
            Self::Anonymous => "give a token in spec.source.secretRef, or in GIT_ACCESS_TOKEN",
            Self::Token => {
                "check that the token is valid and has access to the repository's contents"
            }
            Self::App => {
                "check the App's ID and key, and that the installation may read the repository's contents"
            }
            Self::Guest => {
                "give credentials for this registry in spec.source.secretRef, OCI_USERNAME or the Docker config"
            }
            Self::Login => "check that they are valid and have access to the repository",
        }
    }

    fn when_hidden(self) -> &'static str {
        match self {
            Self::Anonymous => {
                "check its name, or give a token in spec.source.secretRef or GIT_ACCESS_TOKEN"
            }
            Self::Token => "check its name, and that the token may read its contents",
            Self::App => "check its name, and that the installation may read its contents",
            Self::Guest | Self::Login => "check its name and the credentials",
        }
    }

    fn when_limited(self) -> &'static str {
        match self {
            Self::Anonymous => "; a token in spec.source.secretRef or GIT_ACCESS_TOKEN allows more",
            Self::Token | Self::App | Self::Guest | Self::Login => "",
        }
    }
}

impl fmt::Display for Auth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Anonymous => "without a token",
            Self::Token => "with a token",
            Self::App => "as a GitHub App",
            Self::Guest => "without credentials",
            Self::Login => "with credentials",
        })
    }
}

/// The few names that come closest to one that was not found.
#[derive(Clone, Debug, Default)]
pub struct Nearest(Vec<(usize, String)>);

impl Nearest {
    const SHOWN: usize = 3;
    /// No tag is longer, and comparing takes quadratic time.
    const LONGEST: usize = 255;

    pub(super) fn among<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut nearest = Self::default();
        for name in names {
            nearest.consider(wanted, name);
        }
        nearest
    }

    pub(super) fn consider(&mut self, wanted: &str, name: &str) {
        if name == wanted || name.len().max(wanted.len()) > Self::LONGEST {
            return;
        }
        // A name that starts alike is of the same series, which counts for more.
        let pairs = wanted.bytes().zip(name.bytes());
        let unshared = wanted.len() - pairs.take_while(|(a, b)| a == b).count();
        let distance = strsim::levenshtein(wanted, name) + unshared;
        self.0.push((distance, name.to_owned()));
        self.0.sort();
        self.0.dedup();
        self.0.truncate(Self::SHOWN);
    }
}

impl fmt::Display for Nearest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut separator = "; nearest: ";
        for (_, name) in &self.0 {
            write!(f, "{separator}{}", name.escape_debug())?;
            separator = ", ";
        }
        Ok(())
    }
}
