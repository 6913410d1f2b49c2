//! One GitHub release, and the two ways to download its assets.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use url::Url;

use super::api::Api;
use crate::source::backend::{Asset, Offer, verify};
use crate::source::digest::{Blob, Digest};
use crate::source::{Error, http};

/// What we read of a release.
#[derive(Serialize, Deserialize)]
pub(super) struct Body {
    #[serde(default)]
    pub id: u64,
    #[serde(default)]
    pub tag_name: String,
    #[serde(default)]
    pub draft: bool,
    pub upload_url: Option<String>,
    pub assets: Vec<Upload>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Upload {
    pub id: u64,
    pub name: String,
    size: u64,
    state: Option<String>,
    digest: Option<String>,
    /// Gitea has none, and takes the token at the browser URL.
    pub url: Option<Url>,
    browser_download_url: Option<Url>,
}

pub(super) struct Release {
    api: Api,
    assets: BTreeMap<String, Asset>,
    uploads: BTreeMap<String, Upload>,
    /// Set once a browser URL has failed, as those of a private repository do.
    api_only: AtomicBool,
}

impl Release {
    pub fn new(api: Api, body: Body) -> Self {
        let uploads: BTreeMap<_, _> = (body.assets.into_iter())
            .map(|upload| (upload.name.clone(), upload))
            .collect();
        let describe = |upload: &Upload| Asset {
            size: upload.size,
            digest: upload.digest.as_deref().and_then(Digest::parse),
            revision: upload.id.to_string(),
            uploading: upload.state.as_ref().is_some_and(|s| s != "uploaded"),
        };
        Self {
            api,
            assets: (uploads.iter())
                .map(|(name, upload)| (name.clone(), describe(upload)))
                .collect(),
            uploads,
            api_only: AtomicBool::new(false),
        }
    }

    async fn get(&self, name: &str) -> Result<Blob, Error> {
        let (upload, &Asset { size, digest, .. }) = (&self.uploads[name], &self.assets[name]);
        if let Some(url) = &upload.browser_download_url
            && !self.api_only.load(Ordering::Relaxed)
        {
            if let Ok(content) = self.api.download_public(url.clone(), size).await
                && let Ok(blob) = verify(content, Some(size), digest).await
            {
                return Ok(blob);
            }
            // Damage counts too: a private Enterprise Server answers with its login page.
            self.api_only.store(true, Ordering::Relaxed);
        }
        let url = upload.url.as_ref().or(upload.browser_download_url.as_ref());
        let url = url.ok_or_else(|| http::bad_answer(self.api.base(), "lists no URL for it"))?;
        let content = self.api.download(url.clone(), size).await?;
        verify(content, Some(size), digest).await
    }
}

impl Offer for Release {
    fn assets(&self) -> &BTreeMap<String, Asset> {
        &self.assets
    }

    fn download<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Blob, Error>> {
        self.get(name).boxed()
    }
}
