//! Manifests, indexes and the blobs that they describe.

use std::collections::BTreeMap;

use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use url::Url;

use super::registry::Registry;
use crate::source::digest::{Blob, Digest};
use crate::source::http::bad_answer;
use crate::source::remote::verify;
use crate::source::{Damage, Error};

pub(super) const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";
pub(super) const INDEX_TYPE: &str = "application/vnd.oci.image.index.v1+json";
pub(super) const TITLE: &str = "org.opencontainers.image.title";
const ACCEPTED: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
const MANIFEST_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Descriptor {
    #[serde(default)]
    pub media_type: String,
    pub digest: Digest,
    pub size: u64,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// Kept, for when a list that others have written to is written back.
    #[serde(flatten)]
    pub rest: BTreeMap<String, Json>,
}

impl Descriptor {
    pub fn of(media_type: &str, blob: &Blob) -> Self {
        Self {
            media_type: media_type.into(),
            digest: blob.digest,
            size: blob.content.len() as u64,
            annotations: BTreeMap::new(),
            rest: BTreeMap::new(),
        }
    }

    pub fn annotated(mut self, name: &str, value: &str) -> Self {
        self.annotations.insert(name.into(), value.into());
        self
    }
}

/// A manifest or an index.
pub(super) struct Manifest {
    /// The manifest's own descriptor, computed from its bytes.
    pub descriptor: Descriptor,
    /// Its bytes, which a copy must keep.
    pub blob: Blob,
    pub config: Option<Descriptor>,
    pub layers: Vec<Descriptor>,
    pub manifests: Vec<Descriptor>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wire {
    media_type: Option<String>,
    config: Option<Json>,
    layers: Option<Vec<Descriptor>>,
    manifests: Option<Vec<Descriptor>>,
}

impl Registry {
    /// The manifest under a tag, if there is one.
    pub async fn tagged(&self, tag: &str) -> Result<Option<Manifest>, Error> {
        let url = self.url(&["manifests", tag]).await?;
        match self.manifest_at(url, None).await {
            // Artifactory denies access to a tag that does not exist. The tag list shows whether it
            // does.
            Err(Error::Denied { .. }) if self.lacks(tag).await => Ok(None),
            found => found,
        }
    }

    async fn lacks(&self, tag: &str) -> bool {
        match self.tags().await {
            Ok(tags) => !tags.contains(tag),
            Err(error) => matches!(error, Error::NoRepository { .. }),
        }
    }

    pub async fn manifest(&self, digest: Digest) -> Result<Option<Manifest>, Error> {
        self.manifest_at(
            self.url(&["manifests", &digest.to_string()]).await?,
            Some(digest),
        )
        .await
    }

    /// The manifests that name `subject`. None if the registry does not keep track of them.
    pub async fn referrers(&self, subject: Digest) -> Result<Option<Manifest>, Error> {
        match self
            .manifest_at(self.url(&["referrers", &subject.to_string()]).await?, None)
            .await
        {
            Err(Error::Status { status, .. }) if status.is_client_error() => Ok(None),
            found => found,
        }
    }

    async fn manifest_at(
        &self,
        url: Url,
        expected: Option<Digest>,
    ) -> Result<Option<Manifest>, Error> {
        let response = self.get(url.clone(), ACCEPTED).await?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let excess = bad_answer(&url, "answers with more than a manifest may have");
        let blob = verify(
            response.ok()?.body(MANIFEST_BYTES, excess).await?,
            None,
            expected,
        )
        .await?;
        let wire: Wire = serde_json::from_slice(&blob.content)
            .map_err(|_| bad_answer(&url, "is no OCI manifest with SHA-256 digests"))?;
        let implied = if wire.manifests.is_some() {
            INDEX_TYPE
        } else {
            MANIFEST_TYPE
        };
        Ok(Some(Manifest {
            descriptor: Descriptor::of(wire.media_type.as_deref().unwrap_or(implied), &blob),
            blob,
            config: wire.config.and_then(|it| serde_json::from_value(it).ok()),
            layers: wire.layers.unwrap_or_default(),
            manifests: wire.manifests.unwrap_or_default(),
        }))
    }

    /// Downloads a layer, whose size the caller has found acceptable, and verifies it.
    pub async fn blob(&self, layer: &Descriptor) -> Result<Blob, Error> {
        let url = self.url(&["blobs", &layer.digest.to_string()]).await?;
        let excess = Damage::Long {
            announced: layer.size,
        };
        let content = self
            .get(url, "*/*")
            .await?
            .ok()?
            .body(layer.size, excess.into())
            .await?;
        verify(content, Some(layer.size), Some(layer.digest)).await
    }
}

/// The tag of the index that stands in for the referrers of `subject`. With `.sig`, that of its older signatures.
pub(super) fn tag_for(subject: Digest) -> String {
    format!("sha256-{}", subject.hex())
}

/// The tag of the artifact that holds the dependencies of the release `subject`. Registries store
/// this tag. Changing it needs a migration.
pub(super) fn companion_tag(subject: Digest) -> String {
    format!("{}.dependencies", tag_for(subject))
}

/// The media type among those that we read.
pub(super) fn known_type(media_type: &str) -> Option<&'static str> {
    ACCEPTED.split(", ").find(|known| *known == media_type)
}
