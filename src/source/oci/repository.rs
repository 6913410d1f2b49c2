//! Listing and finding the releases of one repository of a registry.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::StatusCode;
use serde::Deserialize;

use super::artifact::Artifact;
use super::client::Client;
use super::name::Name;
use super::registry::Registry;
use crate::release::ReleaseName;
use crate::source::backend::Listed;
use crate::source::http::{bad_answer, next_page};
use crate::source::release_lists::{ReleaseList, SUGGESTION_AGE, no_tag};
use crate::source::remote::RemoteRelease;
use crate::source::{Credentials, Error};

const PAGE_SIZE: usize = 1000;
const PAGES: usize = 1000;
const TAGS: usize = 100_000;
const PAGE_BYTES: u64 = 16 << 20;

impl Client {
    pub fn repository(
        self: &Arc<Self>,
        name: &str,
        insecure: bool,
        credentials: Credentials,
    ) -> Result<Repository, Error> {
        let registry = Registry::new(self.clone(), Name::parse(name)?, insecure, credentials)?;
        Ok(Repository(Arc::new(registry)))
    }
}

#[derive(Clone)]
pub(in crate::source) struct Repository(pub(super) Arc<Registry>);

#[derive(Deserialize)]
struct Page {
    tags: Option<Vec<String>>,
}

impl Repository {
    pub(super) async fn release_list(&self, max_age: Duration) -> Result<ReleaseList, Error> {
        let read = async {
            let tags = self.read_tags().await?.into_iter();
            Ok(tags
                .map(|tag| Listed {
                    tag,
                    prerelease: false,
                })
                .collect())
        };
        self.0
            .client
            .release_lists
            .get(self.0.id_with_credentials, max_age, read)
            .await
    }

    async fn read_tags(&self) -> Result<BTreeSet<String>, Error> {
        let mut first = self.0.url(&["tags", "list"]).await?;
        first.set_query(Some(&format!("n={PAGE_SIZE}")));
        let (mut url, mut tags) = (first.clone(), BTreeSet::new());
        for _ in 0..PAGES {
            let response = self.0.get(url.clone(), "application/json").await?;
            if response.status() == StatusCode::NOT_FOUND {
                return Err(Error::NoRepository {
                    repository: self.to_string(),
                    auth: self.0.auth(),
                });
            }
            let linked = next_page(response.headers(), &url);
            let page = response
                .ok()?
                .json::<Page>(PAGE_BYTES)
                .await?
                .tags
                .unwrap_or_default();
            let (known, last) = (tags.len(), page.last().cloned());
            tags.extend(
                page.into_iter()
                    .filter(|tag| tag.len() <= Listed::LONGEST_TAG),
            );
            url = match (linked, last) {
                _ if tags.len() > TAGS => break,
                (Some(next), _) => next,
                // Without a link, only a page with nothing new is surely the last.
                (None, Some(last)) if tags.len() > known => {
                    let mut next = first.clone();
                    next.query_pairs_mut().append_pair("last", &last);
                    next
                }
                (None, _) => return Ok(tags),
            };
        }
        Err(bad_answer(
            &first,
            format!("lists more than {TAGS} tags or {PAGES} pages"),
        ))
    }

    /// The artifact under either spelling of the release's tag.
    pub(super) async fn artifact(&self, name: &ReleaseName) -> Result<Option<Artifact>, Error> {
        for tag in name.tags() {
            if let Some(artifact) = Artifact::read(self.0.clone(), &tag).await? {
                return Ok(Some(artifact));
            }
        }
        Ok(None)
    }

    pub(super) async fn find(&self, name: &ReleaseName) -> Result<Box<dyn RemoteRelease>, Error> {
        if let Some(artifact) = self.artifact(name).await? {
            return Ok(Box::new(artifact));
        }
        let listed = self.release_list(SUGGESTION_AGE).await;
        Err(no_tag(
            self.to_string(),
            name.object_name(),
            self.0.auth(),
            listed,
        ))
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "oci://{}", self.0.name)
    }
}
