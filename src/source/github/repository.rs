//! Listing and finding the releases of one GitHub repository.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::Url;

use super::api::Api;
use super::client::Client;
use super::release::{self, Release};
use crate::release::ReleaseName;
use crate::source::backend::Listed;
use crate::source::digest::Digest;
use crate::source::release_lists::{ReleaseList, SUGGESTION_AGE, no_tag};
use crate::source::remote::RemoteRelease;
use crate::source::{Credentials, Error, http};

const PAGE_SIZE: usize = 100;
const GITEA_PAGE_SIZE: usize = 50;
/// GitHub itself stops at 10,000 releases or before.
const PAGES: usize = 100;

impl Client {
    pub fn repository(
        self: &Arc<Self>,
        owner: &str,
        name: &str,
        api_url: Option<&str>,
        credentials: Credentials,
    ) -> Result<Repository, Error> {
        check_name("owner", owner)?;
        check_name("repository", name)?;
        let base = match api_url.filter(|url| !url.is_empty()) {
            Some(url) => self.api.base(url)?,
            None => self.default_api.clone(),
        };
        let name = format!("{owner}/{name}");
        let id = Digest::key(&[&"github", &base.as_str(), &name.to_ascii_lowercase()]);
        Ok(Repository {
            client: Arc::clone(self),
            id_with_credentials: Digest::key(&[&id, &credentials.key()]),
            api: Api::new(Arc::clone(&self.api), base, credentials),
            name,
            id,
        })
    }
}

fn check_name(field: &str, name: &str) -> Result<(), Error> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    if name.bytes().all(allowed) && !matches!(name, "" | "." | "..") {
        return Ok(());
    }
    Err(Error::InvalidSource(format!(
        "{name:?} is no GitHub {field}: use letters, digits, '-', '_' and '.'"
    )))
}

pub(in crate::source) struct Repository {
    pub(super) client: Arc<Client>,
    pub(super) api: Api,
    /// `owner/repository`.
    pub(super) name: String,
    pub(super) id: Digest,
    pub(super) id_with_credentials: Digest,
}

/// What we read of a release in a listing.
#[derive(Serialize, Deserialize)]
struct Entry {
    #[serde(deserialize_with = "bounded")]
    tag_name: String,
    #[serde(default)]
    draft: bool,
    #[serde(default)]
    prerelease: bool,
}

/// A tag too long to be one is dropped as it is read, so that a listing stays small.
fn bounded<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let tag = String::deserialize(deserializer)?;
    Ok(if tag.len() > Listed::LONGEST_TAG {
        String::new()
    } else {
        tag
    })
}

impl Repository {
    pub(super) fn releases_url(&self) -> Url {
        let mut path = vec!["repos"];
        path.extend(self.name.split('/').chain(["releases"]));
        http::below(self.api.base(), &path)
    }

    pub(super) async fn release_list(&self, max_age: Duration) -> Result<ReleaseList, Error> {
        let read = async {
            let entries = self.read_pages::<Entry>().await?.into_iter();
            let published = entries.filter(|entry| !entry.draft);
            Ok(published
                .map(|entry| Listed {
                    tag: entry.tag_name,
                    prerelease: entry.prerelease,
                })
                .collect())
        };
        self.client
            .release_lists
            .get(self.id_with_credentials, max_age, read)
            .await
    }

    /// Every release, as far as `T` reads it.
    pub(super) async fn read_pages<T: Serialize + DeserializeOwned>(
        &self,
    ) -> Result<Vec<T>, Error> {
        let mut url = self.releases_url();
        let (parameter, size) = if self.api.is_gitea() {
            ("limit", GITEA_PAGE_SIZE)
        } else {
            ("per_page", PAGE_SIZE)
        };
        url.set_query(Some(&format!("{parameter}={size}")));
        let mut listed = Vec::new();
        for number in 1..=PAGES {
            let page = match self.api.get::<Vec<T>>(&url).await {
                Ok(Some(page)) => page,
                Ok(None) => return Err(self.hidden()),
                Err(Error::Status { status, .. }) if status == 422 && number > 1 => {
                    tracing::warn!(source = %self, "GitHub lists only some of the releases");
                    return Ok(listed);
                }
                Err(error) => return Err(error),
            };
            if page.body.len() > PAGE_SIZE {
                return Err(http::bad_answer(&url, "lists more than it was asked for"));
            }
            if page.body.len() == size && page.next.is_none() {
                // One more release can add a page and leave this one, and its ETag, as it is.
                self.api.forget::<Vec<T>>(&url);
            }
            listed.extend(page.body);
            match page.next {
                Some(next) => url = next,
                None => return Ok(listed),
            }
        }
        let cause = format!("leads on to more than {PAGES} pages");
        Err(http::bad_answer(&url, cause))
    }

    pub(super) async fn find(&self, name: &ReleaseName) -> Result<Box<dyn RemoteRelease>, Error> {
        for tag in name.tags() {
            let url = http::below(&self.releases_url(), &["tags", &tag]);
            if let Some(page) = self.api.get::<release::ReleaseBody>(&url).await?
                && !page.body.draft
            {
                return Ok(Box::new(Release::new(self.api.clone(), page.body)));
            }
        }
        let listed = self.release_list(SUGGESTION_AGE).await;
        Err(no_tag(
            self.to_string(),
            name.object_name(),
            self.api.auth(),
            listed,
        ))
    }

    fn hidden(&self) -> Error {
        Error::NoRepository {
            repository: self.to_string(),
            auth: self.api.auth(),
        }
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "github://{}", self.name)?;
        match self.api.base().as_str().trim_end_matches('/') {
            "https://api.github.com" => Ok(()),
            api => write!(f, " at {api}"),
        }
    }
}
