//! Checks a release's assets against what was signed.

use std::collections::BTreeMap;

use super::Error;
use super::digest::{Blob, Digest};
use crate::release::{self, ReleaseName};

/// Far more than a thousand assets' checksums take, or any signature.
pub(super) const MAX_BYTES: u64 = 1 << 20;

/// The files that a trusted key has signed as one release.
pub(super) struct Signed {
    /// The key's fingerprint.
    pub key: Digest,
    pub assets: BTreeMap<String, Digest>,
}

impl Signed {
    /// Checks that the signature is for this release. A signature has no tag, but the class asset's
    /// name contains the release's full name.
    pub fn is_for(&self, name: &ReleaseName) -> Result<(), Error> {
        let named: Vec<_> = self
            .assets
            .keys()
            .filter_map(|asset| release::name_from_asset(asset))
            .collect();
        let why = match named.first() {
            _ if named.contains(name) => return Ok(()),
            Some(other) => format!("it was made for the tag {other}"),
            None => format!(
                "it could be for any tag, as it covers no asset named {}-cluster-class-{}.tgz",
                name.series, name.version
            ),
        };
        Err(about(name, invalid(why)))
    }

    /// Fails if an asset that the operator reads is not signed as it is, or is signed and withheld.
    pub fn covers(&self, name: &ReleaseName, blobs: &BTreeMap<String, Blob>) -> Result<(), Error> {
        let refuse = |asset: &String, why| {
            Err(about(
                name,
                invalid(format!("the asset {} {why}", asset.escape_debug())),
            ))
        };
        for (asset, blob) in blobs {
            match self.assets.get(asset) {
                Some(digest) if *digest != blob.digest => {
                    return refuse(asset, "differs from what was signed");
                }
                None if release::is_worth_inspecting(asset) => {
                    return refuse(asset, "is not covered by it");
                }
                _ => {}
            }
        }
        // Without its stages or its values, the same charts would be another release.
        match release::form_asset(self.assets.keys()) {
            Some(asset) if !blobs.contains_key(asset) => {
                refuse(asset, "was signed, and is missing")
            }
            _ => Ok(()),
        }
    }
}

pub(super) fn unsigned(lack: impl Into<String>) -> Error {
    let (release, lack) = (String::new(), lack.into());
    Error::Unsigned { release, lack }
}

pub(super) fn invalid(why: impl Into<String>) -> Error {
    let (release, why) = (String::new(), why.into());
    Error::BadSignature { release, why }
}

/// Fills in the release, whose name a `RemoteRelease` does not know.
pub(super) fn about(name: &ReleaseName, mut error: Error) -> Error {
    if let Error::Unsigned { release, .. } | Error::BadSignature { release, .. } = &mut error {
        *release = name.to_string();
    }
    error
}
