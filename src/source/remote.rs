//! A release as its source currently has it, and verified downloads of its assets.

use std::collections::BTreeMap;

use bytes::Bytes;
use futures::future::BoxFuture;

use super::blocking::blocking;
use super::digest::{Blob, Digest};
use super::signed::{MAX_BYTES, Signed, invalid, unsigned};
use super::{Damage, Error, PublicKeys};
use crate::release::{CHECKSUMS, SIGNATURE, checksums};

/// By tag.
pub(super) type RemoteReleases = BTreeMap<String, Box<dyn RemoteRelease>>;

/// A release as its source has it at one moment.
pub(super) trait RemoteRelease: Send + Sync {
    fn assets(&self) -> &BTreeMap<String, Asset>;

    /// Downloads one of the [`assets`](Self::assets), and verifies it.
    fn download<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Blob, Error>>;

    /// The copies of its dependencies, if the source keeps those apart from its assets.
    fn companion(&self) -> BoxFuture<'_, Result<Option<Box<dyn RemoteRelease>>, Error>> {
        Box::pin(async { Ok(None) })
    }

    /// What one of the keys has signed of it.
    fn signed<'a>(&'a self, keys: &'a PublicKeys) -> BoxFuture<'a, Result<Signed, Error>> {
        Box::pin(by_checksums(self, keys))
    }
}

/// What a source announces about a file.
#[derive(Clone, Debug)]
pub(super) struct Asset {
    pub size: u64,
    pub digest: Option<Digest>,
    /// Changes whenever the file is replaced.
    pub revision: String,
    pub uploading: bool,
}

/// Hashes a download, and refuses it unless it is what was announced.
pub(super) async fn verify(
    content: Bytes,
    size: Option<u64>,
    digest: Option<Digest>,
) -> Result<Blob, Error> {
    let received = content.len() as u64;
    if let Some(announced) = size.filter(|&size| size != received) {
        return Err(Error::Damaged(if received < announced {
            Damage::Short {
                announced,
                received,
            }
        } else {
            Damage::Long { announced }
        }));
    }
    let blob = blocking(|| Blob::new(content)).await;
    match digest {
        Some(announced) if announced != blob.digest => Err(Error::Damaged(Damage::Digest {
            announced: announced.to_string(),
            received: blob.digest.to_string(),
        })),
        _ => Ok(blob),
    }
}

/// Reads `SHA256SUMS` and its bundle from among the assets.
async fn by_checksums(
    remote: &(impl RemoteRelease + ?Sized),
    keys: &PublicKeys,
) -> Result<Signed, Error> {
    let read = async |name: &str| match remote.assets().get(name) {
        None => Err(unsigned(format!("it has no asset {name}"))),
        Some(asset) if asset.uploading => Err(Error::Uploading.within(format!("asset {name}"))),
        Some(asset) if asset.size > MAX_BYTES => {
            Err(invalid(format!("{name} is too large to be one")))
        }
        Some(_) => remote.download(name).await,
    };
    let (bundle, sums) = (read(SIGNATURE).await?, read(CHECKSUMS).await?);
    let key = keys.verify_blob(&sums.content, &bundle.content);
    let key = key.map_err(|why| invalid(format!("{SIGNATURE} {why}")))?;
    let listed = checksums::read(&sums.content).map_err(|fault| invalid(fault.to_string()))?;
    let assets = listed
        .into_iter()
        .filter_map(|(name, hex)| Some((name, Digest::parse(&hex)?)));
    Ok(Signed {
        key,
        assets: assets.collect(),
    })
}
