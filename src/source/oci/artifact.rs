//! One release in a registry, and its signatures.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::manifest::{Descriptor, TITLE, tag_for};
use super::registry::Registry;
use crate::source::cosign::{BUNDLE_TYPE, LEGACY_ANNOTATION, LEGACY_TYPE};
use crate::source::digest::{Blob, Digest};
use crate::source::remote::{Asset, RemoteRelease};
use crate::source::signed::{self, Signed};
use crate::source::{Error, PublicKeys};

/// Of each format, the newest are tried.
const MAX_SIGNATURES: usize = 32;

pub(super) struct Artifact {
    registry: Arc<Registry>,
    /// What the tag points to, and so what is signed.
    pub descriptor: Descriptor,
    /// By title. Tools differ in the media types, so those are not read.
    layers: BTreeMap<String, Descriptor>,
    assets: BTreeMap<String, Asset>,
}

impl Artifact {
    pub async fn read(registry: Arc<Registry>, tag: &str) -> Result<Option<Self>, Error> {
        let Some(tagged) = registry.tagged(tag).await? else {
            return Ok(None);
        };
        let layers = match tagged.manifests.first() {
            Some(inner) => registry
                .manifest(inner.digest)
                .await?
                .map(|inner| inner.layers)
                .unwrap_or_default(),
            None => tagged.layers,
        };
        let titled = layers
            .into_iter()
            .filter_map(|layer| Some((layer.annotations.get(TITLE)?.clone(), layer)));
        let layers: BTreeMap<_, _> = titled.collect();
        let describe = |layer: &Descriptor| Asset {
            size: layer.size,
            digest: Some(layer.digest),
            revision: layer.digest.hex(),
            uploading: false,
        };
        Ok(Some(Self {
            assets: layers
                .iter()
                .map(|(title, layer)| (title.clone(), describe(layer)))
                .collect(),
            descriptor: tagged.descriptor,
            registry,
            layers,
        }))
    }

    pub fn digests(&self) -> BTreeMap<String, Digest> {
        self.layers
            .iter()
            .map(|(title, layer)| (title.clone(), layer.digest))
            .collect()
    }

    /// The layers that may be signatures, in both of cosign's formats.
    async fn signatures(&self) -> Result<Vec<Descriptor>, Error> {
        let (registry, subject) = (&self.registry, self.descriptor.digest);
        let referrers = match registry.referrers(subject).await? {
            Some(referrers) => Some(referrers),
            None => registry.tagged(&tag_for(subject)).await?,
        };
        let mut layers = Vec::new();
        // An index that cosign keeps itself gives the wrong artifact type, so each manifest is read.
        for referrer in referrers
            .iter()
            .flat_map(|index| &index.manifests)
            .rev()
            .take(MAX_SIGNATURES)
        {
            let found = registry.manifest(referrer.digest).await?;
            layers.extend(
                found
                    .into_iter()
                    .flat_map(|found| found.layers)
                    .find(|layer| layer.media_type == BUNDLE_TYPE),
            );
        }
        let legacy = registry
            .tagged(&format!("{}.sig", tag_for(subject)))
            .await?;
        let legacy = legacy
            .into_iter()
            .flat_map(|found| found.layers)
            .filter(|layer| layer.media_type == LEGACY_TYPE);
        layers.extend(legacy.rev().take(MAX_SIGNATURES));
        layers.retain(|layer| layer.size <= signed::MAX_BYTES);
        Ok(layers)
    }

    async fn verify(&self, keys: &PublicKeys) -> Result<Signed, Error> {
        let subject = self.descriptor.digest;
        let mut refusal = signed::unsigned(format!(
            "the registry has no signature of cosign for {subject}"
        ));
        for layer in self.signatures().await? {
            let content = self.registry.blob(&layer).await?.content;
            let verdict = match layer.annotations.get(LEGACY_ANNOTATION) {
                Some(signature) => keys.verify_legacy(subject, &content, signature),
                None => keys.verify_bundle(subject, &content),
            };
            match verdict {
                Ok(key) => {
                    return Ok(Signed {
                        key,
                        assets: self.digests(),
                    });
                }
                Err(why) => {
                    refusal = signed::invalid(format!("what is attached to {subject} {why}"))
                }
            }
        }
        Err(refusal)
    }
}

impl RemoteRelease for Artifact {
    fn assets(&self) -> &BTreeMap<String, Asset> {
        &self.assets
    }

    fn download<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Blob, Error>> {
        self.registry.blob(&self.layers[name]).boxed()
    }

    fn signed<'a>(&'a self, keys: &'a PublicKeys) -> BoxFuture<'a, Result<Signed, Error>> {
        self.verify(keys).boxed()
    }
}
