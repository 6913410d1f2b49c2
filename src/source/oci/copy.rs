//! Copies images and releases from one registry to another, and keeps their digests.
//!
//! A manifest is pushed after everything that it refers to, and the tag comes last. So an
//! interrupted copy never looks complete, and the next copy resumes it.

use std::io;

use futures::StreamExt;
use http::{Method, StatusCode};

use super::artifact::MAX_SIGNATURES;
use super::manifest::{Descriptor, Manifest, known_type, tag_for};
use super::repository::Repository;
use crate::source::digest::{self, Digest};
use crate::source::http::{Body, bad_answer, shown};
use crate::source::publish::{Published, Upload};
use crate::source::{Damage, Error, Progress};

/// An index may name indexes, but no tool goes further.
const MAX_DEPTH: usize = 3;
const MAX_MANIFESTS: usize = 256;

/// A repository of a registry, to copy from or to.
pub struct Copier(pub(in crate::source) Repository);

/// Which image of a repository is meant.
#[derive(Clone, Copy)]
pub struct Reference<'a> {
    /// Without it and without a digest, `latest`.
    pub tag: Option<&'a str>,
    /// It outranks the tag.
    pub digest: Option<&'a str>,
}

impl Copier {
    /// Copies an image with all of its platforms. Returns its digest, and whether it was missing.
    pub async fn copy_image(
        &self,
        from: &Self,
        reference: Reference<'_>,
        progress: &Progress,
    ) -> Result<(String, Published), Error> {
        let tag = reference
            .tag
            .or(reference.digest.is_none().then_some("latest"));
        let wanted = reference.digest.map(|it| {
            Digest::parse(it)
                .ok_or_else(|| Error::InvalidSource(format!("{it} is no SHA-256 digest")))
        });
        let manifest = match wanted.transpose()? {
            Some(digest) => from.0.0.manifest(digest).await?,
            None => from.0.0.tagged(tag.unwrap_or_default()).await?,
        };
        let manifest = from
            .found(manifest, reference.digest.or(tag).unwrap_or_default())
            .await?;
        let digest = manifest.descriptor.digest;
        self.0.0.intend_push();
        let tagged = match tag {
            Some(tag) => self.0.0.tagged(tag).await?,
            None => None,
        };
        // Beside a digest, a tag is only a hint, and must not take the name from another image.
        let tag = tag.filter(|_| reference.digest.is_none() || tagged.is_none());
        let there = match tag {
            Some(_) => tagged,
            None => self.0.0.manifest(digest).await?,
        };
        if there.is_some_and(|it| it.descriptor.digest == digest) {
            return Ok((digest.to_string(), Published::Already));
        }
        self.copy(from, &manifest, tag, 0, progress).await?;
        Ok((digest.to_string(), Published::Now))
    }

    /// Copies the release that has the upload's assets, with its signatures, and adds its dependencies.
    pub async fn copy_release(&self, from: &Self, upload: &Upload) -> Result<Published, Error> {
        let (tag, progress) = (upload.name.object_name(), &upload.progress);
        let original = from
            .found(from.0.artifact(&upload.name).await?, &tag)
            .await?;
        let (digest, layers) = (original.descriptor.digest, original.digests());
        if (digest::blobs(&upload.assets).iter())
            .any(|(name, it)| layers.get(name) != Some(&it.digest))
        {
            return Err(Error::InvalidSource(format!(
                "{tag} has changed at {} while it was read",
                from.0
            )));
        }
        self.0.0.intend_push();
        let existing = self.0.artifact(&upload.name).await?;
        if existing
            .as_ref()
            .is_some_and(|it| it.descriptor.digest != digest)
        {
            // It may have the same files under another manifest, which no signature of the original fits.
            return self.0.push(upload).await;
        }
        let manifest = from.found(from.0.0.manifest(digest).await?, &tag).await?;
        if existing.is_none() {
            self.copy(from, &manifest, None, 0, progress).await?;
        }
        self.0.put_dependencies(digest, upload).await?;
        self.copy_signatures(from, digest, progress).await?;
        if let Some(key) = &upload.key {
            self.0.sign(&manifest.descriptor, key).await?;
        }
        if existing.is_some() {
            return Ok(Published::Already);
        }
        self.put(&manifest, Some(&tag))
            .await
            .map(|()| Published::Now)
    }

    async fn copy_signatures(
        &self,
        from: &Self,
        subject: Digest,
        progress: &Progress,
    ) -> Result<(), Error> {
        let (source, tag) = (&from.0.0, format!("{}.sig", tag_for(subject)));
        if let Some(legacy) = source.tagged(&tag).await?
            && self.0.0.tagged(&tag).await?.is_none()
        {
            self.copy(from, &legacy, Some(&tag), 0, progress).await?;
        }
        // Some registries deny the referrers request, while others answer that they do not support
        // it.
        let indexes = [
            source.referrers(subject).await.unwrap_or_default(),
            source.tagged(&tag_for(subject)).await?,
        ];
        for index in indexes.into_iter().flatten() {
            for referrer in index.manifests.into_iter().rev().take(MAX_SIGNATURES) {
                if self.0.0.manifest(referrer.digest).await?.is_none()
                    && let Some(manifest) = source.manifest(referrer.digest).await?
                {
                    self.copy(from, &manifest, None, 0, progress).await?;
                }
                self.0.list_referrer(subject, referrer).await?;
            }
        }
        Ok(())
    }

    async fn found<T>(&self, found: Option<T>, reference: &str) -> Result<T, Error> {
        let url = shown(&self.0.0.url(&["manifests", reference]).await?);
        let status = StatusCode::NOT_FOUND;
        found.ok_or(Error::Status { url, status })
    }

    async fn copy(
        &self,
        from: &Self,
        manifest: &Manifest,
        tag: Option<&str>,
        depth: usize,
        progress: &Progress,
    ) -> Result<(), Error> {
        if depth > MAX_DEPTH || manifest.manifests.len() > MAX_MANIFESTS {
            return Err(bad_answer(
                &from.0.0.url(&[]).await?,
                "has an index that is too deep or too long",
            ));
        }
        for Descriptor { digest, .. } in &manifest.manifests {
            if self.0.0.manifest(*digest).await?.is_none() {
                let inner = from
                    .found(from.0.0.manifest(*digest).await?, &digest.to_string())
                    .await?;
                Box::pin(self.copy(from, &inner, None, depth + 1, progress)).await?;
            }
        }
        // A layer with URLs of its own, as Windows has, is not the registry's to hand on.
        let blobs = manifest.config.iter().chain(&manifest.layers);
        for blob in blobs.filter(|it| !it.rest.contains_key("urls")) {
            self.copy_blob(from, blob, progress).await?;
        }
        self.put(manifest, tag).await
    }

    async fn put(&self, manifest: &Manifest, tag: Option<&str>) -> Result<(), Error> {
        let media_type = &manifest.descriptor.media_type;
        let unknown = || {
            Error::InvalidSource(format!(
                "a manifest of type {media_type:?} cannot be copied"
            ))
        };
        let media_type = known_type(media_type).ok_or_else(unknown)?;
        (self.0.put_verbatim(tag, media_type, &manifest.blob).await).map(drop)
    }

    /// The receiving registry checks the digest.
    async fn copy_blob(
        &self,
        from: &Self,
        blob: &Descriptor,
        progress: &Progress,
    ) -> Result<(), Error> {
        let Some(location) = self.0.begin_upload(blob.digest).await? else {
            return Ok(());
        };
        let (source, size) = (&from.0.0, blob.size);
        let url = source.url(&["blobs", &blob.digest.to_string()]).await?;
        let answer = (source
            .send_bulk(Method::GET, url, "*/*", None, Some(size))
            .await?)
            .ok()?;
        let pieces = futures::stream::try_unfold(answer, move |mut answer| async move {
            let piece = answer
                .chunk(size, &Damage::Long { announced: size }.into())
                .await;
            Ok(piece.map_err(io::Error::other)?.map(|it| (it, answer)))
        });
        let body = Body::passing(size, pieces.boxed(), progress);
        let sent = self
            .0
            .0
            .send_bulk(Method::PUT, location, "*/*", Some(body), Some(size));
        sent.await?.accepted().await.map(drop)
    }
}
