//! Gets the assets of a release, from the cache where that is allowed.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use tokio::sync::OnceCell;

use super::blocking::blocking;
use super::cache::{Cache, Grant};
use super::digest::{Blob, Digest};
use super::remote::{Asset, RemoteRelease};
use super::signed::{self, Signed};
use super::{Error, Pins, Source};
use crate::limits::{Exceeded, Limits};
use crate::release::{self, ChartRef, METADATA, ReleaseName};

/// How a release's assets differ from its pins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Upstream {
    /// They do not.
    Same,
    /// These assets were replaced, added or removed.
    Changed(Vec<String>),
    /// The source no longer has the release.
    Withdrawn,
}

/// Reads one release. The source is asked only when that is needed.
///
/// Cached content has two kinds of grant. One says that a tenant has fetched
/// it from this source under this name, and needs no network. The other says
/// that the source has served it as one revision of an asset, and counts only
/// for a caller to whom the source has just shown that revision. A digest alone
/// never counts: tenants write pins, and may run the server that announces one.
pub(super) struct Assets<'a> {
    source: &'a Source,
    name: &'a ReleaseName,
    cache: &'a Cache,
    remote: OnceCell<Box<dyn RemoteRelease>>,
    companion: OnceCell<Option<Box<dyn RemoteRelease>>>,
}

impl<'a> Assets<'a> {
    pub fn new(source: &'a Source, name: &'a ReleaseName, cache: &'a Cache) -> Self {
        Self {
            source,
            name,
            // A local folder is as fast to read as the cache, so it is not cached.
            cache: if source.is_pinned() {
                cache
            } else {
                &Cache::NONE
            },
            remote: OnceCell::new(),
            companion: OnceCell::new(),
        }
    }

    /// The assets to load: those in `pins`, or without them those that the source has.
    pub async fn select(
        &self,
        tenant: &str,
        pins: Option<&Pins>,
    ) -> Result<BTreeMap<String, Blob>, Error> {
        let grant = self.grant("tenant", tenant, "");
        let names: Vec<_> = match pins {
            Some(pins) => pins.assets.keys().cloned().collect(),
            None => self.remote_assets().await?.keys().cloned().collect(),
        };
        let get = async |name: String| {
            let pinned = pins.map(|pins| pins.assets[&name]);
            let blob = self.granted(&name, pinned, grant).await?;
            Ok::<_, Error>((name, blob))
        };
        let mut blobs = BTreeMap::new();
        if names.iter().any(|name| name == METADATA) {
            blobs.extend([get(METADATA.to_owned()).await?]);
        }
        let mut selected = self.selection(blobs.get(METADATA), names).await?;
        selected.retain(|name| name != METADATA);
        blobs.extend(try_join_all(selected.into_iter().map(get)).await?);
        Ok(blobs)
    }

    /// The assets at the source that `wanted` accepts, whether or not they make a release.
    pub async fn filter(&self, wanted: fn(&str) -> bool) -> Result<BTreeMap<String, Blob>, Error> {
        let limit = self.limits().unpacked_bytes;
        let (mut blobs, mut bytes) = (BTreeMap::new(), 0);
        for name in self.remote_assets().await?.keys() {
            if wanted(name) {
                let blob = self.current(name, None, None).await?;
                bytes += blob.content.len() as u64;
                if bytes > limit {
                    let error = Error::from(Exceeded::UnpackedBytes(limit));
                    return Err(error.within(format!("release {}", self.name)));
                }
                blobs.insert(name.clone(), blob);
            }
        }
        Ok(blobs)
    }

    /// The copy of a dependency that a mirror has put beside the release.
    ///
    /// None too if the source does not answer, since the chart's own repository may.
    pub async fn copy_of(&self, chart: &ChartRef) -> Result<Option<Blob>, Error> {
        let (name, limit) = (chart.asset_name(), self.limits().asset_bytes);
        let Ok(mut holder) = self.remote().await else {
            return Ok(None);
        };
        if !holder.assets().contains_key(&name) {
            let look_up = async || holder.companion().await.unwrap_or_default();
            holder = self
                .companion
                .get_or_init(look_up)
                .await
                .as_deref()
                .unwrap_or(holder);
        }
        match holder.assets().get(&name) {
            None => Ok(None),
            Some(asset) if asset.uploading => Err(Error::Uploading),
            Some(asset) if asset.size > limit => Err(Exceeded::AssetBytes(limit).into()),
            Some(_) => holder.download(&name).await.map(Some),
        }
    }

    /// What the source's keys have signed. None without keys, or if the pinned content was verified before.
    pub async fn signed(&self, pins: Option<&Pins>) -> Result<Option<Signed>, Error> {
        let Some(keys) = &self.source.keys else {
            return Ok(None);
        };
        if pins.and_then(|pins| self.known_signer(pins)).is_some() {
            return Ok(None);
        }
        let signed = self.remote().await?.signed(keys).await;
        let signed = signed.map_err(|error| signed::about(self.name, error))?;
        signed.is_for(self.name)?;
        Ok(Some(signed))
    }

    /// The fingerprint of the source's key that has already verified the pinned assets, if any.
    pub fn known_signer(&self, pins: &Pins) -> Option<Digest> {
        let is_verified =
            |key: &Digest| (self.cache.find(None, self.signature_grant(*key, pins))).is_some();
        self.source.keys.as_ref()?.fingerprints().find(is_verified)
    }

    /// Caches an asset for a tenant who has had it from this source before, and for no other.
    pub async fn cache_for(&self, tenant: &str, blob: &Blob) {
        let grant = self.grant("tenant", tenant, "");
        self.cache.write(blob, &[grant]).await;
    }

    /// Fails unless these are the very assets that were signed, and otherwise remembers that they are.
    pub async fn check_signed(
        &self,
        signed: &Signed,
        blobs: &BTreeMap<String, Blob>,
    ) -> Result<(), Error> {
        signed.covers(self.name, blobs)?;
        if let Some(metadata) = blobs.get(METADATA) {
            let pins = Pins::new(blobs, &BTreeMap::new());
            self.cache
                .write(metadata, &[self.signature_grant(signed.key, &pins)])
                .await;
        }
        Ok(())
    }

    /// The grant that records that this key has signed the pinned assets.
    fn signature_grant(&self, key: Digest, pins: &Pins) -> Grant {
        self.grant(
            "signed",
            &key.hex(),
            &serde_json::json!(pins.assets).to_string(),
        )
    }

    /// Changes whenever an asset is replaced, added or removed.
    pub async fn revision(&self) -> Result<Digest, Error> {
        let remote_assets = self.remote_assets().await?;
        let mut parts: Vec<&dyn AsRef<[u8]>> = Vec::new();
        for (name, asset) in remote_assets {
            parts.push(name);
            parts.push(&asset.revision);
        }
        Ok(Digest::key(&parts))
    }

    pub async fn compare(&self, pins: &Pins) -> Result<Upstream, Error> {
        let remote_assets = match self.remote_assets().await {
            Err(Error::NoTag { .. } | Error::NoFolder { .. }) => return Ok(Upstream::Withdrawn),
            other => other?,
        };
        let mut changed = Vec::new();
        for (name, &pinned) in &pins.assets {
            match remote_assets.get(name) {
                Some(asset) if self.matches(name, asset, pinned).await? => {}
                _ => changed.push(name.clone()),
            }
        }
        // A new asset matters if it would be read, as clusteraddon.yaml would.
        if changed.is_empty() && remote_assets.keys().any(|name| is_unpinned(name, pins)) {
            let pinned = pins.assets.get(METADATA).copied();
            let metadata = self.current(METADATA, pinned, None).await?;
            let names = remote_assets.keys().cloned().collect();
            changed = match self.selection(Some(&metadata), names).await {
                Ok(selected) => selected,
                Err(_) => remote_assets.keys().cloned().collect(),
            };
            changed.retain(|name| is_unpinned(name, pins));
        }
        if changed.is_empty() {
            return Ok(Upstream::Same);
        }
        Ok(Upstream::Changed(changed))
    }

    fn limits(&self) -> Limits {
        self.source.limits
    }

    /// Builds a grant, which is part of a file name in the disk cache. Changing it needs a
    /// migration.
    fn grant(&self, kind: &str, holder: &str, revision: &str) -> Grant {
        let (id, name) = (self.source.backend.id(), self.name.object_name());
        Grant(Digest::key(&[&kind, &id, &name, &holder, &revision]))
    }

    fn revision_grant(&self, name: &str, asset: &Asset) -> Grant {
        self.grant("asset", name, &asset.revision)
    }

    async fn remote(&self) -> Result<&dyn RemoteRelease, Error> {
        let look_up = || self.source.backend.release(self.name);
        Ok(&**self.remote.get_or_try_init(look_up).await?)
    }

    async fn remote_assets(&self) -> Result<&BTreeMap<String, Asset>, Error> {
        Ok(self.remote().await?.assets())
    }

    async fn selection(
        &self,
        metadata: Option<&Blob>,
        names: Vec<String>,
    ) -> Result<Vec<String>, Error> {
        let (name, limits) = (self.name.clone(), self.limits());
        let metadata = metadata.map(|blob| blob.content.clone());
        let select = move || release::select_assets(&name, metadata.as_deref(), &names, &limits);
        let selected = blocking(select).await;
        selected.map_err(|faults| Error::invalid(self.name, faults))
    }

    /// Whether an asset has the `pinned` digest. GitHub announces none for older uploads.
    async fn matches(&self, name: &str, asset: &Asset, pinned: Digest) -> Result<bool, Error> {
        let served = self.revision_grant(name, asset);
        Ok(match asset.digest {
            Some(announced) if !asset.uploading => announced == pinned,
            None if self.cache.find(Some(pinned), served).is_some() => true,
            _ => self.current(name, None, None).await?.digest == pinned,
        })
    }

    /// An asset for the tenant that `grant` names.
    async fn granted(
        &self,
        name: &str,
        pinned: Option<Digest>,
        grant: Grant,
    ) -> Result<Blob, Error> {
        if let Some(pinned) = pinned {
            if let Some(blob) = self.cache.read(pinned, grant).await {
                return Ok(blob);
            }
            if let Err(gone @ Error::NoTag { .. }) = self.remote().await {
                return Err(Error::NotAsPinned(gone.to_string()));
            }
        }
        self.current(name, pinned, Some(grant)).await
    }

    /// An asset as the source has it now.
    async fn current(
        &self,
        name: &str,
        pinned: Option<Digest>,
        grant: Option<Grant>,
    ) -> Result<Blob, Error> {
        let remote = self.remote().await?;
        let obtain = async {
            let asset = (remote.assets().get(name))
                .ok_or_else(|| Error::NotAsPinned("the release no longer has it".to_owned()))?;
            if asset.uploading {
                return Err(Error::Uploading);
            }
            let limit = self.limits().asset_bytes;
            if asset.size > limit {
                return Err(Exceeded::AssetBytes(limit).into());
            }
            if let Some(announced) = asset.digest {
                announced.check_pin(pinned)?;
            }
            let served = self.revision_grant(name, asset);
            // Without a digest to go by, an earlier download may have been damaged.
            let cached = match asset.digest.or(pinned) {
                Some(digest) => self.cache.read(digest, served).await,
                None => None,
            };
            let blob = match cached {
                Some(blob) => blob,
                None => remote.download(name).await?,
            };
            blob.digest.check_pin(pinned)?;
            let grants: Vec<_> = grant.into_iter().chain([served]).collect();
            self.cache.write(&blob, &grants).await;
            Ok(blob)
        };
        let part = || format!("asset {} of {}", name.escape_debug(), self.name);
        obtain.await.map_err(|error| error.within(part()))
    }
}

fn is_unpinned(asset: &str, pins: &Pins) -> bool {
    release::is_worth_inspecting(asset) && !pins.assets.contains_key(asset)
}
