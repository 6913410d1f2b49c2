//! One GitHub release, and the two ways to download its assets.
//!
//! octocrab's `Release` and `Asset` cannot read Gitea's answers: they require an asset's `url`
//! and `state`, which Gitea leaves out.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use url::Url;

use super::api::Api;
use crate::source::digest::{Blob, Digest};
use crate::source::remote::{Asset, RemoteRelease, verify};
use crate::source::{Error, http};

/// What we read of a release.
#[derive(Serialize, Deserialize)]
pub(super) struct ReleaseBody {
    #[serde(default)]
    pub id: u64,
    #[serde(default)]
    pub tag_name: String,
    #[serde(default)]
    pub draft: bool,
    pub upload_url: Option<String>,
    pub assets: Vec<AssetBody>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct AssetBody {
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
    bodies: BTreeMap<String, AssetBody>,
    /// Set once a browser URL has failed, as those of a private repository do.
    api_only: AtomicBool,
}

impl Release {
    pub fn new(api: Api, body: ReleaseBody) -> Self {
        let bodies: BTreeMap<_, _> = (body.assets.into_iter())
            .map(|asset| (asset.name.clone(), asset))
            .collect();
        let describe = |asset: &AssetBody| Asset {
            size: asset.size,
            digest: asset.digest.as_deref().and_then(Digest::parse),
            revision: asset.id.to_string(),
            uploading: asset.state.as_ref().is_some_and(|s| s != "uploaded"),
        };
        Self {
            api,
            assets: (bodies.iter())
                .map(|(name, asset)| (name.clone(), describe(asset)))
                .collect(),
            bodies,
            api_only: AtomicBool::new(false),
        }
    }

    async fn get(&self, name: &str) -> Result<Blob, Error> {
        let (asset, &Asset { size, digest, .. }) = (&self.bodies[name], &self.assets[name]);
        if let Some(url) = &asset.browser_download_url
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
        let url = asset.url.as_ref().or(asset.browser_download_url.as_ref());
        let url = url.ok_or_else(|| http::bad_answer(self.api.base(), "lists no URL for it"))?;
        let content = self.api.download(url.clone(), size).await?;
        verify(content, Some(size), digest).await
    }
}

impl RemoteRelease for Release {
    fn assets(&self) -> &BTreeMap<String, Asset> {
        &self.assets
    }

    fn download<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Blob, Error>> {
        self.get(name).boxed()
    }
}
