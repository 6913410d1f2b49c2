//! Copying a release and its images to another place.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::backend::Source;
use super::error::Error;
use super::http::Progress;
use super::oci::{Copier, Reference};
use super::publish::{Published, Upload};
use crate::limits::Limits;
use crate::release::{SIGNATURE, disk};
use crate::tailor::Image;

/// Where a release is copied to.
pub enum Destination<'a> {
    /// A folder of releases.
    Folder(&'a Path),
    /// A registry, from another one. The manifest and its signatures are copied as they are.
    Registry { from: Copier, to: Copier },
    /// Any other source, to which the release is published anew.
    Source(Box<Source>),
}

/// Why a release was not copied.
#[derive(Debug, thiserror::Error)]
pub enum MirrorError {
    #[error(transparent)]
    Source(#[from] Error),
    #[error(transparent)]
    Disk(#[from] disk::Error),
    #[error("{} exists, and differs in {asset:?}; remove it to copy the release anew", path.display())]
    Differs { path: PathBuf, asset: String },
}

impl Destination<'_> {
    pub async fn copy(&self, upload: &Upload, limits: &Limits) -> Result<Published, MirrorError> {
        match self {
            Self::Folder(folder) => write_folder(upload, folder, limits),
            Self::Registry { from, to } => Ok(to.copy_release(from, upload).await?),
            Self::Source(to) => Ok(to.publish(upload).await?),
        }
    }
}

/// A folder that `pull` has written gains the dependencies. Nothing that it holds changes, but for a new signature.
fn write_folder(
    upload: &Upload,
    releases: &Path,
    limits: &Limits,
) -> Result<Published, MirrorError> {
    let (path, files) = (releases.join(upload.name.object_name()), upload.files()?);
    if path.exists() {
        let there = disk::read_assets(&path, |_| true, limits)?;
        let is_replaced = |name: &str| name == SIGNATURE && upload.key.is_some();
        if let Some((name, _)) = (there.iter())
            .find(|(name, content)| files.get(*name) != Some(content) && !is_replaced(name))
        {
            let asset = name.clone();
            return Err(MirrorError::Differs { path, asset });
        }
        if there == files {
            return Ok(Published::Already);
        }
    }
    disk::write_folder(&path, &files, true)?;
    Ok(Published::Now)
}

/// What a signature covers at one kind of source.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SignedPart {
    /// In a registry.
    Manifest,
    /// On GitHub and in a folder.
    Checksums,
}

/// Whether the copy has no signature that holds, although the original may have one.
pub fn loses_signature(upload: &Upload, from: SignedPart, to: SignedPart) -> bool {
    let has_signed_checksums = upload.assets.contains_key(SIGNATURE);
    match (from, to) {
        _ if upload.key.is_some() => false,
        (SignedPart::Manifest, SignedPart::Checksums) => !has_signed_checksums,
        (SignedPart::Checksums, SignedPart::Manifest) => has_signed_checksums,
        _ => false,
    }
}

/// A registry that holds copies of images, each at `<registry>/<its registry>/<its path>`.
#[derive(Clone, Copy)]
pub struct ImageRegistry<'a>(pub &'a str);

impl ImageRegistry<'_> {
    /// The repository of the image's copy.
    pub fn repository_of(self, image: &Image) -> String {
        let (host, path) = image.host_and_path();
        format!("{}/{path}", self.folder_of(host))
    }

    /// The `from` and `to` of the `imageMirrors` that lead to the copies.
    pub fn mirrors<'i>(
        self,
        images: impl IntoIterator<Item = &'i Image>,
    ) -> BTreeMap<&'i str, String> {
        let hosts = images.into_iter().map(|it| it.host_and_path().0);
        hosts.map(|host| (host, self.folder_of(host))).collect()
    }

    fn folder_of(self, host: &str) -> String {
        // A path cannot hold the colon of a port.
        format!("{}/{}", self.0, host.replace(':', "-"))
    }
}

/// Copies an image under its own tag or digest, and returns the digest.
pub async fn copy_image(
    image: &Image,
    from: &Copier,
    to: &Copier,
    progress: &Progress,
) -> Result<(String, Published), Error> {
    let reference = Reference {
        tag: image.tag.as_deref(),
        digest: image.digest.as_deref(),
    };
    to.copy_image(from, reference, progress).await
}
