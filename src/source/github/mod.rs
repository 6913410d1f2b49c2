//! Releases on github.com, an Enterprise Server, Gitea or Forgejo.

mod api;
mod client;
mod publish;
mod quota;
mod release;
mod repository;
mod tokens;

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;

pub(super) use self::client::Client;
use self::release::Release;
use self::repository::Repository;
use super::Error;
use super::backend::Backend;
use super::digest::Digest;
use super::publish::{Published, Upload};
use super::release_lists::ReleaseList;
use super::remote::{RemoteRelease, RemoteReleases};
use crate::release::ReleaseName;

impl Backend for Repository {
    fn id(&self) -> Digest {
        self.id
    }

    fn id_with_credentials(&self) -> Digest {
        self.id_with_credentials
    }

    fn is_pinned(&self) -> bool {
        true
    }

    fn list(&self, max_age: Duration) -> BoxFuture<'_, Result<ReleaseList, Error>> {
        self.release_list(max_age).boxed()
    }

    fn release<'a>(
        &'a self,
        name: &'a ReleaseName,
    ) -> BoxFuture<'a, Result<Box<dyn RemoteRelease>, Error>> {
        self.find(name).boxed()
    }

    /// The listing has each release's assets, and asking for each release would spend the quota.
    fn releases(&self) -> BoxFuture<'_, Result<RemoteReleases, Error>> {
        Box::pin(async {
            let releases = self.read_pages::<release::ReleaseBody>().await?.into_iter();
            let by_tag = |body: release::ReleaseBody| {
                (
                    body.tag_name.clone(),
                    Box::new(Release::new(self.api.clone(), body)) as _,
                )
            };
            Ok(releases.filter(|body| !body.draft).map(by_tag).collect())
        })
    }

    fn publish<'a>(&'a self, upload: &'a Upload) -> BoxFuture<'a, Result<Published, Error>> {
        self.upload(upload).boxed()
    }

    fn address(&self) -> String {
        let name = self.name.to_ascii_lowercase();
        if *self.api.base() == self.client.default_api {
            format!("github://{name}")
        } else {
            format!("{}repos/{name}", self.api.base())
        }
    }
}
