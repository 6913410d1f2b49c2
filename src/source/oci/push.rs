//! Publishing to a registry. The tag comes last, so an operator finds the whole release or none.

use std::collections::BTreeMap;
use std::sync::Arc;

use http::Method;
use http::header::LOCATION;
use serde_json::{Value as Json, json};
use url::Url;

use super::manifest::{Descriptor, INDEX_TYPE, MANIFEST_TYPE, TITLE, companion_tag, tag_for};
use super::repository::Repository;
use crate::release::METADATA;
use crate::source::cosign::{BUNDLE_TYPE, LEGACY_ANNOTATION, LEGACY_TYPE, PREDICATE_TYPE};
use crate::source::digest::{self, Blob, Digest};
use crate::source::http::{Body, bad_answer};
use crate::source::publish::{Published, Upload};
use crate::source::{Error, Progress, SigningKey};

const EMPTY_TYPE: &str = "application/vnd.oci.empty.v1+json";
const DEPENDENCIES_TYPE: &str = "application/vnd.clusterstack.dependencies.v1";
const IMAGE_CONFIG_TYPE: &str = "application/vnd.oci.image.config.v1+json";

impl Repository {
    /// Blobs that an interrupted upload has left are not sent again.
    pub(super) async fn push(&self, upload: &Upload) -> Result<Published, Error> {
        self.0.intend_push();
        let blobs = digest::blobs(&upload.assets);
        if let Some(existing) = self.artifact(&upload.name).await? {
            upload.check_same(&blobs, &existing.digests())?;
            self.put_dependencies(existing.descriptor.digest, upload)
                .await?;
            if let Some(key) = &upload.key {
                self.sign(&existing.descriptor, key).await?;
            }
            return Ok(Published::Already);
        }
        let mut manifest = self.put_files(&blobs, &upload.progress).await?;
        // The manifest is like csctl's but has no timestamp, so a release always gives the same
        // manifest.
        manifest["artifactType"] = "application/vnd.scs.cluster-stacks.v1".into();
        manifest["annotations"] = json!({"kubernetesVersion": upload.kubernetes});
        let digest = Digest::of(manifest.to_string().as_bytes());
        self.put_dependencies(digest, upload).await?;
        if let Some(key) = &upload.key {
            self.sign(
                &self.put_manifest(None, MANIFEST_TYPE, &manifest).await?,
                key,
            )
            .await?;
        }
        // A registry has no write that fails if a tag exists. Looking again narrows the race.
        if let Some(rival) = self.artifact(&upload.name).await? {
            return upload
                .check_same(&blobs, &rival.digests())
                .map(|()| Published::Already);
        }
        self.put_manifest(Some(&upload.name.object_name()), MANIFEST_TYPE, &manifest)
            .await?;
        Ok(Published::Now)
    }

    /// Uploads each file as a layer, and returns a manifest with those layers.
    async fn put_files(
        &self,
        blobs: &BTreeMap<String, Blob>,
        progress: &Progress,
    ) -> Result<Json, Error> {
        let mut layers = Vec::new();
        for (name, blob) in blobs {
            let sent = self.put_blob(layer_type(name), blob, progress).await;
            let layer = sent.map_err(|error| error.within(format!("asset {name}")))?;
            layers.push(layer.annotated(TITLE, name));
        }
        self.manifest_of(&layers, EMPTY_TYPE, &json!({})).await
    }

    /// Uploads the dependencies as a separate artifact, because the release's manifest is signed.
    /// Dependencies that are already there stay.
    pub(super) async fn put_dependencies(
        &self,
        release: Digest,
        upload: &Upload,
    ) -> Result<(), Error> {
        let tag = companion_tag(release);
        if upload.dependencies.is_empty() || self.0.tagged(&tag).await?.is_some() {
            return Ok(());
        }
        let mut manifest = self
            .put_files(&digest::blobs(&upload.dependencies), &upload.progress)
            .await?;
        manifest["artifactType"] = DEPENDENCIES_TYPE.into();
        (self
            .put_manifest(Some(&tag), MANIFEST_TYPE, &manifest)
            .await)
            .map(drop)
    }

    /// Lists a manifest among the referrers of `subject`, unless the registry does that itself.
    pub(super) async fn list_referrer(
        &self,
        subject: Digest,
        referrer: Descriptor,
    ) -> Result<(), Error> {
        // Some registries deny the referrers request, while others answer that they do not support
        // it.
        if matches!(self.0.referrers(subject).await, Ok(Some(_))) {
            return Ok(());
        }
        let index = self.0.tagged(&tag_for(subject)).await?;
        let mut listed = index.map(|it| it.manifests).unwrap_or_default();
        if listed.iter().all(|it| it.digest != referrer.digest) {
            listed.push(referrer);
            let index = json!({"schemaVersion": 2, "mediaType": INDEX_TYPE, "manifests": listed});
            (self.put_manifest(Some(&tag_for(subject)), INDEX_TYPE, &index)).await?;
        }
        Ok(())
    }

    /// Attaches a signature in each of cosign's formats, beside those that are there.
    pub(super) async fn sign(&self, subject: &Descriptor, key: &SigningKey) -> Result<(), Error> {
        let (registry, digest) = (&self.0, subject.digest);
        let bundle = self
            .put_text(BUNDLE_TYPE, key.sign_manifest(digest)?)
            .await?;
        let mut manifest = self.manifest_of(&[bundle], EMPTY_TYPE, &json!({})).await?;
        manifest["artifactType"] = BUNDLE_TYPE.into();
        manifest["subject"] = json!(subject);
        manifest["annotations"] = json!({
            "dev.sigstore.bundle.content": "dsse-envelope",
            "dev.sigstore.bundle.predicateType": PREDICATE_TYPE,
        });
        let mut referrer = self.put_manifest(None, MANIFEST_TYPE, &manifest).await?;
        (referrer.rest).insert("artifactType".into(), BUNDLE_TYPE.into());
        self.list_referrer(digest, referrer).await?;

        let tag = format!("{}.sig", tag_for(digest));
        let (payload, signature) = key.sign_legacy(&registry.name.to_string(), digest)?;
        let mut layers = registry
            .tagged(&tag)
            .await?
            .map(|found| found.layers)
            .unwrap_or_default();
        layers.push(
            self.put_text(LEGACY_TYPE, payload)
                .await?
                .annotated(LEGACY_ANNOTATION, &signature),
        );
        // Quay checks that a config of this type is one.
        let digests: Vec<_> = layers.iter().map(|layer| layer.digest).collect();
        let config = json!({
            "architecture": "",
            "os": "",
            "config": {},
            "rootfs": {"type": "layers", "diff_ids": digests},
        });
        let manifest = self
            .manifest_of(&layers, IMAGE_CONFIG_TYPE, &config)
            .await?;
        self.put_manifest(Some(&tag), MANIFEST_TYPE, &manifest)
            .await
            .map(drop)
    }

    /// Uploads the config, and gives a manifest that has it.
    async fn manifest_of(
        &self,
        layers: &[Descriptor],
        config_type: &str,
        config: &Json,
    ) -> Result<Json, Error> {
        let config = self.put_text(config_type, config.to_string()).await?;
        Ok(
            json!({"schemaVersion": 2, "mediaType": MANIFEST_TYPE, "config": config, "layers": layers}),
        )
    }

    /// Stores the manifest under the tag, or without a tag under its digest.
    async fn put_manifest(
        &self,
        tag: Option<&str>,
        media_type: &'static str,
        manifest: &Json,
    ) -> Result<Descriptor, Error> {
        self.put_verbatim(tag, media_type, &Blob::new(manifest.to_string()))
            .await
    }

    /// Like `put_manifest`, but sends the exact bytes, so the digest stays the same.
    pub(super) async fn put_verbatim(
        &self,
        tag: Option<&str>,
        media_type: &'static str,
        blob: &Blob,
    ) -> Result<Descriptor, Error> {
        let url = self
            .0
            .url(&["manifests", tag.unwrap_or(&blob.digest.to_string())])
            .await?;
        let body = Body::new(media_type, blob.content.clone());
        self.0
            .send(Method::PUT, url, "*/*", Some(body))
            .await?
            .accepted()
            .await?;
        Ok(Descriptor::of(media_type, blob))
    }

    async fn put_text(&self, media_type: &str, text: String) -> Result<Descriptor, Error> {
        self.put_blob(media_type, &Blob::new(text), &(Arc::new(drop) as Progress))
            .await
    }

    /// The registry checks the digest.
    async fn put_blob(
        &self,
        media_type: &str,
        blob: &Blob,
        progress: &Progress,
    ) -> Result<Descriptor, Error> {
        match self.begin_upload(blob.digest).await? {
            Some(location) => {
                let body = Body::upload(blob.content.clone(), progress);
                (self
                    .0
                    .send(Method::PUT, location, "*/*", Some(body))
                    .await?)
                    .accepted()
                    .await?;
            }
            None => progress(blob.content.len() as u64),
        }
        Ok(Descriptor::of(media_type, blob))
    }

    /// Where to put a blob. None if the registry has it.
    pub(super) async fn begin_upload(&self, digest: Digest) -> Result<Option<Url>, Error> {
        let (registry, digest) = (&self.0, digest.to_string());
        let url = registry.url(&["blobs", &digest]).await?;
        if (registry.send(Method::HEAD, url, "*/*", None).await?)
            .status()
            .is_success()
        {
            return Ok(None);
        }
        let url = registry.url(&["blobs", "uploads", ""]).await?;
        let nothing = Body::new("application/octet-stream", "");
        let begun = (registry
            .send(Method::POST, url, "*/*", Some(nothing))
            .await?)
            .accepted()
            .await?;
        let location = (begun.headers().get(LOCATION))
            .and_then(|location| begun.url.join(location.to_str().ok()?).ok());
        let mut location =
            location.ok_or_else(|| bad_answer(&begun.url, "names no place to upload to"))?;
        location.query_pairs_mut().append_pair("digest", &digest);
        Ok(Some(location))
    }
}

/// The media types that csctl gives.
fn layer_type(asset: &str) -> &'static str {
    let is_tarball = |role: &str| {
        asset
            .strip_suffix(".tgz")
            .is_some_and(|stem| stem.contains(role))
    };
    match asset {
        METADATA => "application/vnd.scs.metadata.layer.v1+yaml",
        "clusteraddon.yaml" => "application/vnd.scs.cluster-addon.config.layer.v1+yaml",
        "hashes.json" => "application/vnd.scs.hashes.layer.v1+yaml",
        "node-images.yaml" => "application/vnd.scs.node-image.config.layer.v1+yaml",
        _ if is_tarball("cluster-addon") => "application/vnd.scs.cluster-addon.layer.v1.tar+gzip",
        _ if is_tarball("cluster-class") => "application/vnd.scs.cluster-class.v1.tar+gzip",
        _ if is_tarball("node-image") => "application/vnd.scs.node-image.layer.v1.tar+gzip",
        _ => "application/vnd.oci.image.layer.v1.tar",
    }
}
