//! Listing and finding the releases of one repository of a registry.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::artifact::Artifact;
use super::client::Client;
use super::name::Name;
use super::registry::Registry;
use crate::release::ReleaseName;
use crate::source::backend::Listed;
use crate::source::release_lists::{ReleaseList, SUGGESTION_AGE, no_tag};
use crate::source::remote::RemoteRelease;
use crate::source::{Credentials, Error};

impl Client {
    pub fn repository(
        self: &Arc<Self>,
        name: &str,
        insecure: bool,
        credentials: Credentials,
    ) -> Result<Repository, Error> {
        let registry = Registry::new(self.clone(), Name::parse(name)?, insecure, credentials)?;
        Ok(Repository(Arc::new(registry)))
    }
}

#[derive(Clone)]
pub(in crate::source) struct Repository(pub(super) Arc<Registry>);

impl Repository {
    pub fn host(&self) -> &str {
        &self.0.name.host
    }

    pub(super) async fn release_list(&self, max_age: Duration) -> Result<ReleaseList, Error> {
        let read = async {
            let tags = self.0.tags().await?.into_iter();
            Ok(tags
                .map(|tag| Listed {
                    tag,
                    prerelease: false,
                })
                .collect())
        };
        self.0
            .client
            .release_lists
            .get(self.0.id_with_credentials, max_age, read)
            .await
    }

    /// The artifact under either spelling of the release's tag.
    pub(super) async fn artifact(&self, name: &ReleaseName) -> Result<Option<Artifact>, Error> {
        for tag in name.tags() {
            if let Some(artifact) = Artifact::read(self.0.clone(), &tag).await? {
                return Ok(Some(artifact));
            }
        }
        Ok(None)
    }

    pub(super) async fn find(&self, name: &ReleaseName) -> Result<Box<dyn RemoteRelease>, Error> {
        if let Some(artifact) = self.artifact(name).await? {
            return Ok(Box::new(artifact));
        }
        let listed = self.release_list(SUGGESTION_AGE).await;
        Err(no_tag(
            self.to_string(),
            name.object_name(),
            self.0.auth(),
            listed,
        ))
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "oci://{}", self.0.name)
    }
}
