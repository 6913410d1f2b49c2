//! A source's releases with what their metadata says, for people to read.

use std::time::Duration;

use futures::{StreamExt, stream};

use super::remote::RemoteRelease;
use super::{Error, Source};
use crate::limits::Exceeded;
use crate::release::{self, METADATA, Metadata, ReleaseName};

const AT_ONCE: usize = 8;

/// One release of a source.
pub struct Described {
    /// As the source spells it.
    pub tag: String,
    /// What the tag says.
    pub name: ReleaseName,
    /// Whether its publisher marked it as a prerelease.
    pub prerelease: bool,
    /// Its `metadata.yaml`.
    pub metadata: Result<Metadata, Error>,
}

impl Source {
    /// The releases whose tags start with `prefix`, in the order of their names.
    pub async fn describe(&self, prefix: &str) -> Result<Vec<Described>, Error> {
        let (listed, remotes) = (
            self.list(Duration::ZERO).await?,
            self.backend.releases().await?,
        );
        let listed = listed
            .iter()
            .filter(|listed| listed.tag.starts_with(prefix));
        let named =
            listed.filter_map(|listed| Some((listed, ReleaseName::parse(&listed.tag).ok()?)));
        let described = named.map(|(listed, name)| async {
            let metadata = match remotes.get(&listed.tag) {
                Some(remote) => self.metadata(&**remote, &name).await,
                None => match self.backend.release(&name).await {
                    Ok(remote) => self.metadata(&*remote, &name).await,
                    Err(error) => Err(error),
                },
            };
            Described {
                tag: listed.tag.clone(),
                name,
                prerelease: listed.prerelease,
                metadata,
            }
        });
        let mut described: Vec<_> = stream::iter(described).buffered(AT_ONCE).collect().await;
        described.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(described)
    }

    async fn metadata(
        &self,
        remote: &dyn RemoteRelease,
        name: &ReleaseName,
    ) -> Result<Metadata, Error> {
        let content = match remote.assets().get(METADATA) {
            Some(asset) if asset.size > self.limits.asset_bytes => {
                return Err(Exceeded::AssetBytes(self.limits.asset_bytes).into());
            }
            Some(_) => Some(remote.download(METADATA).await?.content),
            None => None,
        };
        release::read_metadata(name, content.as_deref(), &self.limits)
            .map_err(|faults| Error::invalid(name, faults))
    }
}
