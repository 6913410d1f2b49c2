//! Reading collections, a page at a time.

use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ListMeta, ObjectMeta};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::connection::{Connection, Described, JSON, parse};
use super::error::Error;
use super::path::{Path, escape};

const PAGE_SIZE: usize = 250;
const METADATA_ONLY: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// Any version that the server's cache has. With the usual `resourceVersion=0`, it would ignore `limit`.
const ANY_VERSION: &str = "resourceVersion=1&resourceVersionMatch=NotOlderThan";
const LATEST_VERSION: &str = "continue=";

/// How new a list has to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// It has every write that has ended.
    Latest,
    /// It may lag as a watch does. A server answers that several times as fast if its cache can
    /// serve pages, as from Kubernetes 1.34 on.
    Cached,
}

#[derive(Deserialize)]
struct Page<T> {
    #[serde(default)]
    metadata: ListMeta,
    items: Option<Vec<T>>,
}

impl Connection {
    /// Fails unless the collection can be listed. It reads one object at most.
    pub async fn probe_list(&self, path: &Path) -> Result<(), Error> {
        let url = format!("{path}?limit=1");
        self.send(Method::GET, url, JSON, None).await.map(drop)
    }

    /// Keeps what `keep` makes of each object of a collection.
    pub async fn list<T>(
        &self,
        path: &Path,
        keep: impl FnMut(Json) -> Option<T>,
    ) -> Result<Vec<T>, Error> {
        self.list_labelled(path, "", keep).await
    }

    /// Like [`Self::list`], for the objects that match a label selector.
    pub async fn list_labelled<T>(
        &self,
        path: &Path,
        selector: &str,
        mut keep: impl FnMut(Json) -> Option<T>,
    ) -> Result<Vec<T>, Error> {
        let mut kept = Vec::new();
        self.list_each(path, selector, |item| kept.extend(keep(item)))
            .await?;
        Ok(kept)
    }

    /// Like [`Self::list`], where only the objects' metadata is of interest.
    pub async fn list_metadata<T>(
        &self,
        path: &Path,
        keep: impl FnMut(ObjectMeta) -> Option<T>,
    ) -> Result<Vec<T>, Error> {
        self.list_metadata_labelled(path, "", keep).await
    }

    /// Like [`Self::list_metadata`], for the objects that match a label selector.
    pub async fn list_metadata_labelled<T>(
        &self,
        path: &Path,
        selector: &str,
        mut keep: impl FnMut(ObjectMeta) -> Option<T>,
    ) -> Result<Vec<T>, Error> {
        let mut kept = Vec::new();
        let each = |item: Described| kept.extend(keep(item.metadata));
        (self.page_through(path, selector, METADATA_ONLY, Freshness::Latest, each)).await?;
        Ok(kept)
    }

    /// Passes on each object that matches, and returns the resource version of the list.
    pub async fn list_each<T: DeserializeOwned>(
        &self,
        path: &Path,
        selector: &str,
        each: impl FnMut(T),
    ) -> Result<Option<String>, Error> {
        (self.page_through(path, selector, JSON, Freshness::Latest, each)).await
    }

    /// Passes on each object of a collection.
    pub async fn list_as_of<T: DeserializeOwned>(
        &self,
        path: &Path,
        freshness: Freshness,
        each: impl FnMut(T),
    ) -> Result<(), Error> {
        let listed = self.page_through(path, "", JSON, freshness, each);
        listed.await.map(drop)
    }

    async fn page_through<T: DeserializeOwned>(
        &self,
        path: &Path,
        selector: &str,
        accept: &str,
        freshness: Freshness,
        mut each: impl FnMut(T),
    ) -> Result<Option<String>, Error> {
        let mut start = String::from(match freshness {
            Freshness::Latest => LATEST_VERSION,
            Freshness::Cached => ANY_VERSION,
        });
        loop {
            let url = format!(
                "{path}?limit={PAGE_SIZE}&labelSelector={}&{start}",
                escape(selector)
            );
            let answer = match self.send(Method::GET, url, accept, None).await {
                // A server may have no cache ready, or count its versions in another way.
                Err(error) if start == ANY_VERSION && error.status().is_some() => {
                    start = LATEST_VERSION.into();
                    continue;
                }
                answer => answer?,
            };
            let Page { metadata, items } = parse(path, &answer)?;
            items.into_iter().flatten().for_each(&mut each);
            match metadata.continue_.filter(|it| !it.is_empty()) {
                Some(token) => start = format!("continue={}", escape(&token)),
                None => return Ok(metadata.resource_version),
            }
        }
    }
}
