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
        mut keep: impl FnMut(ObjectMeta) -> Option<T>,
    ) -> Result<Vec<T>, Error> {
        let mut kept = Vec::new();
        let each = |item: Described| kept.extend(keep(item.metadata));
        self.page_through(path, "", METADATA_ONLY, each).await?;
        Ok(kept)
    }

    /// Passes on each object that matches, and returns the resource version of the list.
    pub async fn list_each<T: DeserializeOwned>(
        &self,
        path: &Path,
        selector: &str,
        each: impl FnMut(T),
    ) -> Result<Option<String>, Error> {
        self.page_through(path, selector, JSON, each).await
    }

    async fn page_through<T: DeserializeOwned>(
        &self,
        path: &Path,
        selector: &str,
        accept: &str,
        mut each: impl FnMut(T),
    ) -> Result<Option<String>, Error> {
        let mut next = String::new();
        loop {
            let url = format!(
                "{path}?limit={PAGE_SIZE}&labelSelector={}&continue={}",
                escape(selector),
                escape(&next)
            );
            let answer = self.send(Method::GET, url, accept, None).await?;
            let Page { metadata, items } = parse(path, &answer)?;
            items.into_iter().flatten().for_each(&mut each);
            match metadata.continue_.filter(|it| !it.is_empty()) {
                Some(token) => next = token,
                None => return Ok(metadata.resource_version),
            }
        }
    }
}
