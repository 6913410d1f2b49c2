//! What is published, wherever to.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::digest::{self, Blob, Digest};
use super::{Error, Progress, SigningKey};
use crate::release::{CHECKSUMS, ReleaseName, SIGNATURE, checksums};

/// A valid release, ready to be sent.
pub struct Upload {
    /// Its name.
    pub name: ReleaseName,
    /// The Kubernetes version in its metadata.
    pub kubernetes: String,
    /// Every file, by name.
    pub assets: BTreeMap<String, Bytes>,
    /// Copies of its dependencies, under their [names](crate::release::ChartRef::asset_name).
    pub dependencies: BTreeMap<String, Bytes>,
    /// The key to sign the release with.
    pub key: Option<SigningKey>,
    /// The commit that a new Git tag points to, if not the head of the default branch.
    pub commit: Option<String>,
    /// Gets the number of bytes as assets are sent, or found to be uploaded already.
    pub progress: Progress,
}

/// How publishing ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Published {
    /// The release is new.
    Now,
    /// It was there, with the same content.
    Already,
}

impl Upload {
    /// What a folder holds of it: the same as a GitHub release.
    pub fn files(&self) -> Result<BTreeMap<String, Bytes>, Error> {
        Ok(digest::contents(&self.blobs_with_signature()?))
    }

    /// The assets and the dependencies, with the checksums and their signature if there is a key.
    pub(super) fn blobs_with_signature(&self) -> Result<BTreeMap<String, Blob>, Error> {
        let mut blobs = digest::blobs(&self.assets);
        blobs.append(&mut digest::blobs(&self.dependencies));
        if let Some(key) = &self.key {
            let sums = blobs
                .entry(CHECKSUMS.into())
                .or_insert_with(|| Blob::new(checksums::write(&self.assets)));
            let bundle = key.sign_blob(&sums.content)?;
            blobs.insert(SIGNATURE.into(), Blob::new(bundle));
        }
        Ok(blobs)
    }

    /// Fails unless what is published under the tag is `ours`. Two signatures of one file differ, and need not agree.
    pub(super) fn check_same(
        &self,
        ours: &BTreeMap<String, Blob>,
        theirs: &BTreeMap<String, Digest>,
    ) -> Result<(), Error> {
        let differs = |name: &&String| match (ours.get(*name), theirs.get(*name)) {
            (Some(ours), Some(theirs)) => *name != SIGNATURE && ours.digest != *theirs,
            (Some(_), None) => true,
            (None, _) => *name != SIGNATURE,
        };
        let names = ours
            .keys()
            .chain(theirs.keys().filter(|name| !ours.contains_key(*name)));
        let differences: Vec<_> = names
            .filter(differs)
            .map(|name| name.escape_debug().to_string())
            .collect();
        if differences.is_empty() {
            return Ok(());
        }
        Err(Error::Exists {
            tag: self.name.to_string(),
            differences: differences.join(", "),
        })
    }
}
