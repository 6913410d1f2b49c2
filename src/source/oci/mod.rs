//! Releases in an OCI registry: a tag for each, and a layer for each asset.
//!
//! The protocol is small, and every hop of it has to follow our rules for redirects, addresses and
//! sizes, so this speaks it through our own HTTP layer.

mod artifact;
mod challenge;
mod chart;
mod client;
mod copy;
mod manifest;
mod name;
mod push;
mod registry;
mod repository;
mod tags;

use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;

pub(super) use self::client::Client;
pub use self::copy::{Copier, Reference};
use self::repository::Repository;
use super::Error;
use super::backend::Backend;
use super::digest::Digest;
use super::publish::{Published, Upload};
use super::release_lists::ReleaseList;
use super::remote::RemoteRelease;
use crate::release::ReleaseName;

impl Backend for Repository {
    fn id(&self) -> Digest {
        self.0.id
    }

    fn id_with_credentials(&self) -> Digest {
        self.0.id_with_credentials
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

    fn publish<'a>(&'a self, upload: &'a Upload) -> BoxFuture<'a, Result<Published, Error>> {
        self.push(upload).boxed()
    }
}
