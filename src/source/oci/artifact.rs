//! One release in a registry, and its signatures.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;

use super::manifest::{Descriptor, TITLE, companion_tag, tag_for};
use super::registry::Registry;
use crate::source::cosign::{BUNDLE_TYPE, LEGACY_ANNOTATION, LEGACY_TYPE};
use crate::source::digest::{Blob, Digest};
use crate::source::remote::{Asset, RemoteRelease};
use crate::source::signed::{self, Signed};
use crate::source::{Error, PublicKeys};

/// Of each format, the newest are tried.
pub(super) const MAX_SIGNATURES: usize = 32;

/// Where cosign puts signatures.
#[derive(Clone, Copy)]
enum Place {
    Referrers,
    /// What stands in for the referrers where a registry keeps none.
    IndexTag,
    LegacyTag,
}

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

    /// The layers in one place that may be signatures, the newest first.
    async fn signatures(&self, place: Place) -> Result<Vec<Descriptor>, Error> {
        let (registry, subject) = (&self.registry, self.descriptor.digest);
        let index = match place {
            Place::Referrers => registry.referrers(subject).await?,
            Place::IndexTag => registry.tagged(&tag_for(subject)).await?,
            Place::LegacyTag => {
                let tagged = registry
                    .tagged(&format!("{}.sig", tag_for(subject)))
                    .await?;
                let layers = tagged.into_iter().flat_map(|found| found.layers);
                let layers = layers.filter(|layer| layer.media_type == LEGACY_TYPE);
                return Ok(layers.rev().take(MAX_SIGNATURES).collect());
            }
        };
        let mut layers = Vec::new();
        // An index that cosign keeps itself gives the wrong artifact type, so each manifest is read.
        let referrers = index.iter().flat_map(|index| &index.manifests);
        for referrer in referrers.rev().take(MAX_SIGNATURES) {
            let found = registry.manifest(referrer.digest).await?;
            let mut own = found.into_iter().flat_map(|found| found.layers);
            layers.extend(own.find(|layer| layer.media_type == BUNDLE_TYPE));
        }
        Ok(layers)
    }

    /// The key that has signed the artifact in one place. Why a signature does not hold goes to `refusal`.
    async fn signer(
        &self,
        place: Place,
        keys: &PublicKeys,
        refusal: &mut Error,
    ) -> Result<Option<Digest>, Error> {
        let (subject, mut failure) = (self.descriptor.digest, None);
        let layers = self.signatures(place).await?;
        for layer in layers.iter().filter(|it| it.size <= signed::MAX_BYTES) {
            let content = match self.registry.blob(layer).await {
                Ok(blob) => blob.content,
                Err(error) => {
                    failure.get_or_insert(error);
                    continue;
                }
            };
            let verdict = match layer.annotations.get(LEGACY_ANNOTATION) {
                Some(signature) => keys.verify_legacy(subject, &content, signature),
                None => keys.verify_bundle(subject, &content),
            };
            match verdict {
                Ok(key) => return Ok(Some(key)),
                Err(why) => {
                    *refusal = signed::invalid(format!("what is attached to {subject} {why}"))
                }
            }
        }
        failure.map_or(Ok(None), Err)
    }

    /// Registries fail in one place and answer in another, so an error counts only after all are tried.
    async fn verify(&self, keys: &PublicKeys) -> Result<Signed, Error> {
        let subject = self.descriptor.digest;
        let mut refusal = signed::unsigned(format!(
            "the registry has no signature of cosign for {subject}"
        ));
        let mut failure = None;
        for place in [Place::Referrers, Place::IndexTag, Place::LegacyTag] {
            match self.signer(place, keys, &mut refusal).await {
                Ok(Some(key)) => {
                    let assets = self.digests();
                    return Ok(Signed { key, assets });
                }
                Ok(None) => {}
                Err(error) => _ = failure.get_or_insert(error),
            }
        }
        // A signature may lie where the search failed, so that is worth another try.
        let whole = "no valid signature was found, and a search for one failed";
        Err(failure.map_or(refusal, |error| error.within(whole.into())))
    }
}

impl RemoteRelease for Artifact {
    fn assets(&self) -> &BTreeMap<String, Asset> {
        &self.assets
    }

    fn download<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Blob, Error>> {
        self.registry.blob(&self.layers[name]).boxed()
    }

    fn companion(&self) -> BoxFuture<'_, Result<Option<Box<dyn RemoteRelease>>, Error>> {
        Box::pin(async {
            let found = Self::read(
                self.registry.clone(),
                &companion_tag(self.descriptor.digest),
            )
            .await?;
            Ok(found.map(|it| Box::new(it) as _))
        })
    }

    fn signed<'a>(&'a self, keys: &'a PublicKeys) -> BoxFuture<'a, Result<Signed, Error>> {
        self.verify(keys).boxed()
    }
}
