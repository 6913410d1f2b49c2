//! What the operator's own flags and environment say about sources.

use std::path::PathBuf;

use secrecy::SecretString;
use url::Url;

use super::{Credentials, Mirror};
use crate::limits::Limits;

/// How [`Sources`](super::Sources) is set up. Its URLs may use plain HTTP.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The source of stacks that name none.
    pub default: Option<DefaultSource>,
    /// The API of the default source, and of stacks without `apiUrl`.
    pub github_api_url: Url,
    /// Where downloads are kept.
    pub cache_dir: PathBuf,
    /// The most that the cache holds. With 0, the disk is not touched.
    pub cache_bytes: u64,
    /// Stand-ins for chart repositories.
    pub mirrors: Vec<Mirror>,
    /// For dependencies in registries. All tenants share what these fetch, so only the CLI has any.
    pub chart_credentials: Credentials,
    /// Bounds on what is downloaded and loaded.
    pub limits: Limits,
}

impl Default for Settings {
    /// github.com, with no default source and no cache.
    fn default() -> Self {
        Self {
            default: None,
            github_api_url: Url::parse("https://api.github.com").expect("a valid URL"),
            cache_dir: PathBuf::new(),
            cache_bytes: 0,
            mirrors: Vec::new(),
            chart_credentials: Credentials::default(),
            limits: Limits::default(),
        }
    }
}

/// The source of stacks that name none.
#[derive(Clone, Debug)]
pub enum DefaultSource {
    /// A repository at [`Settings::github_api_url`].
    GitHub {
        /// The user or organisation.
        owner: String,
        /// The repository's name.
        repository: String,
        /// An empty token counts as none.
        token: Option<SecretString>,
    },
    /// A repository of a registry.
    Oci {
        /// As `host/path`. With `http://` before it, the registry is asked in plain HTTP.
        repository: String,
        /// For that registry.
        credentials: Credentials,
    },
    /// A folder whose releases lie in `cluster-stacks/<tag>/`.
    Folder(PathBuf),
}
